"""Finds where in a remote TIFF file each block of pixels lies, so that it can be fetched early.

GDAL does not tell that for masks. Nothing here decodes pixels: a mistake can only cost time.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.ranges import Range
from ...runtime.remote_file import RemoteFile

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SUBFILE_TYPE, _WIDTH, _HEIGHT = 254, 256, 257
_ROWS_PER_STRIP, _TILE_WIDTH, _TILE_HEIGHT = 278, 322, 323
_STRIP_INDEX, _TILE_INDEX = (273, 279), (324, 325)  # the tags of the offsets, and of the lengths
_OVERVIEW_OR_MASK = 1 | 4
_INTEGER_TYPES = {3: "u2", 4: "u4", 16: "u8"}
_MAX_DIRECTORIES, _MAX_TAGS, _MAX_BLOCKS = 64, 1000, 2**24
_INDEX_PAGE_BYTES = 2**12  # GDAL reads an index in whole pages


@dataclass(frozen=True)
class _Tag:
    """Where the integers of a tag lie in the file."""

    file: RemoteFile
    start: int
    count: int
    dtype: np.dtype[Any]

    @property
    def stop(self) -> int:
        return self.start + self.count * self.dtype.itemsize

    def values(self) -> NDArray[np.int64]:
        return np.frombuffer(self.file.read(self.start, self.stop), self.dtype).astype(np.int64)


class BlockGrid:
    """The blocks of one image in a TIFF file: the picture, an overview, or a mask of either."""

    def __init__(self, file: RemoteFile, tags: dict[int, _Tag]) -> None:
        def value(code: int, default: int = 0) -> int:
            return int(tags[code].values()[0]) if code in tags else default

        self.file, self.is_overview_or_mask = file, value(_SUBFILE_TYPE) & _OVERVIEW_OR_MASK > 0
        width, height = value(_WIDTH), value(_HEIGHT)
        self.size_px = np.array([width, height])
        rows = value(_TILE_HEIGHT, value(_ROWS_PER_STRIP, height))
        self.block_px = np.array([value(_TILE_WIDTH, width), rows]).clip(min=1)
        self.shape = tuple((-(-self.size_px // self.block_px)).tolist()[::-1])  # rows, columns
        self._index = [
            tags[each] for each in (_TILE_INDEX if _TILE_WIDTH in tags else _STRIP_INDEX)
        ]
        blocks, counts = self.shape[0] * self.shape[1], {each.count for each in self._index}
        if not 0 < blocks <= max(counts) <= _MAX_BLOCKS or len(counts) > 1 or max(counts) % blocks:
            raise ValueError("The index does not fit the size.")
        if any(each.stop > file.size for each in self._index):
            raise ValueError("The file is cut short.")

    @property
    def index_ranges(self) -> list[Range]:
        """The parts of the file that say where the blocks are."""
        page = _INDEX_PAGE_BYTES
        return [(max(each.start - page, 0), each.stop + 2 * page) for each in self._index]

    def blocks_in(self, boxes: NDArray[Any]) -> NDArray[np.intp]:
        """Returns the row and column of each block that boxes (box, low or high, x or y) touch."""
        first = (boxes[:, 0] // self.block_px).clip(0, self.shape[::-1])
        end = np.ceil(boxes[:, 1] / self.block_px).clip(0, self.shape[::-1])
        spans = set(map(tuple, np.c_[first, end].astype(int).tolist()))
        blocks = {
            (row, column)
            for left, top, right, bottom in spans
            for row in range(top, bottom)
            for column in range(left, right)
        }
        return np.array(sorted(blocks), np.intp).reshape(-1, 2)

    def ranges(self, blocks: NDArray[np.intp]) -> list[Range]:
        """Returns where these blocks lie in the file, for all bands."""
        starts, lengths = (each[:, blocks[:, 0], blocks[:, 1]].ravel() for each in self._places)
        return list(zip(starts.tolist(), (starts + lengths).tolist()))

    @cached_property
    def _places(self) -> list[NDArray[np.int64]]:
        return [
            each.values().clip(0, self.file.size).reshape(-1, *self.shape) for each in self._index
        ]


def block_grids(file: RemoteFile) -> list[BlockGrid]:
    """Returns the first image of a TIFF file, its overviews and its masks, as far as they parse."""
    head, grids = file.read(0, 16), list[BlockGrid]()
    if not head.startswith(TIFF_STARTS):
        return grids
    order, is_big = "<" if head.startswith(b"II") else ">", b"+" in head[:4]
    counter, pointer = (struct.Struct(order + each) for each in ("QQ" if is_big else "HI"))
    entry = struct.Struct(order + ("HHQQ" if is_big else "HHII"))
    try:
        (position,) = pointer.unpack_from(head, pointer.size)
        while position and len(grids) < _MAX_DIRECTORIES:
            (count,) = counter.unpack(file.read(position, position := position + counter.size))
            content = file.read(
                position, position + min(count, _MAX_TAGS) * entry.size + pointer.size
            )
            tags = {}
            for code, kind, length, offset in entry.iter_unpack(content[: -pointer.size]):
                position += entry.size
                if kind in _INTEGER_TYPES and 0 < length <= _MAX_BLOCKS:
                    dtype = np.dtype(order + _INTEGER_TYPES[kind])
                    is_inline = length * dtype.itemsize <= pointer.size
                    tags[code] = _Tag(
                        file, position - pointer.size if is_inline else offset, length, dtype
                    )
            grids.append(BlockGrid(file, tags))
            (position,) = pointer.unpack(content[-pointer.size :])
    except (struct.error, KeyError, IndexError, ValueError):
        pass  # GDAL will say what is wrong with the file
    return grids[:1] + [each for each in grids[1:] if each.is_overview_or_mask]
