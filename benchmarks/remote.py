"""Measures the bytes and the time of jobs on COGs, through a server that delays each request."""

from __future__ import annotations

import os
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import rasterio.shutil
import shapely
from pyproj import Transformer
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from ..engine.jobs import run_job
from ..engine.runtime.cache import VARIABLE
from ..engine.runtime.progress import Progress
from ..spec.cards import read_description
from ..spec.declaration import Values
from ..tools.file_server import FileServer
from .common import parser, print_table, run_groups
from .mosaic import mosaic

DELAY_S = 0.2
_BUILDINGS, _MAXAR_PIXEL_M = 2100, 0.305
_SCENES = ("palu-tsunami", "hurricane-harvey")
_MODELS = {"assess": "satellite", "detect": "buildings", "heatmap": "overhead-anomaly"}


@dataclass(frozen=True)
class Case:
    """A job on the COGs in a folder, for some footprints or a box in the images' CRS."""

    title: str
    job: str
    folder: Path
    footprints: Path | None = None
    box: tuple[float, float, float, float] | None = None

    @property
    def images(self) -> dict[str, str]:
        if self.job == "assess":
            return {"PRE": "pre.tif", "POST": "post.tif"}
        return {"IMAGE": "pre.tif" if self.job == "detect" else "post.tif"}


def cogs(options: Namespace, scratch: Path) -> None:
    """Compares each job's bytes with the least possible, and its time with that on local files."""
    rows, cases = [], list(_cases(options, scratch))
    _run(cases[0], str(cases[0].folder), scratch / "warm-up")
    for number, case in enumerate(cases):
        local_s = _run(case, str(case.folder), scratch / f"local-{number}")
        with FileServer(case.folder, DELAY_S) as server:
            cache = scratch / f"remote-{number}"
            estimate = _estimate(case, server.url, scratch / f"estimate-{number}")
            server.requests.clear()
            remote_s = _run(case, server.url, cache)
            sent, requests, waited_s = server.sent_bytes, len(server.requests), _waited_s(server)
        files = [case.folder / each for each in case.images.values()]
        whole, least = (
            sum(n.stat().st_size for n in files),
            sum(_least_bytes(case, n) for n in files),
        )
        megabytes = [f"{each / 1e6:.1f}" for each in (whole, least, estimate, sent)]
        times = [f"{each:.1f}" for each in (waited_s, local_s, remote_s)]
        same = _same_grades(scratch / f"local-{number}", cache) if case.job == "assess" else ""
        rows.append([case.title, *megabytes, f"{sent / least:.2f}", requests, *times, same])
    sizes = ["files, MB", "least, MB", "announced, MB", "downloaded, MB", "of the least"]
    print_table(
        ["job", *sizes, "requests", "waiting, s", "local, s", "remote, s", "same grades"], rows
    )


def _waited_s(server: FileServer) -> float:
    """Returns for how long the server delayed any request. Other programs hardly change that."""
    times = sorted(each.answered for each in server.requests)
    return DELAY_S + float(np.diff(times).clip(max=DELAY_S).sum())


def _cases(options: Namespace, scratch: Path) -> Iterator[Case]:
    kept = options.mosaics / "cogs"
    for name in _SCENES:
        scene = options.data / "scenes" / name
        folder = _as_cogs(scene / "pre.vrt", scene / "post.vrt", kept / name)
        yield Case(f"`assess`, {name}", "assess", folder, scene / "buildings.geojson")
    tiles = mosaic(options.data / "xbd/test", _BUILDINGS, options.mosaics / str(_BUILDINGS))
    meta, _, wkb, _ = pyogrio.raw.read(tiles.footprints)
    few = scratch / "few.gpkg"
    chosen = np.random.default_rng(0).choice(wkb, len(wkb) // 50, replace=False)
    pyogrio.raw.write(few, chosen, [], [], geometry_type="Unknown", crs=meta["crs"])
    with rasterio.open(tiles.post) as image:
        west, north = image.bounds.left + 700, image.bounds.top - 700
    box = (west, north - 1500, west + 1500, north)
    for pixel_m in (None, _MAXAR_PIXEL_M):
        size = f"{pixel_m or 0.5:.1f} m"
        folder = _as_cogs(tiles.pre, tiles.post, kept / size.replace(" ", ""), pixel_m)
        yield Case(f"`assess`, {size}, area", "assess", folder, tiles.footprints, box)
        yield Case(f"`assess`, {size}, 1 in 50", "assess", folder, few)
    yield Case(f"`assess`, {size}, all", "assess", folder, tiles.footprints)
    for job in ("detect", "heatmap"):
        yield Case(f"`{job}`, {size}, area", job, folder, box=box)


def _as_cogs(pre: Path, post: Path, folder: Path, pixel_m: float | None = None) -> Path:
    """Writes the pair as Maxar and OpenAerialMap do, unless it is there from an earlier run."""
    folder.mkdir(parents=True, exist_ok=True)
    for source, path in ((pre, folder / "pre.tif"), (post, folder / "post.tif")):
        if path.exists():
            continue
        with rasterio.open(source) as image:
            grid, view = image.transform, image
            if pixel_m:
                finer = rasterio.Affine(pixel_m, 0, grid.c, 0, -pixel_m, grid.f)
                width, height = (round(n * grid.a / pixel_m) for n in (image.width, image.height))
                view = WarpedVRT(
                    image,
                    transform=finer,
                    width=width,
                    height=height,
                    resampling=Resampling.bilinear,
                )
            draft = path.with_suffix(".draft")
            rasterio.shutil.copy(view, draft, "COG", compress="jpeg", overview_resampling="average")
        draft.rename(path)
    return folder


def _arguments(case: Case, place: str) -> Values:
    arguments: dict[str, object] = {"MODEL": _MODELS[case.job], "DEVICE": "cpu"}
    arguments |= {name: f"{place}/{file}" for name, file in case.images.items()}
    if case.footprints:
        arguments["FOOTPRINTS"] = str(case.footprints)
    if case.box:
        west, south, east, north = case.box
        with rasterio.open(case.folder / "post.tif") as image:
            arguments["AREA"] = f"{west},{east},{south},{north} [{image.crs}]"
    return arguments


def _run(case: Case, place: str, cache: Path) -> float:
    """Returns the seconds of the job alone, in this process."""
    os.environ[VARIABLE] = str(cache)
    output = cache.with_suffix(".tif" if case.job == "heatmap" else ".gpkg")
    began = time.perf_counter()
    run_job(case.job, {**_arguments(case, place), "OUTPUT": str(output)}, Progress())
    return time.perf_counter() - began


def _same_grades(*caches: Path) -> str:
    first, second = (
        pyogrio.read_arrow(each.with_suffix(".gpkg"), 0)[1]["damage"].to_pylist() for each in caches
    )
    return f"{np.mean([one == other for one, other in zip(first, second)]):.1%}"


def _estimate(case: Case, place: str, cache: Path) -> int:
    os.environ[VARIABLE] = str(cache)
    arguments = dict(_arguments(case, place))
    arguments["POST"] = arguments.get("IMAGE") or arguments["POST"]
    return int(run_job("estimate", arguments, Progress()).values()["missing_bytes"])


def _least_bytes(case: Case, path: Path) -> int:
    """Returns the bytes of the header, and of the blocks under the crops or in the area.

    Each is taken from the coarsest overview that is as fine as the model needs. For crops, that
    may be a third coarser. It uses none of the engine's code, and allows nothing for its checks.
    """
    rule = read_description(_MODELS[case.job])["crop_rule"]
    with rasterio.open(path) as image:
        boxes = np.array([case.box])
        pixels_m = np.array([rule["min_m"] / rule["size_px"]])
        if case.footprints:
            meta, _, wkb, _ = pyogrio.raw.read(case.footprints)
            to_image = Transformer.from_crs(meta["crs"], image.crs.to_wkt(), always_xy=True)
            shapes = shapely.transform(
                shapely.from_wkb(wkb), lambda xy: np.c_[to_image.transform(*xy.T)]
            )
            if case.box:
                shapes = shapes[shapely.box(*case.box).intersects(shapely.point_on_surface(shapes))]
            low, high = np.split(shapely.bounds(shapes), 2, axis=1)
            sides = np.maximum(
                (high - low).max(1) * rule["scale"] + 2 * rule["margin_m"], rule["min_m"]
            )
            boxes = np.c_[(low + high - sides[:, None]) / 2, (low + high + sides[:, None]) / 2]
            pixels_m = sides / rule["size_px"] * 4 / 3
        levels = np.log2(pixels_m / image.res[0]).clip(0, len(image.overviews(1))).astype(int)
        blocks: set[tuple[int, int, int]] = set()
        for (west, south, east, north), level in zip(boxes.tolist(), levels.tolist()):
            side_m = image.block_shapes[0][0] * image.res[0] * 2**level
            columns = (int((x - image.bounds.left) // side_m) for x in (west, east))
            rows = (int((image.bounds.top - y) // side_m) for y in (north, south))
            spans = (range(max(first, 0), last + 1) for first, last in (columns, rows))
            blocks |= set(product([level], *spans))

        def tag(name: str, level: int) -> int:
            return int(image.get_tag_item(name, "TIFF", 1, ovr=level - 1 if level else None) or 0)

        header = tag("BLOCK_OFFSET_0_0", len(image.overviews(1)))
        return header + sum(tag(f"BLOCK_SIZE_{x}_{y}", level) for level, x, y in blocks)


if __name__ == "__main__":
    run_groups(parser(__doc__), cogs)
