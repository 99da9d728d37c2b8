"""Measures `footprints` and `imagery` against stand-ins on loopback that delay each request."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyarrow import parquet

from ..engine.download.maxar import tile_bounds
from ..spec.services import MAXAR, OSM, OVERTURE
from ..tools import open_data
from ..tools.open_data import OpenData, stac_catalog, stac_collection, stac_item
from .common import in_own_process, parser, print_table, run_groups, run_job

_DELAY_S = 0.2
_HEADER = ("case", "rows", "requests", "MB", "least MB", "seconds", "CPU seconds", "peak GiB")
_SQUARES, _SQUARE_DEGREES, _HOUSES_PER_SQUARE = 7, 0.025, 20_000  # a square is a row group
_NEEDED = ("id", "geometry", "class", "subtype", "is_underground", "primary", "dataset")
_EVENTS, _ACQUISITIONS, _TILES = 46, 20, 64


def _houses(column: int, row: int) -> np.ndarray:
    corners = np.random.default_rng([column, row]).uniform(size=(2, _HOUSES_PER_SQUARE))
    x, y = ((corners * 0.99 + [[column], [row]]) * _SQUARE_DEGREES + [[10], [20]]).round(7)
    return np.asarray(shapely.box(x, y, x + 1e-4, y + 1e-4))


def _write_city(folder: Path, url: str) -> None:
    server = OpenData(folder)
    server.url = url
    houses = np.concatenate([_houses(*each) for each in np.ndindex(_SQUARES, _SQUARES)])
    table = open_data.overture_table(houses)
    server.add_overture_release(open_data.RELEASE, [table], _HOUSES_PER_SQUARE)


def _measured(
    server: OpenData, case: str, least: float, job: str, **values: object
) -> list[object]:
    server.requests.clear()
    output = server.folder / f"{case}.gpkg"
    before = _cpu_seconds()
    timing = run_job(job, output=output, **values)
    used = [timing.seconds, _cpu_seconds() - before, timing.peak_gib]
    sent = [len(server.requests), server.sent_bytes / 1e6, least / 1e6]
    return [case, pyogrio.read_info(output, 0)["features"], *sent, *used]


def _cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def _extent(squares: int) -> str:
    return f"10,{10 + squares * _SQUARE_DEGREES - 1e-5},20,{20 + squares * _SQUARE_DEGREES - 1e-5}"


def footprints(_: Namespace, folder: Path) -> None:
    """The least is the footer and the needed columns of the row groups in the area."""
    with OpenData(folder) as server:
        in_own_process(_write_city, folder, server.url)
        metadata = parquet.read_metadata(next(folder.rglob("part-*")))
        chunks = map(metadata.row_group(0).column, range(metadata.num_columns))
        needed = (each for each in chunks if each.path_in_schema.split(".")[-1] in _NEEDED)
        group_bytes = sum(each.total_compressed_size for each in needed)
        server.delay_s, url, rows = _DELAY_S, server.variables[OVERTURE.variable], []
        for side in (1, _SQUARES):
            least = metadata.serialized_size + side**2 * group_bytes
            case = f"overture {side}"
            rows.append(_measured(server, case, least, "footprints", area=_extent(side), url=url))
        houses = np.concatenate([_houses(*each) for each in np.ndindex(2, 2)])
        server.overpass.elements = [open_data.osm_way(*each) for each in enumerate(houses)]
        osm = {"source": "osm", "url": server.variables[OSM.variable], "area": _extent(2)}
        rows.append(_measured(server, "osm", 0, "footprints", **osm))
    print_table(_HEADER, rows)


def imagery(_: Namespace, folder: Path) -> None:
    """A catalog in Maxar's layout, of which one event meets the area."""
    with OpenData(folder) as server:
        events = [f"{number}/collection.json" for number in range(_EVENTS)]
        server.put("events/catalog.json", stac_catalog(child=events))
        for each in events[1:]:
            server.put(f"events/{each}", stac_collection(shapely.box(0, 0, 1, 1)))
        quadkeys = [f"031311102{np.base_repr(each, 4):0>3}" for each in range(_TILES)]
        tiles = {each: tile_bounds(f"/ard/11/{each}/") or shapely.Polygon() for each in quadkeys}
        ground = shapely.box(*shapely.total_bounds(list(tiles.values())))
        passes = [f"{number}.json" for number in range(_ACQUISITIONS)]
        server.put(f"events/{events[0]}", stac_collection(ground, child=passes))
        for day, name in enumerate(passes, 1):
            items = [
                server.put(
                    f"events/0/ard/11/{quadkey}/{name}",
                    stac_item(quadkey, outline, f"2024-05-{day:02}T18:00:00Z", catalog_id=name),
                )
                for quadkey, outline in tiles.items()
            ]
            server.put(f"events/0/{name}", stac_collection(ground, item=items))
        server.delay_s, rows = _DELAY_S, []
        given = {"catalog": server.variables[MAXAR.variable], "event_date": open_data.EVENT_DATE}
        for case, area in (("town", ground.centroid.buffer(0.01)), ("whole event", ground)):
            west, south, east, north = area.bounds
            extent = f"{west},{east},{south},{north}"
            rows.append(_measured(server, case, 0, "imagery", area=extent, **given))
    print_table(_HEADER, rows)


if __name__ == "__main__":
    run_groups(parser(__doc__), footprints, imagery)
