"""Reads some columns of some row groups of a GeoParquet file on the web, and no other bytes."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import shapely
from pyarrow import parquet

from ..runtime.progress import Progress
from ..runtime.web import fetch_range

_TRAILER_BYTES = 8  # the footer's length, and the format's name
_MAX_FOOTER_BYTES = 64 * 10**6
_MAX_GAP_BYTES = 8_000  # so few bytes cost less than one more request
_WORLD = {"bbox.xmin": -180, "bbox.ymin": -90, "bbox.xmax": 180, "bbox.ymax": 90}


@dataclass(frozen=True)
class RowGroup:
    """The wanted columns of one row group, which are not downloaded yet."""

    url: str
    version: str
    metadata: Any  # of the whole file
    number: int
    columns: tuple[str, ...]
    ranges: tuple[tuple[int, int], ...]
    bounds: shapely.Polygon

    @property
    def rows(self) -> int:
        return int(self.metadata.row_group(self.number).num_rows)

    @property
    def size(self) -> int:
        """The number of bytes to download."""
        return sum(end - start for start, end in self.ranges)

    def read(self, progress: Progress) -> Any:
        """Downloads it as an Arrow table."""
        parts = {
            start: fetch_range(self.url, start, end, progress, version=self.version).content
            for start, end in self.ranges
        }
        file = parquet.ParquetFile(_SparseFile(parts), metadata=self.metadata, pre_buffer=False)
        return file.read_row_group(self.number, self.columns, use_threads=False)


def row_groups(
    url: str, area: shapely.Geometry, columns: Sequence[str], progress: Progress
) -> list[RowGroup]:
    """Reads a file's footer, and returns the row groups whose `bbox` column meets the area.

    A nested column is named by its first and last part, as in names.primary.
    """
    head = fetch_range(url, 0, 1, progress)

    def tail(length: int) -> bytes:
        start = max(head.size - length, 0)
        return fetch_range(url, start, head.size, progress, version=head.version).content

    length = int.from_bytes(tail(_TRAILER_BYTES)[:4], "little")
    if length > min(_MAX_FOOTER_BYTES, head.size):
        raise pa.ArrowInvalid("The file does not end as a Parquet file does.")
    metadata = parquet.read_metadata(pa.BufferReader(tail(length + _TRAILER_BYTES)))
    paths = [each.path for each in metadata.schema]
    wanted = tuple(each for each in paths if _short_name(each) in columns)
    found = []
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        chunks = {path: group.column(position) for position, path in enumerate(paths)}
        if group.num_rows and area.intersects(bounds := _bounds(chunks)):
            ranges = _byte_ranges([chunks[each] for each in wanted])
            found.append(RowGroup(url, head.version, metadata, number, wanted, ranges, bounds))
    return found


def _short_name(path: str) -> str:
    """Writers differ in what they call the levels of a list."""
    first, *rest = path.split(".")
    return ".".join([first, *rest[-1:]])


def _bounds(chunks: dict[str, Any]) -> shapely.Polygon:
    edges = dict(_WORLD)
    for path in edges.keys() & chunks.keys():
        if (statistics := chunks[path].statistics) and statistics.has_min_max:
            edges[path] = statistics.min if path.endswith("min") else statistics.max
    return shapely.box(*edges.values())


def _byte_ranges(chunks: list[Any]) -> tuple[tuple[int, int], ...]:
    spans = [
        (each.dictionary_page_offset or each.data_page_offset, each.total_compressed_size)
        for each in chunks
    ]
    ranges: list[tuple[int, int]] = []
    for start, length in sorted(spans):
        is_near = ranges and start - ranges[-1][1] <= _MAX_GAP_BYTES
        ranges.append((ranges.pop()[0] if is_near else start, start + length))
    return tuple(ranges)


class _SparseFile(io.RawIOBase):
    """A file of which only some parts are there, by the position at which they start."""

    def __init__(self, parts: dict[int, bytes]) -> None:
        self._parts, self._position = parts, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        end = max((start + len(part) for start, part in self._parts.items()), default=0)
        self._position = offset + (0, self._position, end)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = max(each for each in self._parts if each <= self._position)
        content = self._parts[start][self._position - start :][:size]
        self._position += len(content)
        return content
