import shutil
import sqlite3

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import shapely
from pyproj import Geod, Transformer
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from aftermath.engine.crops import extraction
from aftermath.engine.inference import predictor
from aftermath.engine.runtime.progress import Progress
from aftermath.spec.cards import BUNDLED_FOLDER
from aftermath.spec.errors import Cancelled, UserError
from aftermath.spec.fields import PROBABILITY_FIELDS
from aftermath.spec.provenance import read_provenance
from aftermath.tools.town import NORTH, WEST


def chances(result):
    return np.array([result[each.name] for each in PROBABILITY_FIELDS], dtype=float).T


def test_the_town_is_graded_sensibly(assess, town):
    result = assess()
    assert result["address"] == pyogrio.read_arrow(town.footprints)[1]["address"].to_pylist()
    assert set(result["dmg_status"]) == {"ok", "outside"}
    seen = np.array(result["dmg_status"]) == "ok"
    assert [each is not None for each in result["damage"]] == seen.tolist()
    damage, drawn = (np.array(result[name])[seen].astype(int) for name in ("damage", "drawn"))
    assert (damage[drawn == 0] == 0).mean() > 0.7
    assert (damage[drawn == 3] >= 2).mean() > 0.7
    np.testing.assert_allclose(chances(result)[seen].sum(axis=1), 1, atol=1e-3)
    assert np.array_equal(chances(result)[seen].argmax(axis=1), damage)
    assert np.array_equal(chances(result)[seen].max(axis=1), np.array(result["confidence"])[seen])


def test_grades_depend_on_neither_batches_nor_blocks_nor_order(
    assess, outlines, write_layer, monkeypatch
):
    usual = chances(assess())
    monkeypatch.setattr(extraction, "_BLOCK_PX", 150)
    monkeypatch.setattr(predictor, "_BATCH_PIXELS", {"cpu": 50_000})
    chosen = np.random.default_rng(0).permutation(len(outlines))[:60]
    result = assess(FOOTPRINTS=write_layer("some.gpkg", outlines[chosen]))
    np.testing.assert_allclose(chances(result), usual[chosen], atol=1e-3)


def test_each_input_may_have_its_own_crs_and_resolution(
    assess, town, outlines, write_layer, tmp_path
):
    usual = assess()
    for source, crs, factor in ((town.pre, 4326, 1), (town.post, 3857, 5)):
        with rasterio.open(source) as original, WarpedVRT(original, crs=crs) as plan:
            grid = {
                "transform": plan.transform @ rasterio.Affine.scale(1 / factor),
                "width": plan.width * factor,
                "height": plan.height * factor,
            }
            with WarpedVRT(original, crs=crs, resampling=Resampling.cubic, **grid) as warped:
                rasterio.shutil.copy(warped, tmp_path / source.name, driver="GTiff")
    to_feet = Transformer.from_crs(32616, 2238, always_xy=True).transform
    in_feet = shapely.transform(outlines, lambda xy: np.c_[to_feet(*xy.T)])
    result = assess(
        PRE=tmp_path / town.pre.name,
        POST=tmp_path / town.post.name,
        FOOTPRINTS=write_layer("feet.gpkg", in_feet, "EPSG:2238"),
    )
    assert np.mean(np.equal(result["damage"], usual["damage"])) > 0.9
    assert np.nanmean(np.abs(chances(result) - chances(usual))) < 0.03


@pytest.fixture(params=["nodata", "alpha", "mask", "black"])
def hide_west(request, rewrite):
    """Hides the first 100 m of an image, in each way that a file can."""

    def hide(source):
        with rasterio.open(source) as original:
            seen = np.broadcast_to(np.arange(original.width) >= 200, original.shape)
        ways = {
            "nodata": {"change": lambda pixels: np.where(seen, pixels, 255), "nodata": 255},
            "alpha": {
                "change": lambda pixels: np.vstack([pixels, seen[None] * np.uint8(255)]),
                "photometric": "rgb",
                "alpha": "yes",
            },
            "mask": {"mask": seen},
            "black": {"change": lambda pixels: pixels * seen},
        }
        return rewrite(source, f"hidden-{source.name}", **ways[request.param])

    return hide


def test_a_building_over_a_tenth_unseen_is_not_graded(assess, town, hide_west, write_layer):
    def overlapping(edge, share):
        south = NORTH - 140 + 150 * min(share, 0.5)  # apart, so that none is a duplicate
        return shapely.box(edge - 20 * share, south, edge + 20 * (1 - share), south + 20)

    footprints = write_layer(
        "edge.gpkg", [overlapping(WEST + 100, each) for each in (0.06, 0.14, 1)]
    )
    result = assess(POST=hide_west(town.post), FOOTPRINTS=footprints)
    assert result["dmg_status"] == ["ok", "no-data", "no-data"]
    assert result["damage"][1:] == result["p_none"][1:] == [None, None]

    result = assess(PRE=hide_west(town.pre), FOOTPRINTS=footprints)
    assert result["dmg_status"] == ["ok", "post-only", "post-only"]
    alone = assess(PRE=None, FOOTPRINTS=footprints)
    np.testing.assert_allclose(chances(result)[1:], chances(alone)[1:], atol=1e-3)

    footprints = write_layer("rim.gpkg", [overlapping(WEST, each) for each in (0.06, 0.14)])
    assert assess(FOOTPRINTS=footprints)["dmg_status"] == ["ok", "outside"]


def test_every_feature_comes_out_whatever_its_geometry(assess, outlines, write_layer):
    house = outlines[3]
    x, y = house.centroid.coords[0]
    expected = [
        (house, "ok"),
        (None, "bad-geometry"),
        (shapely.Polygon(), "bad-geometry"),
        (outlines[5].centroid, "ok"),
        (house.exterior, "bad-geometry"),
        (house.buffer(30_000), "bad-geometry"),
        (shapely.Polygon([(x, y), (x + 9, y + 9), (x + 9, y), (x, y + 9)]), "ok"),
        (shapely.MultiPolygon([outlines[6], outlines[7]]), "ok"),
        (shapely.GeometryCollection([outlines[8], outlines[9].centroid]), "ok"),
        (shapely.force_3d(outlines[10], 5), "ok"),
        (house.reverse(), "duplicate"),
        (shapely.box(WEST + 10, NORTH - 270, WEST + 400, NORTH - 10), "ok"),
        (shapely.transform(house, lambda xy: xy + 50_000), "outside"),
    ]
    shapes, statuses = zip(*expected)
    result = assess(FOOTPRINTS=write_layer("odd.gpkg", shapes))
    assert result["dmg_status"] == list(statuses)
    assert [each is None for each in result["damage"]] == [each != "ok" for each in statuses]
    assert shapely.equals_exact(shapely.from_wkb(result["geom"][6]), shapes[6])


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".fgb"])
def test_attributes_and_order_survive_and_clashing_names_give_way(
    assess, outlines, write_layer, tmp_path, suffix
):
    columns = {"fid": [7, 7, 2], "DAMAGE": ["é", "b", "c"], "big": [2**53 + 1, 2, 3]}
    footprints = write_layer("Öst.shp", outlines[[30, 1, 12]], **columns)
    result = assess(FOOTPRINTS=footprints, OUTPUT=tmp_path / f"out{suffix}")
    assert [result[name] for name in ("fid", "DAMAGE_1", "big")] == list(columns.values())
    assert None not in result["damage"]
    assert (tmp_path / "out.qml").exists() == (suffix != ".gpkg")


def test_a_geopackage_keeps_its_other_layers_and_gets_one_style(assess, outlines, write_layer):
    package = write_layer("damage.gpkg", outlines[:2], layer="notes", note=["a", "b"])
    assess()
    assert assess()["note"] == ["a", "b"]
    assert pyogrio.read_info(package, "damage")["features"] == len(outlines)
    styles = sqlite3.connect(package).execute("SELECT f_table_name, useAsDefault FROM layer_styles")
    assert styles.fetchall() == [("damage", 1)]


@pytest.fixture
def bad_inputs(town, outlines, write_layer, rewrite, tmp_path):
    def cut_short(path):
        (tmp_path / f"short{path.suffix}").write_bytes(
            path.read_bytes()[: path.stat().st_size // 2]
        )
        return tmp_path / f"short{path.suffix}"

    def two_layers():
        write_layer("two.gpkg", outlines, layer="houses")
        return write_layer("two.gpkg", outlines, layer="sheds")

    far = shapely.transform(outlines, lambda xy: xy + 90_000)
    coarse = rasterio.Affine(10, 0, WEST, 0, -10, NORTH)
    return {
        "miss the image": lambda: {"FOOTPRINTS": write_layer("far.gpkg", far)},
        "has no features": lambda: {"FOOTPRINTS": write_layer("empty.gpkg", [])},
        "layer .* no usable CRS": lambda: {"FOOTPRINTS": write_layer("a.shp", outlines, None)},
        "not fit its CRS": lambda: {"FOOTPRINTS": write_layer("a.gpkg", outlines, "EPSG:4326")},
        "layers houses, sheds": lambda: {"FOOTPRINTS": two_layers()},
        "not a vector file": lambda: {"FOOTPRINTS": town.post},
        "not a raster": lambda: {"POST": tmp_path / "absent.tif"},
        "cut short": lambda: {"POST": cut_short(rewrite(town.post, "plain.tif"))},
        "image .* no usable CRS": lambda: {"PRE": rewrite(town.pre, "a.tif", crs=None)},
        "too coarse": lambda: {"POST": rewrite(town.post, "a.tif", transform=coarse)},
        "has no data, or only": lambda: {"POST": rewrite(town.post, "a.tif", np.zeros_like)},
        "as both": lambda: {"PRE": town.post},
        "is damaged": lambda: {"MODEL": cut_short(BUNDLED_FOLDER / "satellite.safetensors")},
        "no model 'sattelite'": lambda: {"MODEL": "sattelite"},
        "Cannot write": lambda: {"OUTPUT": tmp_path / "absent" / "damage.gpkg"},
        "in that format": lambda: {"OUTPUT": tmp_path / "damage.docx"},
        "is an input": lambda: {"FOOTPRINTS": tmp_path / "damage.gpkg"},
    }


def test_bad_input_is_named_and_the_earlier_output_stays(assess, bad_inputs, town, tmp_path):
    earlier = shutil.copy(town.footprints, tmp_path / "damage.gpkg")
    for message, make in bad_inputs.items():
        changes = make()
        files = set(tmp_path.iterdir())
        with pytest.raises(UserError, match=message):
            assess(**changes)
        assert set(tmp_path.iterdir()) == files
        assert earlier.read_bytes() == town.footprints.read_bytes()


def test_a_cancelled_job_leaves_nothing(assess, tmp_path):
    progress = Progress(lambda message: getattr(message, "fraction", 0) and progress.cancel.set())
    with pytest.raises(Cancelled):
        assess(progress=progress)
    assert not any(tmp_path.iterdir())


def test_an_area_limits_the_layer_and_is_recorded(assess, job, clean, outlines, town, tmp_path):
    def recorded(path):
        about = pyogrio.read_info(path, 0)["layer_metadata"]["DESCRIPTION"]
        assert about.count("POLYGON") == 1
        return shapely.from_wkt(read_provenance(about)["Area"])

    extent = f"{WEST},{WEST + 200},{NORTH - 400},{NORTH} [EPSG:32616]"
    is_inside = shapely.get_x(shapely.point_on_surface(outlines)) < WEST + 200
    found, first = assess(AREA=extent, LABEL_FIELD="drawn"), tmp_path / "damage.gpkg"
    assert found["address"] == np.array(clean["address"])[is_inside].tolist()
    assert found["dmg_known"] == found["drawn"]
    area = recorded(first)
    assert abs(Geod(ellps="WGS84").geometry_area_perimeter(area)[0]) == pytest.approx(8e4, 0.01)
    with pytest.raises(UserError, match="lies in AREA"):
        assess(AREA="10,11,50,51")
    cut = job(
        "crops", POST=town.post, FOOTPRINTS=town.footprints, AREA=extent, OUTPUT=tmp_path / "c"
    )
    assert cut["buildings"] == is_inside.sum()


def test_gaps_are_filled_only_in_the_area(assess, town, rewrite, tmp_path):
    whole = f"{WEST - 500},{WEST + 900},{NORTH - 900},{NORTH + 500} [EPSG:32616]"
    strip = rewrite(town.post, "strip.tif", lambda pixels: pixels[:, :, :200])
    first = assess(POST=strip, PRE=None, AREA=whole, OUTPUT=tmp_path / "first.gpkg")
    half = f"{WEST},{WEST + 250},{NORTH - 400},{NORTH} [EPSG:32616]"
    filled = assess(FOOTPRINTS=tmp_path / "first.gpkg", BUILDINGS="unassessed", AREA=half)
    assert len(filled["damage"]) == len(first["damage"])
    assert first["damage"].count(None) > filled["damage"].count(None) > 10
    before, after = (
        pyogrio.read_info(tmp_path / name, 0)["layer_metadata"]["DESCRIPTION"]
        for name in ("first.gpkg", "damage.gpkg")
    )
    assert read_provenance(after)["Area"] == read_provenance(before)["Area"]
    assert after.count("POLYGON") == 1
