"""Measures how well the edges of two images, or an image and outlines, fit at each shift.

Edges are matched by their direction, which survives a change of sensor, season and light. They
are held as complex numbers at twice their angles, and compared through their spectra.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import shapely
import torch
from torch import Tensor
from torch.nn import functional

from ..geometry.affines import Affines
from ..geometry.grids import TILE_M
from ..io.rasters.imagery import Imagery
from ..types import Floats, Geometries
from .resampling import RasterBlock, reduction

REACH_M = 100.0
_SIZE_PX = 256
_PIXEL_M = TILE_M / _SIZE_PX
_REACH_PX = round(REACH_M / _PIXEL_M) + 4
# From the unit square to metres east and north of the middle.
_WINDOW = Affines.of((TILE_M, 0, -TILE_M / 2, 0, -TILE_M, TILE_M / 2, 0, 0, 1))
_PEAK_PX = 4
_STEP_M = 0.25  # shifts are rounded, so that faint noise in an image does not change its crops
_FAINT_EDGE = 6.0
# Broader patterns, such as the rows of a suburb, fit at many shifts.
_BROADEST_M = 40.0


@dataclass(frozen=True)
class Peak:
    """The shift that fits best."""

    shift_m: Floats  # east and north
    height: float  # in standard deviations above chance
    lead: float  # the ratio of that height to the next peak's


@dataclass(frozen=True)
class Fit:
    """How well the second of two things fits the first at each shift, in standard deviations."""

    scores: Floats  # (south, east), with no shift in the middle

    @staticmethod
    def of(first: Tensor | None, second: Tensor | None) -> Fit | None:
        """Compares two spectra, if there are both."""
        if first is None or second is None:
            return None
        scores = torch.fft.ifft2(second * first.conj() * _filter()).real.numpy()
        near = scores[: 2 * _REACH_PX + 1, : 2 * _REACH_PX + 1]
        return Fit(near / (scores[::3].std() + 1e-9))

    @staticmethod
    def pooled(fits: Sequence[Fit]) -> Fit:
        """Adds up the evidence of several places, whose offsets are near each other's."""
        total = torch.from_numpy(np.sum([each.scores for each in fits], axis=0))
        scores = (total + 2 * functional.avg_pool2d(total[None], 3, 1, 1)[0]).numpy()
        return Fit(scores / (scores.std() + 1e-9))

    def peak(self, around_m: Floats | None = None, reach_m: float = 0) -> Peak:
        """Returns the best shift of all, or the best within reach of another."""
        low, high = np.zeros(2, int), np.full(2, len(self.scores))
        if around_m is not None:
            middle = _REACH_PX + np.array([-around_m[1], around_m[0]]) / _PIXEL_M
            low = (middle - reach_m / _PIXEL_M).astype(int).clip(0, high - 1)
            high = (middle + reach_m / _PIXEL_M + 1).astype(int).clip(low + 1, high)
        scores = self.scores[low[0] : high[0], low[1] : high[1]].copy()
        row, column = divmod(int(scores.argmax()), scores.shape[1])
        height = float(scores[row, column])
        top, left = max(row - _PEAK_PX, 0), max(column - _PEAK_PX, 0)
        scores[top : row + _PEAK_PX + 1, left : column + _PEAK_PX + 1] = 0
        row, column = low + np.array([row, column])
        east, south = _summit(self.scores[row], column), _summit(self.scores[:, column], row)
        shift_m = np.array([east - _REACH_PX, _REACH_PX - south]) * _PIXEL_M
        return Peak(
            np.round(shift_m / _STEP_M) * _STEP_M, height, height / (float(scores.max()) + 1e-9)
        )


def _summit(scores: Floats, at: int) -> float:
    """Returns where a parabola through a peak and its two neighbours is highest."""
    before, top, after = scores.take([at - 1, at, at + 1], mode="clip").tolist()
    return float(
        at + np.clip((after - before) / max(4 * top - 2 * (before + after), 1e-9), -0.5, 0.5)
    )


def image_edges(imagery: Imagery, centre: Floats) -> Tensor | None:
    """Returns the spectrum of the edges around a place, or None if the image has nothing there."""
    window = imagery.frames(centre[None]) @ _WINDOW
    step = int(reduction(window.side_lengths.min(axis=1) / _SIZE_PX)[0])
    if not ((window.corners.max(-1) > 0) & (window.corners.min(-1) < imagery.size_px)).all():
        return None
    grey = RasterBlock.read_green(imagery, window.corners, step).sample(window, _SIZE_PX)[0, 0]
    if not grey.any():
        return None
    levels = grey.float()
    across, down = levels[1:-1, 2:] - levels[1:-1, :-2], levels[2:, 1:-1] - levels[:-2, 1:-1]
    weights = (across * across + down * down + (2 * _FAINT_EDGE) ** 2).reciprocal_()
    if not grey.all():  # the border of what is seen is no edge on the ground
        seen = np.pad(grey.numpy() > 0, 1, "edge")
        for _ in range(2):
            seen = np.logical_and.reduce([seen[n : len(seen) - 4 + n] for n in range(5)]).T
        weights *= torch.from_numpy(seen)
    edges = torch.zeros(_SIZE_PX, _SIZE_PX, dtype=torch.complex64)
    edges.real[1:-1, 1:-1] = (across + down) * (across - down) * weights
    edges.imag[1:-1, 1:-1] = 2 * across * down * weights
    return torch.fft.fft2(edges)  # type: ignore[no-any-return]


def outline_edges(polygons: Geometries, frame: Affines) -> Tensor:
    """Returns the spectrum of outlines. `frame` maps metres from the place to their CRS."""
    rings = shapely.get_rings(shapely.get_parts((frame @ _WINDOW).inverse().apply(polygons)))
    xy, ring = shapely.get_coordinates(shapely.segmentize(rings, 1 / _SIZE_PX), return_index=True)
    points = (xy[:, 0] + 1j * xy[:, 1]) * _SIZE_PX
    along, middles = np.diff(points), (points[1:] + points[:-1]) / 2
    column, row = np.floor([middles.real, middles.imag]).astype(int)
    kept = (np.diff(ring) == 0) & (np.minimum(column, row) >= 0)
    kept &= np.maximum(column, row) < _SIZE_PX
    edges = np.zeros((_SIZE_PX, _SIZE_PX), np.complex64)
    # Brightness changes across a wall, a quarter turn from its line: half a turn when doubled.
    turned = -(along**2 / (np.abs(along) + 1e-9))[kept].astype(np.complex64)
    np.add.at(edges.ravel(), row[kept] * _SIZE_PX + column[kept], turned)
    return torch.fft.fft2(torch.from_numpy(edges))  # type: ignore[no-any-return]


@cache
def _filter() -> Tensor:
    """Damps the broad patterns in a spectrum, and moves the shift of zero to _REACH_PX."""
    cycles = torch.fft.fftfreq(_SIZE_PX)
    squared = cycles[:, None] ** 2 + cycles**2
    turn = torch.exp(-2j * torch.pi * _REACH_PX * (cycles[:, None] + cycles))
    return turn * squared / (squared + (_PIXEL_M / _BROADEST_M) ** 2)  # type: ignore[no-any-return]
