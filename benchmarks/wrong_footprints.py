"""Measures what `assess` makes of footprints that are off, empty, incomplete or of elsewhere."""

from __future__ import annotations

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import shapely

from ..engine.buildings.coverage import measure_coverage
from ..engine.crops.extraction import CropExtractor, open_extractor
from ..engine.crops.registration import Registration
from ..engine.datasets.xbd import read_xbd
from ..engine.geometry.affines import Affines
from ..engine.geometry.footprints import Footprints
from ..engine.io.rasters.source import RasterSource
from ..engine.io.vectors.layers import read_layer
from ..engine.runtime.progress import Progress
from ..engine.types import Floats, Indices
from ..models.settings import WITH_CONTEXT
from .common import parser, print_table, run_groups

# Each gives the offsets from the buildings' places in metres.
_OFFSETS: dict[str, Callable[[Floats], Floats]] = {
    "59 m": lambda xy: 0 * xy + (47, -36),
    "99 m": lambda xy: 0 * xy + (-70, 70),
    "85 m between two halves": lambda xy: np.where(
        xy[:, :1] > np.median(xy[:, 0]), (60, 0), (-20, 30)
    ),
    "waves of 50 m, with slopes up to 3%": lambda xy: np.sin(xy / 1700 + (0, 1.6)) * np.r_[50, 40],
}
_TOLERANCE_M = 8
_FALSE_PER_TILE, _CLEARANCE = 25, 0.01  # the clearance is a share of a tile's width


def _scenes(given: Namespace) -> Iterator[tuple[str, CropExtractor]]:
    for post in sorted(given.data.glob("scenes/*/post.vrt")):
        footprints = read_layer(str(post.with_name("buildings.geojson"))).footprints()
        images = (RasterSource(str(each)) for each in (post, post.with_name("pre.vrt")))
        with open_extractor(next(images), next(images), footprints, WITH_CONTEXT) as extractor:
            yield post.parent.name, extractor


def _moved(footprints: Footprints, rows: Indices, offsets_m: Floats) -> Footprints:
    frames = footprints.projection.frames(footprints.lon_lat[rows]) @ Affines.moving(offsets_m)
    wkb = shapely.to_wkb(frames.apply(footprints.outlines_m(rows)))
    return Footprints(wkb, footprints.crs, footprints.title, keeps_duplicates=True)


def offsets(given: Namespace, _: Path) -> None:
    """The share of the scenes' buildings that end up near where they do without the offset."""
    near: dict[tuple[str, bool], list[bool]] = defaultdict(list)
    for _name, scene in _scenes(given):
        rows = np.flatnonzero(scene.footprints.is_usable)
        usual_m = scene.registration.shifts(rows)[1]
        places_m = scene.post.pixels_at(scene.footprints.lon_lat[rows]) * scene.post.pixel_m
        for name, offsets_of in _OFFSETS.items():
            moved = _moved(scene.footprints, rows, offsets_m := offsets_of(places_m))
            for pre in (scene.pre, None):
                found_m = Registration(scene.post, pre, moved).shifts(np.arange(len(rows)))[1]
                near[name, bool(pre)] += list(
                    np.hypot(*(found_m + offsets_m - usual_m).T) < _TOLERANCE_M
                )
    table = [[n, np.mean(near[n, True]), np.mean(near[n, False])] for n in _OFFSETS]
    print_table(["offset", "with PRE", "without"], table)


def missing(given: Namespace, _: Path) -> None:
    """The share that is reported missing, or a refusal."""
    table = []
    for name, scene in _scenes(given):
        rows = np.flatnonzero(scene.footprints.is_usable)
        longitudes = scene.footprints.lon_lat[rows, 0]
        choices = (
            (rows, 0),
            (rows[np.random.default_rng(0).random(len(rows)) > 0.3], 0),
            (rows[longitudes < np.median(longitudes)], 0),
            (rows, 120),
        )
        table.append([name])
        for kept, offset_m in choices:
            moved = _moved(scene.footprints, kept, np.full((len(kept), 2), offset_m))
            extractor = CropExtractor(scene.post, scene.pre, moved, WITH_CONTEXT)
            found = measure_coverage(extractor, None, Progress())
            share = f"{found.missing_share:.0%}" if found.missing_share else "none"
            table[-1].append("refused" if found.problems else share)
    print_table(["", "all", "30% left out", "the east half left out", "170 m off"], table)


def empty(given: Namespace, _: Path) -> None:
    """Real footprints of xBD's tiles, and copies of them that are dropped on open ground."""
    counts: dict[str, Floats] = defaultdict(lambda: np.zeros(4))
    random = np.random.default_rng(0)
    for tile in (each for each in read_xbd(given.data / "xbd" / given.split) if each.pre):
        real = tile.footprints.polygons(np.flatnonzero(tile.footprints.is_usable))
        low, high = np.reshape(tile.extent.bounds, (2, 2))
        copies = random.choice(real, _FALSE_PER_TILE)
        moves = random.uniform(low, high, (len(copies), 2)) - shapely.bounds(copies)[:, :2]
        copies = Affines.moving(moves).apply(copies)
        is_taken = shapely.dwithin(copies, shapely.union_all(real), _CLEARANCE * (high - low)[0])
        wkb = shapely.to_wkb([*real, *copies[~is_taken]])
        footprints = Footprints(wkb, tile.footprints.crs, tile.name, keeps_duplicates=True)
        with open_extractor(tile.post, tile.pre, footprints, WITH_CONTEXT) as extractor:
            for block in map(extractor.cut, extractor.blocks(np.arange(len(wkb)))):
                paired = block.indices[block.crops.has_pre.numpy()]
                flagged = block.observed[block.records["is_empty"]]
                found = [np.bincount(each >= len(real), minlength=2) for each in (paired, flagged)]
                counts[tile.event] += np.concatenate(found)
    counts["all"] = np.sum(list(counts.values()), axis=0)
    table = [[name, *map(int, n[:2]), *(n[2:] / n[:2].clip(1))] for name, n in counts.items()]
    print_table([given.split, "real", "false", "real ones lost", "false ones found"], table)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--split", default="test")
    run_groups(options, offsets, missing, empty)


if __name__ == "__main__":
    main()
