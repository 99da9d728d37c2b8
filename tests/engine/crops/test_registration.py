from contextlib import ExitStack

import numpy as np
import pytest
import rasterio
import shapely
from pyproj import CRS
from rasterio import features

from aftermath.engine.crops import registration
from aftermath.engine.crops.registration import Registration
from aftermath.engine.geometry.footprints import Footprints
from aftermath.engine.io.rasters.imagery import open_imagery
from aftermath.engine.io.rasters.source import RasterSource
from aftermath.tools.town import NORTH, WEST

UTM, LENGTH_M, WIDTH_M = CRS.from_epsg(32616), 3200, 900


def shifts_of(post, pre, outlines, offsets_m=(0, 0)):
    """Returns the offsets that are found for outlines that were moved by these."""
    offsets_m = np.broadcast_to(offsets_m, (len(outlines), 2))
    moved = [shapely.transform(n, offset.__add__) for n, offset in zip(outlines, offsets_m)]
    with ExitStack() as stack:
        images = [
            n and stack.enter_context(open_imagery(RasterSource(str(n)))) for n in (post, pre)
        ]
        found = Registration(*images, Footprints(shapely.to_wkb(moved), UTM, "moved"))
        return found.shifts(np.arange(len(moved)))


def share_near(found_m, true_m):
    return np.mean(np.hypot(*(found_m - true_m).T) < 4)


@pytest.fixture(scope="module")
def valley(tmp_path_factory):
    """An image of 1 m, and the outlines of its 700 scattered houses."""
    random = np.random.default_rng(0)
    corners = random.uniform((0, -WIDTH_M), (LENGTH_M, 0), (700, 2)) + np.array([WEST, NORTH])
    houses = shapely.box(*corners.T, *(corners + random.uniform(8, 18, corners.shape)).T)
    transform = rasterio.Affine(1, 0, WEST, 0, -1, NORTH)
    grey = features.rasterize(houses, (WIDTH_M, LENGTH_M), transform=transform, dtype="uint8") * 80
    grey += random.integers(70, 90, grey.shape, np.uint8)
    path = tmp_path_factory.mktemp("valley") / "valley.tif"
    with rasterio.open(path, "w", "GTiff", LENGTH_M, WIDTH_M, 3, UTM, transform, "uint8") as image:
        image.write(np.stack([grey] * 3))
    return path, houses


@pytest.mark.parametrize("has_pre", [True, False])
def test_footprints_are_found_almost_100_m_away(town, outlines, has_pre):
    on_pre, on_post = shifts_of(town.post, town.pre if has_pre else None, outlines, (-78, 58))
    assert share_near(on_pre, (78, -58)) == share_near(on_post, (78, -58)) == 1


def test_the_dates_and_the_footprints_may_both_be_far_off(town, outlines, rewrite):
    far = rasterio.Affine(0.5, 0, WEST + 85, 0, -0.5, NORTH - 40)
    post = rewrite(town.post, "far.tif", transform=far)
    on_pre, on_post = shifts_of(post, town.pre, outlines, (30, 20))
    assert share_near(on_pre, (-30, -20)) == share_near(on_post, (55, -60)) == 1


def test_footprints_of_another_place_are_not_moved(town, valley):
    west, south, east, north = shapely.bounds(valley[1]).T
    others = valley[1][
        (east < WEST + 420) & (south > NORTH - 280) & (west > WEST) & (north < NORTH)
    ]
    assert len(others) > 20
    assert not np.any(shifts_of(town.post, town.pre, others))


def test_a_lone_footprint_does_not_jump_to_another_house(valley):
    assert not np.any(shifts_of(valley[0], None, valley[1][:1], (60, 0)))


@pytest.mark.parametrize("change", ["slope", "seam"])
def test_a_sample_of_tiles_follows_an_offset_that_varies(valley, monkeypatch, change):
    monkeypatch.setattr(registration, "_SMALL_SCENE_TILES", 10)
    monkeypatch.setattr(registration, "_MIN_SAMPLE", 12)
    (image, houses), read, image_edges = valley, [], registration.image_edges
    monkeypatch.setattr(registration, "image_edges", lambda *n: read.append(n) or image_edges(*n))
    along = (shapely.bounds(houses)[:, :1] - WEST) / LENGTH_M
    offsets_m = (20, 0) + along * (50, -30) if change == "slope" else (along > 0.5) * (0, 60) - 25
    assert share_near(shifts_of(image, None, houses, offsets_m)[0], -offsets_m) > 0.93
    assert len(read) <= (14 if change == "slope" else 32)  # of over 40 tiles
