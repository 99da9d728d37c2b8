"""Shares the people of a population raster among the buildings in its cells."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import rasterio
import shapely
from numpy.typing import NDArray
from pyproj.exceptions import ProjError
from rasterio.errors import RasterioError
from rasterio.features import rasterize
from rasterio.windows import Window

from ...spec.errors import UserError
from ..geometry.affines import Affines
from ..geometry.shapes import Shapes, in_chunks
from ..io.rasters.files import gdal_name, prj_beside, rasters_in
from ..io.rasters.georeferencing import PixelGrid
from ..io.rasters.source import RasterSource
from ..runtime.progress import Progress
from ..types import Floats, Indices
from .buildings import CountedBuildings

MIN_CELL_M, MAX_CELLS = 4.0, 2_000_000_000
MAX_PEOPLE_PER_M2 = 1.0  # of footprint; even towers seldom hold more
_BLOCK = 256  # cells a side
_CACHE_BYTES = 128 * 2**20  # holds a row of blocks; GDAL's default grows with the machine's memory
_DENSITY_FILE = re.compile(r"_pd_\d{4}|^gpw.*density", re.IGNORECASE)  # of WorldPop, and of GPW
# A corner that reaches into a cell must not take all the people of that cell.
_MIN_SHARE_OF_LARGEST_PIECE = 0.1
_MAX_BUILDING_CELLS = 256  # across; only an outline that the map's edge tore is wider
# A cell on the border of a zone is divided by a finer grid, of up to so many steps a side.
_MAX_STEPS, _MAX_FINE_CELLS = 16, 4e8
_MAX_REACH_DEGREES = 45  # projections fail far from their area
_MAX_SIDE_DEGREES = 0.02  # a longer side of a zone is visibly curved in another CRS


@dataclass(frozen=True)
class Population:
    """Where the people are. Each is either in a building or in a place without footprints."""

    title: str
    cell_m: float
    in_buildings: Floats  # of each building
    no_footprint: Floats  # of each zone
    all_no_footprint: float  # of all the zones, with their overlaps counted once
    off_raster: int  # the number of buildings that the raster has no value for
    crowded: float  # the people in cells that have too few footprints to hold them


@dataclass(frozen=True)
class _Pieces:
    """The parts into which the cells cut the buildings."""

    buildings: Indices
    cells: Indices  # (piece, column or row)
    areas: Floats  # as shares of a cell


def share_population(
    name: str,
    buildings: CountedBuildings,
    zones: Shapes,
    area: Shapes | None,
    progress: Progress,
) -> Population:
    """Shares each cell's people by footprint area. It reads only cells in zones or under buildings.

    Footprints end at the edge of the analysed `area`, so there they get only a part of a cell.
    """
    source, lon_lat, middle = _source(name), buildings.reviewed.lon_lat, buildings.middle
    rows = np.flatnonzero(buildings.is_counted & np.isfinite(lon_lat).all(axis=1))
    hint = "POPULATION must be a raster of people in each cell."
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), source.dataset(hint) as dataset:
        grid = _grid(dataset, source)
        cell_m = _cell_size(grid, middle, source)
        pieces = _cut(buildings.reviewed.footprints, rows, grid, progress.part(0, 0.7))
        zone_cover = _Cover(zones, grid, middle[0])
        area_cover = area and _Cover(area, grid, middle[0])
        people, covered = np.zeros((2, len(pieces.areas)))
        by_zone, in_any_zone, crowded = np.zeros(len(zones)), 0.0, 0.0
        for low, inside in _blocks(pieces, zone_cover, source, progress.part(0.7, 1)):
            values = _read(dataset, low, source)
            column, row = (pieces.cells[inside] - low).T
            covered[inside], values = np.isfinite(values[row, column]), np.nan_to_num(values)
            built = np.zeros_like(values)
            np.add.at(built, (row, column), pieces.areas[inside])
            housed = values * (built > 0)
            if area_cover and len(inside):
                # A building at the edge may reach out of the area.
                housed *= np.maximum(area_cover.shares(low)[1], built).clip(max=1)
            people[inside] = housed[row, column] * pieces.areas[inside] / built[row, column]
            crowded += housed[housed > MAX_PEOPLE_PER_M2 * built * cell_m**2].sum()
            if (left := values - housed).any():
                parts, share = zone_cover.shares(low)
                in_any_zone += (left * share).sum()
                for zone, window, part in parts:
                    by_zone[zone] += (left[window] * part).sum()
    is_covered = np.bincount(pieces.buildings, covered, len(lon_lat)) > 0
    if len(rows) and not is_covered.any():
        raise _elsewhere(source)
    return Population(
        source.title,
        cell_m,
        np.bincount(pieces.buildings, people, len(lon_lat)).astype(float),
        by_zone,
        float(in_any_zone),
        int((~is_covered[rows]).sum()),
        float(crowded),
    )


def _source(name: str) -> RasterSource:
    found = rasters_in(name)  # GHSL ships each raster in a zip file
    if found is not None and len(found) != 1:
        raise UserError(
            f"POPULATION holds {len(found):,} rasters. Give one. To join tiles, use Raster > "
            "Miscellaneous > Build Virtual Raster in QGIS."
        )
    source = RasterSource(next(iter(found)) if found else gdal_name(name))
    if _DENSITY_FILE.search(source.title):
        raise UserError(
            f"By its name, '{source.title}' holds people per km², not people in each cell. "
            "Download the population counts instead."
        )
    return source


def _grid(dataset: rasterio.DatasetReader, source: RasterSource) -> PixelGrid:
    if dataset.count != 1:
        raise UserError(
            f"The population raster '{source.title}' has {dataset.count} bands. Give a raster "
            "with one band, which holds the number of people in each cell."
        )
    unplaced = UserError(
        f"The population raster '{source.title}' has no usable CRS or georeferencing. Download it "
        "again as a GeoTIFF, or use Raster > Projections > Assign Projection in QGIS."
    )
    crs = dataset.crs.to_wkt() if dataset.crs else prj_beside(dataset.name)
    if not crs or dataset.transform.is_identity or dataset.transform.is_degenerate:
        raise unplaced
    try:
        return PixelGrid(crs, dataset.transform, np.array([dataset.width, dataset.height]))
    except ProjError as error:
        raise unplaced from error


def _cell_size(grid: PixelGrid, lon_lat: Floats, source: RasterSource) -> float:
    """Returns the side of a square as large as the cell at this place, in metres."""
    with np.errstate(invalid="ignore"):
        cell_m = float(abs(np.linalg.det(grid.frames(lon_lat[None]).matrices[0])) ** -0.5)
    if not math.isfinite(cell_m):
        raise _elsewhere(source)
    if cell_m < MIN_CELL_M:
        raise UserError(
            f"The cells of '{source.title}' are {cell_m:.1f} m wide, which is too fine for a "
            "population raster. Give one of people in each cell, such as WorldPop or GHS-POP."
        )
    return cell_m


def _elsewhere(source: RasterSource) -> UserError:
    return UserError(
        f"The population raster '{source.title}' has no value at any of the buildings. Give the "
        "file of this country or tile, and check its CRS."
    )


def _cut(buildings: Shapes, rows: Indices, grid: PixelGrid, progress: Progress) -> _Pieces:
    """Returns the pieces of the buildings in `rows` that lie on the raster."""
    advance, found = progress.counter("Sharing out the people", len(rows)), []
    for chunk in in_chunks(rows):
        outlines = shapely.transform(buildings.polygons_in_degrees(chunk), grid.pixels_at)
        bounds = np.floor(np.nan_to_num(shapely.bounds(outlines), nan=-1, posinf=-1, neginf=-1))
        low = bounds[:, :2].clip(0, grid.size_px).astype(np.intp)
        sizes = (bounds[:, 2:] + 1).clip(0, grid.size_px).astype(np.intp) - low
        counts = np.where(sizes.max(axis=1) > _MAX_BUILDING_CELLS, 0, sizes.clip(0).prod(axis=1))
        owners = np.repeat(np.arange(len(chunk)), counts)
        row, column = np.divmod(
            np.arange(len(owners)) - owners.searchsorted(owners), sizes[owners, 0]
        )
        cells, areas = low[owners] + np.c_[column, row], shapely.area(outlines)[owners]
        is_split = (bounds[:, :2] != bounds[:, 2:]).any(axis=1)
        for split in in_chunks(np.flatnonzero(is_split[owners])):
            # Moved to the origin, all the pieces can be clipped in one call.
            moved = Affines.moving(-cells[split].astype(float)).apply(outlines[owners[split]])
            areas[split] = shapely.area(shapely.clip_by_rect(moved, 0, 0, 1, 1))
        largest = np.zeros(len(chunk))
        np.maximum.at(largest, owners, areas)
        is_kept = areas > _MIN_SHARE_OF_LARGEST_PIECE * largest[owners]
        found.append((chunk[owners[is_kept]], cells[is_kept], areas[is_kept]))
        advance(len(chunk))
    return _Pieces(*map(np.concatenate, zip(*found)))


class _Cover:
    """How much of each cell some polygons cover."""

    def __init__(self, shapes: Shapes, grid: PixelGrid, near_lon: float) -> None:
        rows = np.flatnonzero(~shapes.are_points(np.arange(len(shapes))))
        degrees, parts = shapes.polygons_in_degrees(rows, near_lon), []
        for turn in (-360, 0, 360):  # a map of the world has the antimeridian at both its ends
            west = max(near_lon - _MAX_REACH_DEGREES, turn - 180 + 1e-9)
            east = min(near_lon + _MAX_REACH_DEGREES, turn + 180 - 1e-9)
            if west < east:
                parts.append(shapely.clip_by_rect(degrees, west, -90, east, 90))
        curved = shapely.segmentize(np.concatenate(parts), _MAX_SIDE_DEGREES)
        polygons = shapely.transform(curved, grid.pixels_at)
        with np.errstate(invalid="ignore"):
            is_placed = np.isfinite(shapely.length(polygons)) & ~shapely.is_empty(polygons)
        self._polygons, self._owners = polygons[is_placed], np.tile(rows, len(parts))[is_placed]
        self._tree = shapely.STRtree(self._polygons)
        corners = shapely.bounds(self._polygons).reshape(-1, 2, 2).clip(0, grid.size_px)
        self._low, self._high = np.floor(corners[:, 0]), np.ceil(corners[:, 1])
        cells = (self._high - self._low).prod(axis=1).sum()
        # All the polygons use the same finer grid, so neighbours share a cell without loss.
        self._steps = int(np.clip(math.sqrt(_MAX_FINE_CELLS / max(cells, 1)), 2, _MAX_STEPS))

    def blocks(self) -> set[tuple[int, int]]:
        """Returns the column and row of each block that a polygon reaches."""
        found: set[tuple[int, int]] = set()
        for polygon, low, high in zip(self._polygons, self._low // _BLOCK, self._high / _BLOCK):
            blocks = np.mgrid[low[0] : high[0], low[1] : high[1]].reshape(2, -1).astype(int)
            shapely.prepare(polygon)
            boxes = shapely.box(*blocks * _BLOCK, *(blocks + 1) * _BLOCK)
            found.update(zip(*blocks[:, shapely.intersects(polygon, boxes)].tolist()))
        return found

    def shares(self, low: Indices) -> tuple[list[tuple[int, tuple[slice, slice], Floats]], Floats]:
        """Returns the shares of a block's cells that each polygon covers, and that any covers.

        The first is a list of a polygon's number, a window of the block, and the shares there.
        """
        steps, parts = self._steps, []
        union = np.zeros((_BLOCK * steps,) * 2, np.uint8)
        for index in self._tree.query(shapely.box(*low, *low + _BLOCK)):
            start = (self._low[index] - low).clip(0, _BLOCK).astype(int)
            stop = (self._high[index] - low).clip(0, _BLOCK).astype(int)
            if not (stop > start).all():
                continue
            (x, y), (width, height) = low + start, (stop - start) * steps
            part = shapely.clip_by_rect(self._polygons[index], x - 1, y - 1, *low + stop + 1)
            if not part.area:
                continue
            transform = rasterio.Affine(1 / steps, 0, x, 0, 1 / steps, y)
            mask = rasterize([part], (height, width), transform=transform, dtype=np.uint8)
            union[_window(start * steps, stop * steps)] |= mask
            parts.append((self._owners[index], _window(start, stop), _means(mask, steps)))
        return parts, _means(union, steps)


def _window(start: Indices, stop: Indices) -> tuple[slice, slice]:
    return slice(start[1], stop[1]), slice(start[0], stop[0])


def _means(mask: NDArray[np.uint8], steps: int) -> Floats:
    rows = mask.reshape(-1, steps, mask.shape[1]).sum(axis=1, dtype=np.uint16)
    return np.asarray(rows.reshape(len(rows), -1, steps).sum(axis=2) / steps**2)


def _blocks(
    pieces: _Pieces, zones: _Cover, source: RasterSource, progress: Progress
) -> Iterator[tuple[Indices, Indices]]:
    """Yields the first cell of each block that must be read, and the pieces in that block."""
    column, row = (pieces.cells // _BLOCK).T
    order = np.lexsort((column, row))
    starts = np.flatnonzero(np.diff(column[order]) | np.diff(row[order])) + 1
    inside = {(column[n[0]], row[n[0]]): n for n in np.split(order, starts) if len(n)}
    blocks = sorted(zones.blocks() | inside.keys(), key=lambda each: each[::-1])
    if len(blocks) * _BLOCK**2 > MAX_CELLS:
        raise UserError(
            f"The zones cover over {MAX_CELLS:,} cells of '{source.title}'. Give only the zones "
            "near the disaster."
        )
    advance = progress.counter("Reading the population", len(blocks))
    for block in blocks:
        yield np.array(block) * _BLOCK, inside.get(block, order[:0])
        advance(1)


def _read(dataset: rasterio.DatasetReader, low: Indices, source: RasterSource) -> Floats:
    """Returns the people in a block, with NaN where the raster has no value."""
    size = np.minimum(_BLOCK, [dataset.width, dataset.height] - low)
    try:
        stored = dataset.read(1, window=Window(*low, *size), masked=True)
    except RasterioError as error:
        raise source.cut_short() from error
    values = np.full((_BLOCK, _BLOCK), np.nan)
    found = stored.astype(float).filled(np.nan) * dataset.scales[0] + dataset.offsets[0]
    # A clip or a conversion often loses the no-data value, such as -200, -99999 or 3.4e38.
    values[: size[1], : size[0]] = np.where((found >= 0) & (found < 1e9), found, np.nan)
    return values
