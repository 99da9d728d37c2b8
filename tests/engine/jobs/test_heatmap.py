import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.features
import shapely
from rasterio.warp import Resampling, calculate_default_transform, reproject

from aftermath.engine.inference import sliding_window
from aftermath.spec.errors import UserError
from aftermath.tools.town import NORTH, WEST


@pytest.fixture
def heatmap(job, town, tmp_path):
    """Gives the heat, with NaN for no data, and the hotspots' columns."""

    def run(**changes):
        usual = {"IMAGE": town.post, "OUTPUT": tmp_path / "heat.tif", "DEVICE": "cpu"}
        result = job("heatmap", **{**usual, **changes})
        with rasterio.open(result["OUTPUT"]) as raster:
            heat = raster.read(1, masked=True).filled(np.nan)
        return heat, pyogrio.read_arrow(result["HOTSPOTS"], 0)[1].to_pydict()

    return run


def test_the_heat_is_a_styled_cog_on_the_ruins(heatmap, town, outlines, tmp_path):
    _, hotspots = heatmap()
    with rasterio.open(tmp_path / "heat.tif") as heat, rasterio.open(town.post) as image:
        assert heat.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (heat.crs, heat.bounds) == (image.crs, image.bounds)
    assert "singlebandpseudocolor" in (tmp_path / "heat.qml").read_text()
    drawn = pyogrio.read_arrow(town.footprints)[1]["drawn"].to_numpy()
    hot = shapely.intersects(outlines, shapely.union_all(shapely.from_wkb(hotspots["geom"])))
    assert hot[drawn == 3].mean() > 0.5 > 0.15 > hot[drawn == 0].mean()
    assert hotspots["rank"] == list(range(1, len(hotspots["rank"]) + 1))
    assert hotspots["score"] == sorted(hotspots["score"], reverse=True)


def test_the_town_before_the_storm_is_far_quieter(heatmap, town):
    assert sum(heatmap(IMAGE=town.pre)[1]["area_m2"]) < 0.1 * sum(heatmap()[1]["area_m2"])


def test_blocks_leave_no_seams(heatmap, monkeypatch):
    whole, hotspots = heatmap()
    monkeypatch.setattr(sliding_window, "_STEPS_PER_BLOCK", 2)
    in_pieces, merged = heatmap()
    assert in_pieces == pytest.approx(whole, abs=3e-3)
    assert merged["area_m2"] == pytest.approx(hotspots["area_m2"], abs=3)


def test_an_area_limits_the_map_and_changes_no_value(heatmap, write_layer, tmp_path):
    whole = heatmap()[0]
    corners = [(WEST + 130, NORTH - 70), (WEST + 330, NORTH - 70), (WEST + 130, NORTH - 200)]
    area = shapely.Polygon(corners)
    heat, hotspots = heatmap(AREA=write_layer("area.gpkg", [area]))
    with rasterio.open(tmp_path / "heat.tif") as raster:
        left, top = round(raster.bounds.left - WEST), round(NORTH - raster.bounds.top)
    assert min(left, top) > 0
    is_mapped, same = np.isfinite(heat), whole[top:, left:][: heat.shape[0], : heat.shape[1]]
    assert is_mapped.sum() == pytest.approx(area.area, rel=0.02)
    assert heat[is_mapped] == pytest.approx(same[is_mapped], abs=3e-3)
    assert area.buffer(2).contains(shapely.union_all(shapely.from_wkb(hotspots["geom"])))


def test_no_data_stays_no_data_and_its_edge_is_not_hot(heatmap, town, rewrite):
    mask = np.full((560, 840), 255, np.uint8)
    mask[100:300, 200:] = 0
    heat, _ = heatmap(IMAGE=rewrite(town.pre, "holed.tif", mask=mask))
    assert np.array_equal(np.isnan(heat), mask[::2, ::2] == 0)
    assert np.nanmax(heat) < np.nanmax(heatmap()[0]) / 2


@pytest.mark.parametrize("colour", [(255, 255, 255), (2, 1, 3), (228, 230, 233)])
def test_collars_and_cloud_are_neither_searched_nor_hot(heatmap, job, town, rewrite, colour):
    def covered(pixels):
        pixels[:, :, 200:] = np.reshape(colour, (3, 1, 1))
        return pixels[:, :224, :400]

    heat, hotspots = heatmap(IMAGE=rewrite(town.pre, "half.tif", covered))
    assert np.isnan(heat[:, 105:]).all()
    assert np.isfinite(heat[:, :75]).mean() > 0.98
    assert sum(hotspots["area_m2"]) < 100
    assert any("was not searched" in line for line in job.log) == (colour[0] == 228)


def test_an_image_in_degrees_at_another_resolution_gives_the_same_hotspots(heatmap, town, tmp_path):
    with rasterio.open(town.post) as source:
        sizes = (source.crs, "EPSG:4326", source.width, source.height, *source.bounds)
        transform, width, height = calculate_default_transform(*sizes, resolution=2e-6)
        grid = {"crs": "EPSG:4326", "transform": transform, "width": width, "height": height}
        with rasterio.open(tmp_path / "deg.tif", "w", count=3, dtype="uint8", **grid) as moved:
            bands = (rasterio.band(each, [1, 2, 3]) for each in (source, moved))
            reproject(*bands, resampling=Resampling.cubic)
    area = sum(heatmap()[1]["area_m2"])
    assert sum(heatmap(IMAGE=tmp_path / "deg.tif")[1]["area_m2"]) == pytest.approx(area, rel=0.25)


@pytest.mark.parametrize("kind", ["raster", "zones"])
def test_the_hazard_sets_the_rank_and_the_score_stays(heatmap, town, rewrite, write_layer, kind):
    plain = heatmap()[1]
    last = shapely.from_wkb(plain["geom"][-1])
    if kind == "zones":
        zones = [last.centroid.buffer(1), last.centroid.buffer(5000)]
        hazard = {"HAZARD": write_layer("zones.gpkg", zones, people=[1e9, 1])}
        hazard["HAZARD_FIELD"] = "People"
    else:
        with rasterio.open(town.post) as image:
            inside = rasterio.features.rasterize([last], image.shape, transform=image.transform)
        hazard = {"HAZARD": rewrite(town.post, "people.tif", lambda _: 1 + 1e9 * inside[None])}
    weighted = heatmap(**hazard)[1]
    assert weighted["score"] == pytest.approx([plain["score"][-1], *plain["score"][:-1]])
    assert weighted["priority"] == pytest.approx(np.multiply(weighted["score"], weighted["hazard"]))


def test_what_cannot_be_mapped_is_named_and_leaves_nothing(heatmap, town, rewrite, tmp_path):
    black = rewrite(town.post, "black.tif", np.zeros_like)
    cloud = rewrite(town.post, "cloud.tif", lambda pixels: pixels[:, :200, :200] // 64 + 228)
    for message, arguments in {
        "all no-data": {"IMAGE": black},
        "almost no ground": {"IMAGE": cloud},
        "grades buildings, with assess": {"MODEL": "satellite"},
        "End the name": {"OUTPUT": tmp_path / "heat.png"},
        "name their HAZARD_FIELD": {"HAZARD": town.footprints},
        "holds text": {"HAZARD": town.footprints, "HAZARD_FIELD": "address"},
        "negative": {"HAZARD": "-1"},
        "is an input": {"IMAGE": black, "OUTPUT": black},
    }.items():
        with pytest.raises(UserError, match=message):
            heatmap(**arguments)
    assert set(tmp_path.iterdir()) == {black, cloud}
