"""Reads one raster on a web server, and downloads as little of it as possible."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.windows import Window

from ....spec.dates import date_in
from ...runtime.remote_file import Download
from ...runtime.web_errors import WebError
from ...types import Mask
from .handles import DatasetPool, Handle
from .radiometry import seen_pixels
from .remote import RemoteRaster, remote_access
from .remote_blocks import FILE_BLOCK_PX, KERNEL_PX, RemoteBlocks
from .source import RasterSource, cached_address
from .tiles import PROBE_PX, Pixels, Tile

_limit: ContextVar[Download | None] = ContextVar("limit", default=None)


@contextmanager
def limited_to(download: Download) -> Iterator[None]:
    """Lets this thread see only those blocks of remote images. The rest is black to it."""
    token = _limit.set(download)
    try:
        yield
    finally:
        _limit.reset(token)


class RemoteTile(Tile):
    """A raster that is read through the cache of downloads. Threads may share it."""

    def __init__(self, name: str, path: str, source: RasterSource, pool: DatasetPool) -> None:
        address = str(cached_address(name))
        self.raster = RemoteRaster(address, is_impatient=source.may_have_gaps)
        self.has_gaps = False  # whether a read had to do without what its server did not give
        self._blocks: RemoteBlocks | None = None
        super().__init__(name, path, source, pool)
        self.date = date_in(name.partition("#")[2]) or self.date  # a catalog's follows the address

    @property
    def header(self) -> str:
        return super().header + self.raster.version

    def download(self, boxes: NDArray[Any], steps: NDArray[Any]) -> Download:
        """Returns the download for boxes (box, low or high, x or y), reduced `steps` times."""
        return self._blocks.download(boxes, steps) if self._blocks else Download()

    def probe_download(self, low: Pixels, step: int) -> Download:
        """Returns the download for a probe."""
        return self.download(np.stack(self._probe_window(low, step)[:2])[None], np.array([step]))

    @cached_property
    def thumbnail(self) -> tuple[NDArray[Any], Mask] | None:
        """A probe of the whole raster, if an overview has that in about one block."""
        if (size := self._thumbnail_px) is None:
            return None
        values, declared = self._without_collar(size * 0, self.grid.size_px, size)
        return values, seen_pixels(values, declared)

    def may_have_data(self, pixel: Pixels) -> bool:
        """Returns False where the thumbnail shows no data."""
        if not self.thumbnail:
            return True
        seen = self.thumbnail[1]
        size = np.array(seen.shape[::-1])
        column, row = (pixel * size // self.grid.size_px).clip(0, size - 1)
        return bool(seen[row, column])

    @property
    def _thumbnail_px(self) -> Pixels | None:
        return self._blocks.thumbnail_px if self._blocks else None

    def _open(self) -> Handle:
        with ExitStack() as stack:
            file = self.raster.open(stack)
            with remote_access():
                if file.transform.is_identity and not self._source.transform:
                    self._source = replace(self._source, transform=self.raster.world_file)
                return self._handle_of(file, stack)

    def _read_header(self, dataset: rasterio.DatasetReader, file: rasterio.DatasetReader) -> None:
        with remote_access():
            super()._read_header(dataset, file)
        self._blocks = self.raster.blocks if dataset is file else None
        self._stored_dtype = np.dtype(file.dtypes[self.bands[0] - 1])

    @contextmanager
    def _dataset(self) -> Iterator[rasterio.DatasetReader]:
        with super()._dataset() as dataset, remote_access():
            yield dataset

    def _read_masked(
        self, low: NDArray[Any], high: NDArray[Any], size: Pixels, resampling: Resampling
    ) -> tuple[NDArray[Any], Mask | None]:
        read = super()._read_masked
        if not self._blocks:
            return read(low, high, size, resampling)
        # Probes are read by the nearest pixel. What they show is remembered, so it has no limit.
        limit = None if resampling is Resampling.nearest else _limit.get()
        try:
            needed = self.download(
                np.stack([low, high])[None], ((high - low) / size).min(keepdims=True)
            )
            if limit is None or limit.covers(needed):
                needed.fetch()
                return read(low, high, size, resampling)
            limit.fetch()
        except WebError:
            if not self._source.may_have_gaps:
                raise
            self.has_gaps = True
        values = np.zeros((len(self.bands), *size[::-1]), self._stored_dtype)
        nearest = partial(read, resampling=Resampling.nearest)
        return values, self._blocks.read_in_part(nearest, low, high, values, limit)

    def _probe_window(self, low: Pixels, step: int) -> tuple[Pixels, Pixels, Pixels]:
        """A remote raster gets few probes. Each takes more of the block that it must download."""
        side = FILE_BLOCK_PX * step
        low = (low + PROBE_PX * step // 2).clip(0, self.grid.size_px - 1) // side * side
        high = np.minimum(low + side - KERNEL_PX * step, self.grid.size_px)
        low = np.minimum(low + KERNEL_PX * step, (high - PROBE_PX * step).clip(min=0))
        return low, high, np.maximum((high - low) // step, 1)

    def _alpha_probes(self) -> tuple[list[Window], Pixels]:
        if (size := self._thumbnail_px) is None:
            return super()._alpha_probes()
        return [Window(0, 0, *self.grid.size_px)], size

    def _collar_cell_px(self) -> int:
        """A cell is one pixel of an overview. A little less would take four times the bytes."""
        return 1 << int(np.log2(max(super()._collar_cell_px(), 1)).round())

    def _corners(self) -> list[Pixels]:
        """Leaves out those where the thumbnail shows ground, which saves a block for each."""
        if (size := self._thumbnail_px) is None:
            return super()._corners()
        side, pixel = self.grid.size_px / size, np.ones(2, int)
        return [each for each in super()._corners() if self._collars_at([each], side, pixel)]
