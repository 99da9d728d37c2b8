"""Compares the footprints with the buildings that an image shows, on a sample of its cells."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import shapely
import torch
from rasterio import features
from shapely.geometry.base import BaseGeometry
from torch.nn import functional

from ...models.buildings.network import CORE, FOOTPRINT
from ...spec.checks import Check, QualityFlag
from ..crops.edge_matching import REACH_M
from ..crops.extraction import CropExtractor
from ..crops.resampling import reduction
from ..crops.roofs import MIN_ROOF, PIXEL_M, roof_maps
from ..crops.visibility import hidden_ground
from ..geometry.affines import Affines
from ..geometry.areas import Area
from ..inference.imagery_checks import ImageryProblem
from ..inference.sliding_window import filled
from ..io.rasters.tiles import spread_shares
from ..runtime.progress import Progress
from ..runtime.threads import ordered_map, shared_cores
from ..types import Floats, Geometries, Indices

_CELL_PX = 320
_MAPPED_CELLS = 24
# Of the cells without a footprint, a few are looked at, and more if those hold buildings.
_FIRST_UNMAPPED_CELLS, _UNMAPPED_CELLS, _MAX_TRIES, _PROBE_PX = 8, 20, 400, 4
_MIN_UNMAPPED_BUILDINGS = 3  # fewer may be mistakes, and each would stand for hundreds
# A core this sure and this large is plainly a building.
_PLAIN_CORE, _MIN_CORE_M2 = 0.7, 20.0
NEAR_M = 3.0  # a footprint this near to a roof is that roof's
_MAX_JOINED_COVER = 0.6  # a roof with less on footprints is several buildings, and some lack one
_MIN_BUILDINGS = 12  # among fewer, neither a share nor a misfit means much
# The network's mistakes alone give a smaller share. Debris makes more of them.
_MIN_MISSING_SHARE, _MIN_MISSING_SHARE_ON_POST = 0.1, 0.2
_MIN_MISSING = 5
_MAX_ELONGATION = 50  # the squared perimeter over the area; a longer core may be a road
_PLAIN_ROOF, _MAX_FAINT = 0.7, 1 / 3
_MIN_AGREEMENT, _MAX_MATCHED, _MIN_STANDING = 0.2, 0.25, 0.3


@dataclass(frozen=True)
class Coverage:
    """How the footprints relate to the buildings that can be seen."""

    missing_share: float | None  # of the visible buildings; None if it is small, or not known
    problems: tuple[ImageryProblem, ...] = ()
    # Whether the network sees this image's roofs so well that seeing none means there is none.
    shows_empty_footprints: bool = True


@dataclass(frozen=True)
class _Cell:
    """The counts of one cell."""

    footprints: float  # on ground that can be seen
    mapped: float  # visible buildings with a footprint
    missing: float  # those without one
    # How many more pixels of roof lie on footprints than by chance, and how many more could.
    overlap_px: float
    possible_px: float
    roof_peaks: Floats  # the highest probability of a roof in each footprint


def measure_coverage(extractor: CropExtractor, area: Area | None, progress: Progress) -> Coverage:
    """Looks at the pre-event image, or at the post-event one where that is all there is."""
    cells = _Cells(extractor, area, progress)
    drawn, weights = cells.with_footprints()
    mapped = cells.counted(drawn)
    tried, tries, total = cells.without_footprints(_FIRST_UNMAPPED_CELLS)
    unmapped = cells.counted(tried)
    if sum(each.missing for each in unmapped):
        more, tries, total = cells.without_footprints(_UNMAPPED_CELLS)
        unmapped += cells.counted(more[len(tried) :])
    elsewhere = sum(each.missing for each in unmapped)
    if _is_misfit(mapped, elsewhere if extractor.pre else 0):
        members = np.array([cells.members(each)[0] for each in drawn])
        if extractor.registration.are_matched(members).mean() < _MAX_MATCHED:
            return Coverage(None, (_misfit(extractor),), shows_empty_footprints=False)
    counts = np.array([(each.mapped, each.missing) for each in mapped]).reshape(-1, 2)
    peaks = np.concatenate([np.empty(0), *(each.roof_peaks for each in mapped)])
    faint = ((peaks >= MIN_ROOF) & (peaks < _PLAIN_ROOF)).sum()
    is_clear = bool(faint <= max(_MAX_FAINT * (peaks >= MIN_ROOF).sum(), _MIN_MISSING))
    if counts.sum() + elsewhere < _MIN_BUILDINGS or counts[:, 1].sum() + elsewhere < _MIN_MISSING:
        return Coverage(None, (), is_clear)
    found, missing = weights @ counts
    if elsewhere >= _MIN_UNMAPPED_BUILDINGS:
        missing += elsewhere * total / tries
    share = float(missing / (found + missing))
    least = _MIN_MISSING_SHARE if extractor.pre else _MIN_MISSING_SHARE_ON_POST
    return Coverage(share if share >= least else None, (), is_clear)


def _is_misfit(cells: Sequence[_Cell], elsewhere: float) -> bool:
    """Returns whether there are many footprints and many roofs, and they meet only by chance."""
    footprints = sum(each.footprints for each in cells)
    visible = sum(each.mapped + each.missing for each in cells) + elsewhere
    return (
        footprints >= _MIN_BUILDINGS
        and visible >= max(_MIN_BUILDINGS, _MIN_STANDING * footprints)
        and sum(n.overlap_px for n in cells) <= _MIN_AGREEMENT * sum(n.possible_px for n in cells)
    )


def _misfit(extractor: CropExtractor) -> ImageryProblem:
    return ImageryProblem(
        QualityFlag.MISFIT,
        f"The footprints in '{extractor.footprints.title}' do not fit the buildings that "
        f"'{(extractor.pre or extractor.post).title}' shows, at any offset up to {REACH_M:.0f} m.",
        "Check that both are of the same place, and check their CRS. With a pre-event image, you "
        "can leave FOOTPRINTS empty, so that the buildings are detected.",
        Check.FOOTPRINTS,
    )


class _Cells:
    """A grid on the image. A cell is the complex number column + row * 1j."""

    def __init__(self, extractor: CropExtractor, area: Area | None, progress: Progress) -> None:
        self._extractor, self._progress = extractor, progress
        self._imagery = imagery = extractor.pre or extractor.post
        self._side_px = _CELL_PX * PIXEL_M / imagery.pixel_sides_m
        self._usable = np.flatnonzero(extractor.footprints.is_usable)
        with np.errstate(invalid="ignore"):
            self._at = imagery.pixels_at(extractor.footprints.lon_lat[self._usable]) / self._side_px
        self._area = area
        is_on = ((self._at >= 0) & (self._at < imagery.size_px / self._side_px)).all(axis=1)
        self._occupied, self._counts = np.unique(
            np.floor(self._at[is_on]) @ (1, 1j), return_counts=True
        )

    def members(self, cell: complex, margin_m: float = 0) -> Indices:
        """Returns the footprints in a cell or this near to it, the nearest to its middle first."""
        apart = np.maximum(*np.abs(self._at - (cell.real + 0.5, cell.imag + 0.5)).T)
        near = np.flatnonzero(apart <= 0.5 + margin_m / PIXEL_M / _CELL_PX)
        return np.asarray(self._usable[near[apart[near].argsort()]])

    def with_footprints(self) -> tuple[list[complex], Floats]:
        """Draws cells evenly, the fuller the likelier. Returns how many each stands for, too."""
        if len(self._occupied) <= _MAPPED_CELLS:
            return list(self._occupied), np.ones(len(self._occupied))
        sizes = self._counts + self._counts.mean() / 2
        step = sizes.sum() / _MAPPED_CELLS
        marks = (np.arange(_MAPPED_CELLS) + 0.5) * step
        drawn, times = np.unique(sizes.cumsum().searchsorted(marks), return_counts=True)
        return list(self._occupied[drawn]), times * step / sizes[drawn]

    def without_footprints(self, count: int) -> tuple[list[complex], int, float]:
        """Returns cells that have data, how many were tried for them, and how many there are."""
        if not len(self._occupied) or (self._imagery.is_remote and not self._area):
            return [], 1, 0  # nothing is downloaded of ground that the user did not ask for
        inside = shapely.transform(self._imagery.part_in(self._area), lambda xy: xy / self._side_px)
        candidates, total = self._unoccupied(inside)
        found: list[complex] = []
        for tries, cell in enumerate(candidates[:_MAX_TRIES], start=1):
            middle = np.array([cell.real + 0.5, cell.imag + 0.5]) * self._side_px
            low = np.minimum(middle, self._imagery.size_px - _PROBE_PX).astype(int).clip(0)
            found += [cell] if self._imagery.read(low, low + _PROBE_PX, 1).any() else []
            if len(found) == count:
                return found, tries, total
        return found, max(len(candidates[:_MAX_TRIES]), 1), total

    def _unoccupied(self, inside: BaseGeometry) -> tuple[list[complex], float]:
        """Returns empty cells, of which any first few are spread evenly, and the number of all."""
        bounds = np.reshape(inside.bounds, (2, 2))
        low, size = np.floor(bounds[0]), np.ceil(bounds[1]) - np.floor(bounds[0])
        xy = low + np.floor(spread_shares(10 * _MAX_TRIES) * size)
        cells = np.array(list(dict.fromkeys(xy @ (1, 1j))))
        is_kept = shapely.intersects_xy(inside, cells.real + 0.5, cells.imag + 0.5)
        is_kept &= ~np.isin(cells, self._occupied)
        return list(cells[is_kept]), float(is_kept.mean() * size.prod())

    def counted(self, cells: Sequence[complex]) -> list[_Cell]:
        with shared_cores(), closing(ordered_map(self._count, cells)) as counts:
            return list(counts)

    def _count(self, cell: complex) -> _Cell:
        self._progress.check()
        imagery, corner = self._imagery, np.array([cell.real, cell.imag]) * self._side_px
        scale = _CELL_PX / self._side_px
        end = np.minimum(corner + self._side_px, imagery.size_px)
        width, height = size = np.maximum(np.round((end - corner) * scale).astype(int), 1)
        picture = torch.zeros((1, 3, _CELL_PX, _CELL_PX), dtype=torch.uint8)
        picture[0, :, :height, :width] = self._pixels(corner, end, size)
        picture *= ~hidden_ground(picture, PIXEL_M)
        if not (is_seen := picture[0].amax(dim=0).numpy() > 0).any():
            return _Cell(0, 0, 0, 0, 0, np.empty(0))
        maps = roof_maps(filled(picture))[0].numpy() * is_seen
        outlines = shapely.transform(self._outlines(cell), lambda xy: (xy - corner) * scale)
        numbers = np.zeros(is_seen.shape, np.int32)
        if len(outlines := outlines[shapely.area(outlines) > 0]):
            features.rasterize(zip(outlines, range(1, len(outlines) + 1)), out=numbers)
        drawn, peaks = numbers > 0, np.zeros(len(outlines))
        np.maximum.at(peaks, numbers[drawn] - 1, maps[FOOTPRINT][drawn].astype(float))
        on_footprint, on_roof = drawn[is_seen], maps[FOOTPRINT][is_seen] > 0.5
        by_chance = on_footprint.sum() * on_roof.mean()
        x, y = np.floor(shapely.get_coordinates(shapely.centroid(outlines))).astype(int).T
        is_here = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < _CELL_PX)
        mapped, missing = np.sum([(0, 0), *_buildings(maps[CORE], outlines)], axis=0)
        return _Cell(
            is_seen[y[is_here], x[is_here]].sum(),
            mapped,
            missing,
            (on_footprint & on_roof).sum() - by_chance,
            min(on_footprint.sum(), on_roof.sum()) - by_chance,
            peaks[is_here],
        )

    def _pixels(self, corner: Floats, end: Floats, size: Indices) -> torch.Tensor:
        """Of a remote image, it takes the overview that the crops need, which may be coarser."""
        coarse = np.maximum((end - corner) // reduction((end - corner) / size).min(), 1).astype(int)
        if not (self._imagery.remote_tiles and (coarse < size).all()):
            return torch.from_numpy(self._imagery.resampled(corner, end, size))
        pixels = torch.from_numpy(self._imagery.resampled(corner, end, coarse))[None].float()
        return (
            functional.interpolate(pixels, size[::-1].tolist(), mode="bilinear")[0].round().byte()
        )

    def _outlines(self, cell: complex) -> Geometries:
        """Returns the footprints that may lie in a cell, moved to fit, in the image's pixels."""
        extractor, rows = self._extractor, self.members(cell, 1.5 * REACH_M)
        if not len(rows):
            return np.empty(0, object)
        shifts = extractor.registration.shifts(rows[:1])[0]
        frames = self._imagery.frames(extractor.footprints.lon_lat[rows]) @ Affines.moving(shifts)
        return frames.apply(extractor.footprints.outlines_m(rows))


def _buildings(cores: Floats, outlines: Geometries) -> Iterator[tuple[float, float]]:
    """Yields for each plain roof how many of its buildings have a footprint, and how many not."""
    is_core, tree = cores > _PLAIN_CORE, shapely.STRtree(outlines)
    for shape, _ in features.shapes(is_core.view(np.uint8), is_core):
        if (core := shapely.geometry.shape(shape)).area * PIXEL_M**2 < _MIN_CORE_M2:
            continue
        near = outlines[tree.query(core, "dwithin", NEAR_M / PIXEL_M)]
        count = max(int(shapely.intersects(near, core).sum()), 1)
        covered = shapely.union_all(shapely.buffer(near, NEAR_M / PIXEL_M, quad_segs=1))
        cover = (core & covered).area / core.area if len(near) else 0
        if cover > _MAX_JOINED_COVER:
            yield count, 0
        elif shapely.intersects(near, core).any():
            yield count, min(count * (1 / cover - 1), count)
        elif core.length**2 <= _MAX_ELONGATION * core.area:
            yield 0, 1
