"""Finds the parts of a GeoParquet file on the web that hold some columns for an area."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import shapely
from pyarrow import parquet
from shapely.geometry.base import BaseGeometry

from ..runtime.progress import Progress
from ..runtime.ranges import Range
from ..runtime.remote_file import RemoteFile

_WORLD = {"bbox.xmin": -180.0, "bbox.ymin": -90.0, "bbox.xmax": 180.0, "bbox.ymax": 90.0}


class RowGroups:
    """The row groups of one file whose `bbox` column meets an area. Only the footer is read yet.

    A nested column is named by its first and its last part, as in names.primary.
    """

    def __init__(
        self, url: str, area: BaseGeometry, columns: Sequence[str], progress: Progress
    ) -> None:
        self.file = RemoteFile(url, progress)
        self._parquet = parquet.ParquetFile(self.file.reader(), pre_buffer=False)
        metadata = self._parquet.metadata
        paths = [each.path for each in metadata.schema]
        self._columns = [each for each in paths if _short_name(each) in columns]
        self._numbers: list[int] = []
        self.ranges: list[Range] = []  # the bytes that `tables` reads
        self.min_rows = 0  # those of the groups that lie wholly in the area
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            chunks = {path: group.column(position) for position, path in enumerate(paths)}
            if group.num_rows and area.intersects(bounds := _bounds(chunks)):
                self._numbers.append(number)
                self.ranges += [_byte_range(chunks[each]) for each in self._columns]
                self.min_rows += group.num_rows if area.covers(bounds) else 0

    def __len__(self) -> int:
        return len(self._numbers)

    def tables(self) -> Iterator[Any]:
        """Yields an Arrow table for each row group."""
        for number in self._numbers:
            yield self._parquet.read_row_group(number, self._columns, use_threads=False)


def _short_name(path: str) -> str:
    """Writers differ in what they call the levels of a list."""
    first, *rest = path.split(".")
    return ".".join([first, *rest[-1:]])


def _bounds(chunks: dict[str, Any]) -> shapely.Polygon:
    edges = dict(_WORLD)
    for path in edges.keys() & chunks.keys():
        if (statistics := chunks[path].statistics) and statistics.has_min_max:
            edges[path] = statistics.min if path.endswith("min") else statistics.max
    west, south, east, north = edges.values()
    return shapely.box(west, south, east, north)


def _byte_range(chunk: Any) -> Range:
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    return start, start + chunk.total_compressed_size
