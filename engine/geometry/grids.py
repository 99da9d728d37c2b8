"""Square grids on the ground that are the same for every job, to group neighbouring buildings."""

from __future__ import annotations

import heapq

import numpy as np

from ..types import Floats, Indices

BLOCK_M = 200  # the buildings of a spatial block stay together in a split
TILE_M = 320  # offsets are measured tile by tile
_METRES_PER_DEGREE = 111_200
_COLUMNS = 2**20


def _squares(lon_lat: Floats, side_m: float) -> Floats:
    degrees = side_m / _METRES_PER_DEGREE
    rows = lon_lat[:, 1] // degrees
    return np.stack([rows, lon_lat[:, 0] * np.cos(np.radians(rows * degrees)) // degrees], axis=1)


def spatial_blocks(lon_lat: Floats) -> list[str]:
    """Returns the name of the spatial block that holds each point."""
    return [f"{row:.0f}/{column:.0f}" for row, column in _squares(lon_lat, BLOCK_M)]


class TileIndex:
    """The tiles that hold any of some points. They are numbered from 0."""

    def __init__(self, lon_lat: Floats) -> None:
        usable = np.flatnonzero(np.isfinite(lon_lat).all(axis=1))
        squares = _squares(lon_lat[usable], TILE_M)
        _, firsts, tiles, self.counts = np.unique(
            squares @ (_COLUMNS, 1), return_index=True, return_inverse=True, return_counts=True
        )
        self.of_point = np.full(len(lon_lat), -1)  # -1 for a point that is not finite
        self.of_point[usable] = tiles
        self._members, self._ends = usable[tiles.argsort(kind="stable")], self.counts.cumsum()
        (rows, columns), degrees = squares[firsts].T, TILE_M / _METRES_PER_DEGREE
        across = (columns + 0.5) / np.cos(np.radians(rows * degrees))
        self.centres: Floats = np.c_[across, rows + 0.5] * degrees

    def members(self, tile: int) -> Indices:
        """Returns the points in a tile."""
        return self._members[self._ends[tile] - self.counts[tile] : self._ends[tile]]


def compact_groups(xy: Floats, weights: Indices, count: int) -> list[Indices]:
    """Divides points into at most so many groups. A heavy and wide group is halved first."""

    def entry(rows: Indices) -> tuple[float, int, Indices]:
        return -float(weights[rows].sum() * np.ptp(xy[rows], axis=0).max() ** 2), rows[0], rows

    groups = [entry(np.arange(len(xy)))] if len(xy) else []
    while 0 < len(groups) < count and groups[0][0]:
        rows = heapq.heappop(groups)[2]
        along = xy[rows, np.ptp(xy[rows], axis=0).argmax()]
        is_low = along < (along.min() + along.max()) / 2
        for half in (rows[is_low], rows[~is_low]):
            heapq.heappush(groups, entry(half))
    return [rows for *_, rows in groups]
