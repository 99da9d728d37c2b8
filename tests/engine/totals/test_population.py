"""People, through the job, on rasters as WorldPop and GHSL make them."""

import zipfile

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyproj import Transformer

from aftermath.spec.errors import UserError

UTM, WEST, NORTH = "EPSG:32616", 500_000, 3_340_000
PARTS = ("pop_none", "pop_damaged", "pop_unseen", "pop_nobldg")


def box(west, east, top=10, bottom=20):
    """In metres east and south of the raster's corner."""
    return shapely.box(WEST + west, NORTH - bottom, WEST + east, NORTH - top)


@pytest.fixture
def raster(tmp_path):
    def write(values, crs=UTM, corner=(WEST, NORTH), cell=100, name="people.tif", **profile):
        values, path = np.array(values, "float32", ndmin=3), tmp_path / name
        transform = rasterio.Affine(cell, 0, corner[0], 0, -cell, corner[1])
        shape = values.shape[::-1]
        with rasterio.open(
            path, "w", "GTiff", *shape, crs, transform, "float32", **profile
        ) as file:
            file.write(values)
        return path

    return write


@pytest.fixture
def people(job, write_layer, tmp_path):
    """Summarizes buildings with these grades, of which NaN is not assessed."""

    def run(path, buildings, grades, zones, crs=UTM, about="", **more):
        damage, output = tmp_path / "damage.gpkg", tmp_path / "totals.gpkg"
        options = {"geometry_type": "Unknown", "crs": crs, "layer_options": {"DESCRIPTION": about}}
        wkb = shapely.to_wkb(buildings)
        pyogrio.raw.write(damage, wkb, [np.array(grades, float)], ["damage"], **options)
        zones = write_layer("zones.gpkg", zones, crs)
        found = job("summarize", INPUT=damage, ZONES=zones, POPULATION=path, OUTPUT=output, **more)
        run.situation = found["situation"]
        return pyogrio.read_arrow(output, 0)[1].to_pydict()

    return run


def test_a_cell_is_shared_by_area_and_the_others_are_counted_apart(raster, people):
    buildings = [box(0, 10), box(20, 40), box(50, 80), box(85, 87), box(110, 120), box(150, 180)]
    zones = [box(0, 250, 0, 100), box(250, 400, 0, 100), box(900, 990)]
    path = raster([[60, 8, 30, -99999]], nodata=-99999)
    found = people(path, buildings, [0, 1, 3, 3, np.nan, 2], zones, MIN_AREA=25)
    assert [found[each][0] for each in (*PARTS, "pop_severe")] == [10, 56, 2, 15, 36]
    assert found["pop_total"] == [83, 15, 0]
    assert people.situation["whole"]["people"]["total"] == 98


def test_a_large_building_takes_people_from_each_cell_but_not_by_a_corner(raster, people):
    buildings, zones = [box(10, 61), box(0, 10)], [box(0, 90, 0, 30)]
    found = people(raster([[30, 7, 50]], cell=30), buildings, [3, 0], zones)
    assert [found[each][0] for each in PARTS] == [10, 27, 0, 50]


@settings(derandomize=True, max_examples=6, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from([("ESRI:54009", 100), ("ESRI:54009", 1000), ("EPSG:4326", 1 / 1200)]),
    st.sampled_from([(-73.7, 18.2), (37.0, 37.5), (178.4, -18.1)]),
    st.integers(0, 99),
)
def test_people_are_conserved_in_any_crs(raster, people, grid, place, seed):
    (crs, cell), random = grid, np.random.default_rng(seed)
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(*place)
    values = random.gamma(1, 20, (12, 12)) * (random.random((12, 12)) < 0.8)
    stored = np.where(values, values, random.choice([-200, np.nan, 3.4e38], values.shape))
    path = raster(stored, crs, (x - 6 * cell, y + 6 * cell), cell, nodata=-200)
    spread = 0.0005 if cell < 1000 else 0.005
    xy = place + random.uniform(-2, 2, (200, 2)) * spread
    buildings = shapely.buffer(shapely.points(xy), random.uniform(2e-5, 1e-4, 200), quad_segs=2)
    seeds = shapely.multipoints(place + random.uniform(-6, 6, (9, 2)) * spread)
    around = shapely.Point(place).buffer(0.4).envelope
    zones = shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=around))
    found = people(path, buildings, random.choice([0, 1, 2, 3, np.nan], 200), zones, "EPSG:4326")
    assert sum(found["pop_total"]) == pytest.approx(values.sum(), abs=0.1)
    assert np.sum([found[each] for each in PARTS], 0) == pytest.approx(found["pop_total"], abs=0.03)
    assert min(sum(found[each]) for each in PARTS) > 0


def test_zones_that_overlap_count_once_in_the_whole(raster, people):
    found = people(raster([[5, 40]]), [box(0, 10)], [3], [box(0, 200, 0, 100)] * 2)
    assert (found["pop_total"], people.situation["whole"]["people"]["total"]) == ([45, 45], 45)


def test_a_zone_across_the_antimeridian_reads_both_ends_of_the_world(raster, people):
    values = np.ones((2, 3600))
    values[0, [0, -1]] = 20, 300
    path = raster(values, "EPSG:4326", (-180, -16.7), 0.1)
    house, zone = (
        shapely.box(179.95, -16.751, 179.951, -16.75),
        shapely.box(179.9, -16.8, 180.1, -16.7),
    )
    found = people(path, [house], [3], [zone], "EPSG:4326")
    assert (found["pop_severe"], found["pop_nobldg"]) == ([300], [20])


def test_at_the_edge_of_the_area_buildings_get_only_their_part_of_a_cell(raster, people):
    to_degrees = Transformer.from_crs(UTM, 4326, always_xy=True).transform
    area = shapely.transform(box(0, 250, 0, 1000), lambda xy: np.c_[to_degrees(*xy.T)])
    path, zones = raster([[4000], [5000]], cell=1000), [box(0, 1000, 0, 1000)]
    # The building reaches 4 m into the second cell, which is all outside the area.
    found = people(path, [box(10, 20, 994, 1004)], [3], zones, about=f"Area: {area.wkt}")
    assert (found["pop_severe"], found["pop_nobldg"]) == ([1000.2], [3000])
    assert people.situation["zones"][0]["analysed_percent"] == 25
    assert "1,000 people are in cells with too few" in people.situation["cautions"][-1]


def test_a_zip_is_read_and_buildings_off_the_raster_are_stated(raster, people, tmp_path):
    with zipfile.ZipFile(tmp_path / "GHS_POP.zip", "w") as archive:
        archive.write(raster([[6]]), "GHS_POP.tif")
    found = people(archive.filename, [box(0, 10), box(150, 160)], [3, 3], [box(0, 200, 0, 100)])
    assert found["pop_severe"] == [6]
    assert "no value at 1 building," in people.situation["cautions"][-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": np.ones((3, 2, 2))}, "has 3 bands"),
        ({"values": [[1]], "cell": 0.5}, "too fine"),
        ({"values": [[1]], "name": "hti_pd_2020_1km.tif"}, "people per km²"),
        ({"values": [[1]], "crs": None}, "no usable CRS"),
        ({"values": [[1]], "crs": "EPSG:32637"}, "no value at any"),
        ({"values": [[-200]]}, "no value at any of the buildings"),
    ],
)
def test_a_wrong_raster_is_refused(raster, people, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        people(raster(**options), [box(0, 10)], [3], [box(0, 100)])
    assert not (tmp_path / "totals.gpkg").exists()
