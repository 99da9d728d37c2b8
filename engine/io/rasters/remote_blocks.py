"""Tells which blocks of a remote TIFF a read needs, and reads around those that cannot be had."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.remote_file import Download
from ...runtime.web_errors import WebError
from ...types import Mask
from .tiff_blocks import BlockGrid

# Reads the bands from a low up to a high corner at a size, and tells where they have data.
Read = Callable[[NDArray[Any], NDArray[Any], NDArray[Any]], tuple[NDArray[Any], Mask | None]]

_OVERVIEW_SLACK = 0.1  # GDAL adds this to the factor up to which it takes an overview
KERNEL_PX = 3  # resampling reads up to this far around a window
FILE_BLOCK_PX = 256  # the blocks of nearly all COGs are this wide, or twice as wide
_THUMBNAIL_PX, _MAX_THUMBNAIL_PX = 512, 1024


class RemoteBlocks:
    """The levels of a remote TIFF: the picture and its overviews, each with its mask."""

    def __init__(self, grids: list[BlockGrid]) -> None:
        sizes = sorted({tuple(each.size_px) for each in grids}, reverse=True)
        self._levels = [[each for each in grids if tuple(each.size_px) == size] for size in sizes]
        self._sizes = np.array(sizes)
        self._scales = self._sizes[0] / self._sizes  # (level, across or down)

    @property
    def thumbnail_px(self) -> NDArray[np.int_] | None:
        """The size of an overview that shows the whole raster in about one block, if it has one."""
        small = [each for each in self._sizes if each.max() <= _THUMBNAIL_PX]
        size = small[0] if small else self._sizes[-1]
        return size if size.max() <= _MAX_THUMBNAIL_PX and len(self._sizes) > 1 else None

    def download(self, boxes: NDArray[Any], steps: NDArray[Any]) -> Download:
        """Returns the download for boxes (box, low or high, x or y), reduced `steps` times."""
        numbers, needed = self._level_of(steps), Download()
        margin = KERNEL_PX * np.array([[-1], [1]])
        for number in np.unique(numbers).tolist():
            self._download_index(number)
            needed += self._blocks_in(
                number, boxes[numbers == number] / self._scales[number] + margin
            )
        return needed

    def read_in_part(
        self,
        read: Read,
        low: NDArray[Any],
        high: NDArray[Any],
        values: NDArray[Any],
        limit: Download | None,
    ) -> Mask:
        """Fills `values` from the blocks on disk, or those in `limit`. Returns where it has data.

        Where the level of their size lacks a block, a finer level stands in. Without a limit, a
        coarser one may too.
        """
        size = np.array(values.shape[:0:-1])
        centres = [low[n] + (np.arange(size[n]) + 0.5) * (high - low)[n] / size[n] for n in (0, 1)]
        is_filled, seen = np.zeros((2, *values.shape[1:]), bool)
        wanted = int(self._level_of(((high - low) / size).min()))
        coarser = range(wanted + 1, len(self._levels)) if limit is None else ()
        for number in (*range(wanted, -1, -1), *coarser):
            scale = self._scales[number]
            x, y = ((centres[n] / scale[n]).astype(int) for n in (0, 1))
            for corner, far in self._downloaded(number, np.stack([low, high]) / scale, limit):
                columns, rows = (
                    slice(*at.searchsorted(n)) for at, n in zip((x, y), zip(corner, far))
                )
                if not (is_open := ~is_filled[rows, columns]).any():
                    continue
                across, down = x[columns], y[rows]
                first, end = np.array([[across[0], down[0]], [across[-1] + 1, down[-1] + 1]])
                with suppress(WebError):  # GDAL may want a neighbouring block too
                    found, has_data = read(first * scale, end * scale, end - first)
                    picked = np.ix_(down - first[1], across - first[0])
                    np.copyto(values[:, rows, columns], found[:, *picked], where=is_open)
                    seen[rows, columns] |= (
                        is_open if has_data is None else is_open & has_data[picked]
                    )
                    is_filled[rows, columns] = True
        return np.asarray(seen)

    def _downloaded(
        self, number: int, box: NDArray[Any], limit: Download | None
    ) -> Iterator[NDArray[Any]]:
        """Yields the low and high corner of each block on disk that a box of a level touches."""
        grids, size = self._levels[number], self._sizes[number]
        if any(each.file.missing(each.index_ranges) for each in grids):
            return
        for block in grids[0].blocks_in(box[None]):
            corners = np.minimum((block[::-1] + np.array([[0], [1]])) * grids[0].block_px, size)
            needed = self._blocks_in(number, corners[None])
            if (limit is None or limit.covers(needed)) and not needed.missing_bytes:
                yield corners

    def _blocks_in(self, number: int, boxes: NDArray[Any]) -> Download:
        grids = self._levels[number]
        return sum((Download({n.file: n.ranges(n.blocks_in(boxes))}) for n in grids), Download())

    def _level_of(self, steps: NDArray[Any]) -> NDArray[np.intp]:
        numbers = np.searchsorted(self._scales.min(axis=1), steps + _OVERVIEW_SLACK) - 1
        return np.asarray(numbers.clip(min=0))

    def _download_index(self, number: int) -> None:
        indexes = [Download({each.file: each.index_ranges}) for each in self._levels[number]]
        sum(indexes, Download()).fetch()
