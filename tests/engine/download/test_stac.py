import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import shapely

from aftermath.engine.cli import main
from aftermath.engine.download import maxar, stac
from aftermath.spec.errors import UserError
from aftermath.tools.file_server import Fault
from aftermath.tools.open_data import EVENT_DATE, stac_catalog, stac_collection, stac_item

HERE, FAR = shapely.box(9.9, 19.9, 10.1, 20.1), shapely.box(50, 5, 51, 6)
BEFORE, AFTER = "2024-03-02T10:00:00Z", "2024-05-11T10:00:00Z"
REAL = Path(__file__).parents[4] / "shared/data/services"


@pytest.fixture
def imagery(download):
    return partial(download, "imagery", EVENT_DATE=EVENT_DATE)


@pytest.fixture
def rustac(tmp_path):
    """Serves items with a real STAC API, and returns its address."""
    if not shutil.which("rustac"):
        pytest.skip("needs rustac")
    processes = []

    def serve(items):
        file = tmp_path / "items.json"
        file.write_text(json.dumps({"type": "FeatureCollection", "features": items}))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        options = ["--addr", "{}:{}".format(*address), "--create-collections"]
        processes.append(subprocess.Popen(["rustac", "serve", file, *options]))
        while processes[-1].poll() is None:
            with suppress(ConnectionError), socket.create_connection(address):
                break
            time.sleep(0.02)
        return "http://{}:{}".format(*address)

    yield serve
    for each in processes:
        each.kill()
        each.wait()


def test_a_real_api_is_read_through_all_its_pages(imagery, rustac, open_data):
    items = [stac_item(f"s{n}", HERE, (BEFORE, AFTER)[n % 2]) for n in range(230)]
    items += [stac_item("far", FAR, AFTER), stac_item("old", HERE, "2001-01-01T00:00:00Z")]
    for each in items:
        each["assets"]["visual"]["href"] = f"{open_data.url}/{each['id']}.tif"
    address = rustac(items)
    for catalog in (address, f"{address}/search"):
        found = imagery(CATALOG=catalog)
        assert sorted(found["title"]) == sorted(f"s{n}" for n in range(230))
    with pytest.raises(UserError, match="no imagery of this area"):
        imagery(CATALOG=address, AREA="-30,-29.9,1,1.1")
    assert not open_data.requests  # no image is downloaded


def api(server, pages, method="GET"):
    """Serves the pages in turn, and returns the API's address and a list of what it was asked."""
    asked, link = [], {"rel": "search", "href": "search", "method": method}

    def answer(target, body):
        asked.append(json.loads(body) if body else parse_qs(urlsplit(target).query))
        return 200, {}, json.dumps(pages[min(len(asked), len(pages)) - 1]).encode()

    server.routes["/search"] = answer
    return server.put("api", stac_catalog() | {"links": [link]}), asked


def page(names, **next_link):
    links = [{"rel": "next", **next_link}] if next_link else []
    return {"features": [stac_item(each, HERE, AFTER) for each in names], "links": links}


def test_only_the_area_and_dates_are_sent_and_faults_change_nothing(imagery, open_data):
    address, asked = api(open_data, [page("a", href="?t=1"), page("", href="?t=2"), page("b")])
    open_data.faults.extend([Fault(cut_after=9), Fault(), Fault(429), Fault(), Fault(503)])
    assert imagery(CATALOG=address)["title"] == ["a", "b"]
    assert asked[0] == {
        "bbox": ["10.0,20.0,10.01,20.01"],
        "datetime": ["2014-05-10T00:00:00Z/2025-05-09T23:59:59Z"],
        "limit": ["100"],
    }


def test_a_next_page_by_post_is_merged_into_the_search(imagery, open_data):
    first = page("a", href="search", method="POST", body={"token": "b"}, merge=True)
    address, asked = api(open_data, [first, page("b")], "POST")
    assert imagery(CATALOG=address)["scenes"] == 2
    assert asked[1] == asked[0] | {"token": "b"}


@pytest.mark.parametrize(
    ("pages", "message"),
    [
        ([page("a") | {"numberMatched": 2}], "only a part"),
        ([page("a", href="?again=1")], "only a part"),
        ([page("a", href="?t=1"), {"code": "DatabaseError"}], "only a part"),
        ([page("a", href="/gone")], "HTTP 404"),
        ([page("a", href="file:///next.json")], "not a web address"),
        ([page("abcd", href="?t=1")], "over 3 entries"),
    ],
)
def test_a_part_of_the_list_is_an_error(imagery, open_data, monkeypatch, pages, message):
    monkeypatch.setattr(stac, "MAX_ITEMS", 3)
    with pytest.raises(UserError, match=message):
        imagery(CATALOG=api(open_data, pages)[0])


def test_an_item_of_an_api_gets_the_licence_of_its_collection(imagery, open_data):
    providers = [{"name": "Host", "roles": ["host"]}, {"name": "Maker", "roles": ["producer"]}]
    open_data.put("c", stac_collection(HERE) | {"license": "CC-BY-4.0", "providers": providers})
    only = page("a")
    only["features"][0]["links"] = [{"rel": "collection", "href": "c"}]
    found = imagery(CATALOG=api(open_data, [only])[0])
    assert (found["licence"], found["credit"]) == (["CC-BY-4.0"], ["Maker"])


@pytest.fixture
def events(open_data):
    root = stac_catalog(child=["here/c.json", "far/c.json", "gone/c.json", "catalog.json"])
    open_data.put("events/catalog.json", root | {"license": "CC-BY-NC-4.0"})
    open_data.put("events/far/c.json", stac_collection(FAR, item=["never.json"]))
    open_data.put("events/here/c.json", stac_collection(HERE, item=["a.json", "./a.json"]))
    open_data.put("events/here/a.json", stac_item("a", HERE, AFTER))
    return open_data


def test_only_the_collections_that_meet_the_area_are_walked(imagery, events, job):
    found = imagery(CATALOG=" Maxar ")
    assert found["url"] == [f"{events.url}/events/here/a.tif"]
    assert (found["licence"], found["credit"]) == (["CC-BY-NC-4.0"], ["Maxar Open Data"])
    assert len(events.requests) == 5
    assert any("gone/c.json, which is missing" in each for each in job.log)
    assert any("from before the event" in each for each in job.log)
    assert (found["PRE"], found["POST"]) == ([], [f"{found['url'][0]}#2024-05-11"])


def test_the_command_takes_an_extent_in_the_west_and_prints_the_proposal(
    open_data, tmp_path, capsys
):
    west = shapely.box(-88, 30, -86, 31)
    open_data.put("events/catalog.json", stac_item("a", west, AFTER, license="CC0-1.0"))
    options = ["--area", "-87.1,-87,30,30.1", "--event-date", EVENT_DATE]
    assert main(["imagery", *options, "--output", str(tmp_path / "scenes.gpkg")]) == 0
    printed = capsys.readouterr().out.splitlines()
    assert printed[2:3] == [f"POST: {open_data.url}/events/a.tif#2024-05-11"]


def test_scattered_places_are_searched_one_by_one(imagery, open_data, write_layer):
    address, asked = api(open_data, [page("a")])
    area = write_layer("places.gpkg", [HERE, FAR], crs="EPSG:4326")
    assert imagery(CATALOG=address, AREA=area)["scenes"] == 1
    assert [each["bbox"] for each in asked] == [["9.9,19.9,10.1,20.1"], ["50.0,5.0,51.0,6.0"]]


@pytest.mark.parametrize(
    "parent",
    [stac_catalog(item=["a.json", "b.json"]), stac_collection(HERE, child=["b.json"])],
)
def test_a_dead_link_to_an_item_or_within_a_collection_is_an_error(imagery, events, parent):
    events.put("events/here/c.json", parent)
    with pytest.raises(UserError, match=r"b\.json.*HTTP 404"):
        imagery()


def test_a_link_never_leads_to_a_local_file(imagery, events):
    local = events.folder / "events/here/a.json"
    events.put("events/here/c.json", stac_collection(HERE, item=[local.as_uri()]))
    with pytest.raises(UserError, match="not a web address"):
        imagery()
    with pytest.raises(UserError, match="CATALOG cannot be"):
        imagery(CATALOG=local)


def test_what_is_no_catalog_or_too_large_is_refused(imagery, open_data):
    with pytest.raises(UserError, match="the limit is 100,000 km²"):
        imagery(AREA="0,10,0,10")
    assert not open_data.requests
    with pytest.raises(UserError, match="not a STAC API or catalog"):
        imagery(CATALOG=open_data.put("other.json", {"hello": 1}))


@pytest.mark.parametrize(
    ("tile", "corners"),
    [
        ("11/031311102001", [(-118.6280, 34.2840), (-118.6289, 34.3317)]),
        ("59/211331002110", [(168.3145, -17.7074), (168.3138, -17.7554)]),
    ],
)
def test_a_maxar_tile_is_placed_by_its_address(tile, corners):
    bounds = maxar.tile_bounds(f"https://host.invalid/events/e/ard/{tile}/2024-12-14/1.json")
    assert bounds.contains(shapely.MultiPoint(corners))
    assert bounds.area < 0.06**2


@pytest.mark.skipif(not REAL.exists(), reason="needs the shared data")
def test_maxars_real_catalog_and_item_are_read(imagery, open_data):
    root, item = (json.loads((REAL / f"maxar-{n}.json").read_text()) for n in ("catalog", "item"))
    open_data.put("events/catalog.json", root)
    for link in (each for each in root["links"] if each["rel"] == "child"):
        open_data.put(f"events/{link['href']}", stac_collection(FAR, child=["never.json"]))
    tiles = [f"ard/11/03131110200{n}/2024-12-14/103001010A705C00.json" for n in (1, 2)]
    event = "events/WildFires-LosAngeles-Jan-2025"
    open_data.put(
        f"{event}/collection.json", stac_collection(shapely.box(*item["bbox"]), item=tiles)
    )
    url = open_data.put(f"{event}/{tiles[0]}", item)
    found = imagery(CATALOG="maxar", AREA="-118.64,-118.63,34.3,34.31", EVENT_DATE="2025-01-07")
    names = ("url", "phase", "acquisition", "gsd_m", "cloud", "coverage", "off_nadir", "licence")
    assert [found[each][0] for each in names] == [
        *(url.replace(".json", "-visual.tif"), "pre", "103001010A705C00"),
        *(0.58, 0, 100, 27.5, "CC-BY-NC-4.0"),
    ]
