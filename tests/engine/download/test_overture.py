from functools import partial

import numpy as np
import pyarrow as pa
import pytest
import shapely
from pyarrow import parquet

from aftermath.spec.errors import UserError
from aftermath.tools.file_server import Fault
from aftermath.tools.open_data import RELEASE, overture_table


@pytest.fixture
def overture(download):
    return partial(download, "footprints")


def houses(count, west=10.0, step=0.001):
    """Returns houses in a row from west to east."""
    x = west + step * (np.arange(count) + 0.25)
    return shapely.box(x, 20.005, x + step / 2, 20.0051)


def test_buildings_keep_their_use_name_and_source(overture, open_data):
    shapes = houses(5)
    shapes[1] = shapely.MultiPolygon([shapes[1], shapely.box(10.001, 20.006, 10.0011, 20.0061)])
    changes = {
        "class": ["school", None, None, None, None],
        "subtype": ["education", "medical", None, None, None],
        "names": [{"primary": "École"}, None, {"primary": None}, None, None],
        "sources": [[{"dataset": "Google Open Buildings"}, {"dataset": "Lidar"}], [], None]
        + [[{"dataset": "OpenStreetMap"}]] * 2,
        "is_underground": [False, None, False, False, True],
    }
    table = overture_table(shapes, **changes)
    open_data.add_overture_release(RELEASE, [table])
    found = overture()
    assert found["source_id"] == table["id"].to_pylist()[:4]
    assert found["use"] == ["school", "medical", None, None]
    assert found["name"] == ["École", None, None, None]
    assert found["source"] == ["Google Open Buildings", None, None, "OpenStreetMap"]
    assert shapely.equals(shapely.from_wkb(found["geom"]), shapes[:4]).all()
    assert found["provenance"]["Footprints credit"].endswith("Foundation, Google Open Buildings")


def test_a_release_with_providers_and_fewer_columns_is_read(overture, open_data):
    table = overture_table(houses(2)).drop_columns(["sources", "names", "class", "is_underground"])
    sources = pa.array([[{"provider": "osm"}], [{"provider": "microsoft"}]])
    open_data.add_overture_release(RELEASE, [table.append_column("sources", sources)])
    found = overture()
    assert (found["source"], found["name"]) == (["osm", "microsoft"], [None, None])
    assert found["provenance"]["Footprints credit"].endswith("Foundation, microsoft")


def test_only_the_needed_files_row_groups_and_columns_are_read(overture, open_data, job):
    tables = [overture_table(houses(n, west, 1e-5)) for n, west in ((40_000, 9.8), (9, 30))]
    open_data.add_overture_release(RELEASE, tables, group_rows=10_000)
    assert overture()["buildings"] == 1000
    read = {each.target for each in open_data.requests if "part-" in each.target}
    assert len(read) == 1
    metadata = parquet.read_metadata(open_data.folder / read.pop()[1:])
    group = metadata.row_group(2)
    chunks = map(group.column, range(group.num_columns))
    least = sum(n.total_compressed_size for n in chunks if n.path_in_schema in ("id", "geometry"))
    first_run = open_data.sent_bytes
    assert least < first_run < 1.5 * (least + metadata.serialized_size)
    assert any(f"{least / 1e6:.1f} MB of buildings will" in each for each in job.log)
    assert overture()["buildings"] == 1000
    assert open_data.sent_bytes - first_run < 0.05 * first_run  # the rest is on disk


def test_the_area_is_the_polygon_and_not_its_bounds(overture, open_data, write_layer):
    open_data.add_overture_release(RELEASE, [overture_table(houses(10))])
    triangle = shapely.Polygon([(10, 20), (10.01, 20), (10, 20.01)])
    assert overture(AREA=write_layer("area.gpkg", [triangle], crs="EPSG:4326"))["buildings"] == 5


@pytest.mark.parametrize(
    ("event_date", "release", "warns"),
    [(None, "05-15", False), ("2024-05-09", "04-16", False), ("2023-02-06", "03-12", True)],
)
def test_the_release_is_the_last_before_the_event(
    overture, open_data, job, event_date, release, warns
):
    for day in ("03-12", "04-16", "05-15"):
        open_data.add_overture_release(f"2024-{day}.0", [overture_table(houses(2))])
    found = overture(EVENT_DATE=event_date)
    assert found["provenance"]["Footprints"] == f"Overture Maps, release 2024-{release}.0"
    assert any("after the event" in each for each in job.log) == warns


def test_refusals_and_cuts_change_nothing(overture, open_data):
    open_data.add_overture_release(RELEASE, [overture_table(houses(2000, step=5e-6))])
    open_data.faults.extend([Fault(429), Fault(), Fault(cut_after=99), Fault()] * 2)
    assert len(set(overture()["source_id"])) == 2000
    assert not open_data.faults


@pytest.mark.parametrize("fault", ["missing", "short", "garbled", "other columns", "local"])
def test_a_file_that_cannot_be_read_gives_no_layer(overture, open_data, fault):
    tables = [overture_table(houses(5, west)) for west in (10, 10.005)]
    open_data.add_overture_release(RELEASE, tables)
    file = next(open_data.folder.rglob("part-00001*"))
    content = file.read_bytes()
    if fault == "missing":
        file.unlink()
    elif fault == "short":
        file.write_bytes(content[:-100])
    elif fault == "garbled":
        file.write_bytes(content[:4] + bytes(300) + content[304:])
    elif fault == "other columns":
        parquet.write_table(tables[1].drop_columns("geometry"), file)
    else:
        index = parquet.read_table(path := file.parents[2] / "collections.parquet").to_pylist()
        index[1]["assets"]["aws"]["href"] = file.as_uri()
        parquet.write_table(pa.Table.from_pylist(index), path)
    with pytest.raises(UserError, match=r"HTTP 404|damaged|not a web address"):
        overture()


def test_an_area_without_buildings_is_told(overture, open_data):
    open_data.add_overture_release(RELEASE, [overture_table(houses(2, west=50))])
    with pytest.raises(UserError, match="no building in this area"):
        overture()
