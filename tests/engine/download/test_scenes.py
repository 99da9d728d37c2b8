from datetime import date

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from aftermath.engine.download.documents import Document
from aftermath.engine.download.proposal import Event, ranked_acquisitions
from aftermath.engine.download.scenes import read_scene
from aftermath.engine.download.stac import Item
from aftermath.spec.errors import UserError
from aftermath.tools.open_data import COG, stac_catalog, stac_item

AREA, WEST, EAST = (shapely.box(a, 20, b, 20.01) for a, b in ((10, 11), (10, 10.5), (10.5, 11)))
BASE = "https://host.invalid/a/"


def item(name="a", outline=AREA, day="05-11", **properties):
    return stac_item(name, outline, f"2024-{day}T10:00:00Z", **properties)


def scene(content):
    return read_scene(Item(Document(f"{BASE}item.json", content), ()))


def ranked(*items, area=AREA):
    groups = ranked_acquisitions([scene(each) for each in items], Event(area, date(2024, 5, 9)))
    return {"".join(each.id for each in group.scenes): group for group in groups}


def test_an_item_of_openaerialmap_has_degrees_for_pixels_and_a_span_for_a_date():
    span = {"start_datetime": "2024-05-10T07:00:00Z", "end_datetime": "2024-05-11 07:00:00+02:00"}
    content = item(datetime=None, gsd=3e-7, license="CC-BY-4.0", provider="Drones\n\x1bInc", **span)
    content["assets"] = {
        "thumbnail": {"href": "t.png", "type": "image/png", "roles": ["thumbnail"]},
        "image": {"href": "s3://b/i.tif", "type": COG, "roles": ["data"], "file:size": 53_554_806},
    }
    content["assets"]["image"]["alternate"] = {"https": {"href": "my image.tif"}}
    found = scene(content)
    assert (found.url, found.thumbnail) == (f"{BASE}my%20image.tif", f"{BASE}t.png")
    assert (found.gsd_m, found.size_mb, found.cloud, found.end.hour) == (0.033, 53.6, None, 5)
    assert (found.licence, found.credit) == ("CC-BY-4.0", "Drones Inc")


@pytest.mark.parametrize(
    "href",
    [
        *("file:///home/a.tif", "/vsicurl/file:///a.tif", "/vsizip/a.zip/a.tif", "C:\\a.tif"),
        *("/home/a.tif", "\\\\host\\a.tif", "vrt://a.tif", "GTIFF_DIR:1:/a.tif", "../../../a.tif"),
        *('<VRTDataset rasterXSize="1">', "a.tif|layername=b", "http://[", "a.tif#2001-01-01"),
    ],
)
def test_an_address_is_on_the_web_or_the_scene_is_left_out(href):
    content = item()
    content["assets"] = {name: {"href": href, "type": COG} for name in ("visual", "thumbnail")}
    if found := scene(content):
        assert found.url == found.thumbnail
        assert found.url.startswith("https://host.invalid/")
        assert not set(found.url) & set('<>"|\\ #')


@pytest.mark.parametrize(
    "change",
    [
        {"properties": {"datetime": "2024-05-11T10:00:00Z", "sar:polarizations": ["VV"]}},
        {"properties": {"datetime": "2024-05-11T10:00:00Z", "oam:product_type": "elevation"}},
        {"assets": {"visual": {"href": "a.vrt", "type": "application/xml"}}},
        {"assets": {each: {"href": f"{each}.tif"} for each in ("red", "green", "blue")}},
        {"assets": {"data-mask": {"href": "mask.tif"}}},
        {"properties": {"datetime": "soon"}},
        {"geometry": None, "bbox": None},
    ],
)
def test_what_is_no_dated_photograph_is_left_out(change):
    assert scene(item() | change) is None


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=9),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.just("href"), inner),
    max_leaves=8,
)
KEYS = [
    *("id", "geometry", "bbox", "properties", "assets", "datetime", "gsd", "providers", "license"),
    *("roles", "href", "type", "alternate", "file:size", "proj:transform", "eo:cloud_cover"),
    *("coordinates", "title", "catalog_id", "phase", "oam:product_type", "view:off_nadir"),
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, 3), st.dictionaries(st.sampled_from(KEYS), JSON, min_size=1, max_size=4))
def test_any_value_in_an_item_gives_a_scene_that_ranks_or_none(where, changes):
    content = item()
    parts = (content, content["properties"], content["geometry"], content["assets"]["visual"])
    parts[where].update(changes)
    if found := scene(content):
        assert found.outline.is_valid
        assert found.id.encode()
        if found.outline.intersection(AREA).area:
            assert 0 <= next(iter(ranked(content).values())).score() <= 1


def test_files_of_one_pass_are_one_acquisition_and_two_views_are_not():
    tiles = [item(n, each, catalog_id="X", day="05-12") for n, each in zip("ab", (WEST, EAST))]
    drone = [item(n, each, provider="D") for n, each in zip("cde", (WEST, EAST, EAST))]
    groups = ranked(*tiles, *drone, item("f", WEST, provider="other"))
    assert {name: round(each.coverage) for name, each in groups.items()} == {
        "ab": 100,
        "cd": 100,
        "e": 50,
        "f": 50,
    }


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ({"day": "05-14"}, {"outline": WEST}),
        ({"day": "05-14", "eo:cloud_cover": 2}, {"eo:cloud_cover": 60}),
        ({}, {"day": "07-01"}),
        ({"day": "05-01"}, {"day": "01-01"}),
        ({"day": "05-12", "view:off_nadir": 8}, {"view:off_nadir": 40}),
        ({"day": "05-12"}, {"gsd": 1}),
        ({"day": "05-20"}, {"day": "05-09"}),
        ({"day": "05-09", "phase": "post"}, {"day": "05-20"}),
    ],
)
def test_the_proposal_goes_by_coverage_cloud_date_angle_and_pixels(better, worse):
    assert list(ranked(item("a", **worse), item("b", **better))) == ["b", "a"]


@pytest.mark.parametrize(
    ("west", "properties", "phase", "is_sure"),
    [
        (-87, {"datetime": "2024-05-08T23:00:00Z"}, "pre", True),
        (-87, {"datetime": "2024-05-09T00:00:00Z"}, "post", False),
        (168, {"datetime": "2024-05-08T23:00:00Z"}, "post", False),  # 10 in the morning there
        (10, {"datetime": "2024-05-09T09:00:00Z", "phase": "pre"}, "pre", True),
        (10, {"start_datetime": "2024-04-01T00:00:00Z"}, "post", False),
        (10, {"phase": "pre"}, "post", True),  # before another event
    ],
)
def test_the_phase_follows_the_local_day(west, properties, phase, is_sure):
    area = shapely.box(west, 0, west + 0.1, 0.1)
    (group,) = ranked(item(outline=area, **properties), area=area).values()
    assert (group.phase, group.caution is None) == (phase, is_sure)


def test_a_scene_on_the_antimeridian_does_not_cover_the_world():
    torn = shapely.Polygon([(179.9, 0), (-179.9, 0), (-179.9, 1), (179.9, 1)])
    assert scene(item(outline=torn)).outline.area == pytest.approx(0.2)


def test_the_layer_has_a_row_for_each_fine_file_and_marks_the_proposal(download, open_data):
    west, east = shapely.box(9, 19, 10.004, 21), shapely.box(10.004, 19, 11, 21)
    items = [
        item("a", west, **{"eo:cloud_cover": 10}),
        item("b", east, **{"eo:cloud_cover": 0}),
        item("c", east, "05-20"),
        item("d", west, "03-02", gsd=None),
        item("coarse", west, gsd=3),
        item("touching", shapely.box(9, 19, 10, 21)),
    ]
    links = [open_data.put(f"{each['id']}.json", each) for each in items]
    open_data.put("events/catalog.json", stac_catalog(item=links))
    found = download("imagery", EVENT_DATE="2024-05-09")
    names = ("title", "acquisition", "phase", "proposed", "coverage", "gsd_m")
    assert list(zip(*map(found.get, names))) == [
        ("a", "a", "post", 1, 40, 0.5),
        ("b", "a", "post", 1, 60, 0.5),
        ("c", "c", "post", 0, 60, 0.5),
        ("d", "d", "pre", 1, 40, None),
    ]
    assert (found["acquisitions"][0]["coverage"], found["acquisitions"][0]["cloud"]) == (100, 4)
    with pytest.raises(UserError, match="with pixels of 1 m or finer"):
        download("imagery", EVENT_DATE="2024-05-09", CATALOG=links[4])
