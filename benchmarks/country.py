"""An invented country for `summarize`: a damage layer, checks, zones and a population raster."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyogrio
import rasterio
import shapely
from pyproj import Transformer

from ..engine.jobs import run_job
from ..engine.runtime.progress import Progress
from ..engine.types import Floats, Indices
from ..spec.fields import PROBABILITY_FIELDS
from ..spec.grades import GRADE_LABELS, GRADES
from ..spec.reviews import CHECK, Review, ReviewFile

_MIDDLE, _DEGREE_M, _CHECKS = np.array([37.0, 37.5]), np.array([88_000, 111_000]), 1000
_USES, _USE_SHARES = ("house", "commercial", "school", "clinic", None), (0.3, 0.05, 0.004, 0.001)
# The grid of GHS-POP: the whole world at 100 m, in Mollweide's projection.
_WORLD_CRS, _WORLD_CELLS = "ESRI:54009", (360_820, 180_000)
_WORLD_TRANSFORM = rasterio.Affine(100, 0, -18_041_000, 0, -100, 9_000_000)


def write_country(folder: Path, buildings: int, zones: int) -> dict[str, object]:
    """Writes the inputs, and returns them by the names of their options."""
    random, reach_m = np.random.default_rng(0), 60 * buildings**0.5
    # Towns of all sizes, whose houses stand 20 m apart. Damage falls off from the middle.
    sizes = random.multinomial(buildings, random.dirichlet([0.3] * (buildings // 1000 + 1)))
    town = np.repeat(np.arange(len(sizes)), sizes)
    in_town = np.divmod(np.arange(buildings) - town.searchsorted(town), np.sqrt(sizes[town]) // 1)
    centres = random.uniform(-reach_m, reach_m, (len(sizes), 2)) // 20
    metres = 20 * (centres[town] + np.transpose(in_town))
    shaking = np.exp(-np.square(metres / reach_m).sum(axis=1) * 2.5)
    truth = random.binomial(3, 0.6 * shaking)
    lon_lat = _MIDDLE + metres / _DEGREE_M
    found: dict[str, object] = {"input": folder / "damage.gpkg"}
    _write_damage(folder / "damage.gpkg", lon_lat, truth, random)
    found["reviews"] = _write_checks(folder, lon_lat, truth)
    found["zones"] = _write_zones(folder / "districts.gpkg", zones, 1.1 * reach_m, random)
    found["population"] = _write_population(folder / "population.tif", lon_lat, random)
    return found


def _write_damage(path: Path, lon_lat: Floats, truth: Indices, random: np.random.Generator) -> None:
    count = len(truth)
    angles = random.uniform(0, np.pi, (count, 1)) + np.arange(4) * np.pi / 2
    corners = np.dstack([np.cos(angles), np.sin(angles)]) * random.uniform(2.5, 9, (count, 1, 1))
    grades = np.where(random.random(count) < 0.2, random.binomial(3, 0.1, count), truth)
    is_hidden = lon_lat[:, 0] > np.quantile(lon_lat[:, 0], 0.95)
    graded = pa.array(grades, "int32", mask=is_hidden)
    uses = random.choice(np.array(_USES), count, p=[*_USE_SHARES, 1 - sum(_USE_SHARES)])
    floats = [*(each.name for each in PROBABILITY_FIELDS), "confidence"]
    table = {
        "geometry": shapely.to_wkb(shapely.polygons(lon_lat[:, None] + corners / _DEGREE_M)),
        "source_id": [random.bytes(18).hex() for _ in range(count)],
        "use": uses,
        "name": [f"The {use} {n}" if use in _USES[2:4] else None for n, use in enumerate(uses)],
        **dict.fromkeys(("damage", "dmg_model", "dmg_base"), graded),
        "dmg_label": pa.array(GRADE_LABELS).take(graded),
        **{name: random.random(count).round(4) for name in floats},
        "dmg_review": pa.nulls(count, "int32"),
        "dmg_status": np.where(is_hidden, "obscured", "ok"),
        "dmg_image": ["10300100E19A4400-visual.tif"] * count,
        "dmg_img_id": [f"5d41402a:2023-02-08:{random.bytes(32).hex()}" for _ in range(count)],
    }
    placing = {"geometry_name": "geometry", "geometry_type": "Polygon", "crs": "EPSG:4326"}
    pyogrio.write_arrow(pa.table(table), path, **placing)


def _write_checks(folder: Path, lon_lat: Floats, truth: Indices) -> Path:
    file = ReviewFile(folder / "reviews.gpkg")
    file.create()
    values = {"INPUT": f"{folder / 'damage.gpkg'}|layername=damage", "REVIEWS": str(file.path)}
    queue = run_job("check", values, Progress()).values()
    turns = zip(queue["ids"][:_CHECKS], queue["samples"], queue["units"])
    file.add(
        Review(lon_lat[n - 1, 0], lon_lat[n - 1, 1], GRADES[truth[n - 1]], CHECK, "", sample, unit)
        for n, sample, unit in turns
    )
    return file.path


def _write_zones(path: Path, count: int, reach_m: float, random: np.random.Generator) -> Path:
    """Each has about 200 vertices, as administrative boundaries do."""
    seeds = shapely.multipoints(random.uniform(-reach_m, reach_m, (count, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(seeds))
    cells = shapely.clip_by_rect(cells, -reach_m, -reach_m, reach_m, reach_m)
    cells = shapely.segmentize(cells, reach_m / count**0.5 / 25)
    wkb = shapely.to_wkb(shapely.transform(cells, lambda xy: _MIDDLE + xy / _DEGREE_M))
    texts = [np.array([f"{word}{n}" for n in range(count)], object) for word in ("District ", "TR")]
    names = ["ADM3_EN", "ADM3_PCODE"]
    pyogrio.raw.write(path, wkb, texts, names, geometry_type="Polygon", crs="EPSG:4326")
    return path


def _write_population(path: Path, lon_lat: Floats, random: np.random.Generator) -> Path:
    """The file is sparse: it stores only the blocks around the buildings."""
    xy = Transformer.from_crs(4326, _WORLD_CRS, always_xy=True).transform(*lon_lat.T)
    row, column = np.array(rasterio.transform.rowcol(_WORLD_TRANSFORM, *xy), int)
    top, left = row.min() - 300, column.min() - 300
    people = random.poisson(0.02, (np.ptp(row) + 600, np.ptp(column) + 600)).astype(float)
    np.add.at(people, (row - top, column - left), 4)
    options = {
        "tiled": True,
        "compress": "lzw",
        "sparse_ok": True,
        "bigtiff": "yes",
        "nodata": -200,
    }
    placing = {"crs": _WORLD_CRS, "transform": _WORLD_TRANSFORM}
    with rasterio.open(
        path, "w", "GTiff", *_WORLD_CELLS, 1, dtype="float64", **placing, **options
    ) as dataset:
        dataset.write(people, 1, window=rasterio.windows.Window(left, top, *people.shape[::-1]))
    return path
