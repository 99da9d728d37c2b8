"""Reads one raster file of an image: its colour bands, and where it has data."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import RasterioError
from rasterio.windows import Window

from ....spec.catalogue import COARSEST_PIXEL_M
from ....spec.dates import acquisition_date
from ....spec.urls import source_title
from ...types import Floats, Mask
from . import collars
from .bands import colour_bands, palette_of
from .files import PLAIN_SUFFIXES, vrt_sources
from .georeferencing import NotImagery, grid_of, warped
from .handles import DatasetPool, Handle
from .source import RasterSource, cut_short, gdal_options, is_remote, open_dataset

Pixels = NDArray[np.int_]  # a column and a row, or a width and a height
PROBE_PX = 64
_ALPHA_PROBES, _MAX_ALPHA_PROBES = 6, 200
_MIN_OPACITY = 0.03  # compression leaves less than this where the alpha was 0
_CORNER_PX = 4
_MAX_OVERSAMPLING = 4


def spread_shares(count: int) -> Floats:
    """Returns points that fill the unit square evenly, however few of the first are taken."""
    return np.asarray((0.5 + np.arange(count)[:, None] * (0.7548776662, 0.5698402910)) % 1)


class Tile:
    """One raster of an image, which may be all of it. Threads may share it."""

    def __init__(self, name: str, path: str, source: RasterSource, pool: DatasetPool) -> None:
        """`path` is the end of its name, which tells it from the image's other tiles."""
        self.name, self.path, self._source, self._pool = name, path, source, pool
        self.title, self.is_remote = source_title(name), is_remote(name)
        with gdal_options(name):
            handle = self._open()
            try:
                self._read_header(handle.view, handle.file)
            finally:
                pool.keep(name, handle)

    def _open(self) -> Handle:
        with ExitStack() as stack:
            stack.callback((file := open_dataset(self.name)).close)
            return self._handle_of(file, stack)

    def _handle_of(self, file: rasterio.DatasetReader, stack: ExitStack) -> Handle:
        if view := warped(file, self._source):
            stack.callback(view.close)
        return Handle(view or file, file, stack.pop_all())

    def _read_header(self, dataset: rasterio.DatasetReader, file: rasterio.DatasetReader) -> None:
        if not dataset.count:
            raise NotImagery(
                f"'{self.title}' holds several rasters or none. Export one as a GeoTIFF."
            )
        self.grid = grid_of(dataset, self.name, self._source)
        if self.grid.pixel_m > COARSEST_PIXEL_M:
            raise NotImagery(
                f"The pixels of '{self.title}' are {self.grid.pixel_m:,.1f} m wide, too coarse to "
                "show buildings. Use an image of about 1 m or finer, or correct its CRS."
            )
        self.bands, self.is_ordered = colour_bands(file, self._source.bands)
        first = self.bands[0]
        self._palette = palette_of(file, first)
        self.dtype = np.dtype(file.dtypes[first - 1] if self._palette is None else np.uint8)
        self.is_grey = len(self.bands) == 1 and self._palette is None
        self.date = acquisition_date({**file.tags(), **file.tags(ns="IMAGERY")}, self.path)
        self.is_placed_by_rpcs = dataset is not file and bool(file.rpcs)

        flags, meanings = set(dataset.mask_flag_enums[first - 1]), dataset.colorinterp
        self._nodata = dataset.nodatavals[first - 1]
        self._has_mask_band = not flags & {MaskFlags.all_valid, MaskFlags.alpha} and flags != {
            MaskFlags.nodata
        }
        self._alpha_band = (
            meanings.index(ColorInterp.alpha) + 1 if ColorInterp.alpha in meanings else 0
        )
        if self._alpha_band in self.bands:
            self._alpha_band = 0
        compression = file.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", file.driver)
        self._is_lossy = any(each in compression for each in ("JP", "WEBP", "JXL"))

        self.is_striped = file.block_shapes[0][1] == file.width
        # A second dataset would decode every strip again. Warped VRTs share their open sources.
        self._is_parallel = not self.is_striped and (
            file.driver != "VRT"
            or (
                "VRTWarpedDataset" not in str(file.tags(ns="xml:VRT"))
                and all(each.lower().endswith(PLAIN_SUFFIXES) for each in vrt_sources(file))
            )
        )

    @property
    def header(self) -> str:
        """All that the file says of how to place and read its pixels."""
        masks = (self._nodata, self._has_mask_band, self._alpha_band)
        return repr((self.grid.crs, tuple(self.grid.transform), self.bands, self.is_ordered, masks))

    def read(
        self, low: NDArray[Any], high: NDArray[Any], size: Pixels, resampling: Resampling
    ) -> tuple[NDArray[Any], Mask | None]:
        """Returns the bands from `low` up to `high` at this size, and where they have data.

        The mask is None where all has data but the pixels that are zero in every band.
        """
        values, seen = self._read_declared(low, high, size, resampling)
        for colour in self._collar_colours:
            if colour.matches(values).any():
                is_near = self._near_collar(colour, low, high, size)
                seen = _both(seen, ~(is_near & colour.matches(values, at_edge=True)))
        return values, seen

    def probe(self, low: Pixels, step: int) -> tuple[NDArray[Any], Mask | None]:
        """Returns a small patch of every `step`th pixel, without any of a collar's colour."""
        return self._without_collar(*self._probe_window(low, step))

    def _probe_window(self, low: Pixels, step: int) -> tuple[Pixels, Pixels, Pixels]:
        size = np.minimum(np.maximum(self.grid.size_px // step, 1), PROBE_PX)
        low = low.clip(0, (self.grid.size_px - size * step).clip(min=0))
        return low, np.minimum(low + size * step, self.grid.size_px), size

    def _without_collar(
        self, low: Pixels, high: Pixels, size: Pixels
    ) -> tuple[NDArray[Any], Mask | None]:
        values, seen = self._read_declared(low, high, size, Resampling.nearest)
        for colour in self._collar_colours:
            seen = _both(seen, ~colour.matches(values))
        return values, seen

    def _read_declared(
        self, low: NDArray[Any], high: NDArray[Any], size: Pixels, resampling: Resampling
    ) -> tuple[NDArray[Any], Mask | None]:
        values, seen = self._read_masked(low, high, size, resampling)
        # A pixel with only some bands at the nodata value is a colour like any other.
        if self._nodata is not None and (self._nodata != 0 or self._palette is not None):
            seen = _both(seen, (values != self._nodata).any(axis=0))
        return values if self._palette is None else self._palette[:, values[0]], seen

    def _read_masked(
        self, low: NDArray[Any], high: NDArray[Any], size: Pixels, resampling: Resampling
    ) -> tuple[NDArray[Any], Mask | None]:
        opaque, factor = self._opaque, 1
        if self._palette is not None:
            resampling = Resampling.nearest
        elif self._alpha_band and not opaque and resampling is not Resampling.nearest:
            # GDAL's resampling would weight each pixel by the infrared that it takes for alpha.
            factor = int(np.clip(np.ceil(((high - low) / size).max()), 1, _MAX_OVERSAMPLING))
            resampling = Resampling.nearest
        shape, seen = tuple(size[::-1] * factor), None
        where = {"window": Window(*low, *(high - low)), "resampling": resampling}
        with self._dataset() as dataset:
            values = dataset.read(self.bands, out_shape=(len(self.bands), *shape), **where)
            if self._has_mask_band:
                seen = dataset.read_masks(self.bands[0], out_shape=tuple(size[::-1]), **where) > 127
            if opaque:
                alpha = dataset.read(self._alpha_band, out_shape=shape, **where)
                seen = _both(seen, alpha > opaque * _MIN_OPACITY)
        if factor > 1:
            parts = (
                values[:, row::factor, column::factor] for row, column in np.ndindex(factor, factor)
            )
            mean = sum(each.astype(np.float32) for each in parts) / factor**2
            values = (mean + 0.5 * (values.dtype.kind != "f")).astype(values.dtype)
        return values, seen

    @contextmanager
    def _dataset(self) -> Iterator[rasterio.DatasetReader]:
        try:
            with (
                gdal_options(self.name),
                self._pool.borrowed(self.name, self._open, self._is_parallel) as dataset,
            ):
                yield dataset
        except RasterioError as error:
            raise cut_short(self.name) from error

    @cached_property
    def _opaque(self) -> float:
        """The alpha band's value where there is data, or 0 if the raster has no true alpha band.

        Many files call their near-infrared band alpha. A true one is flat, or fades smoothly.
        """
        if not self._alpha_band:
            return 0
        (windows, size), found = self._alpha_probes(), []
        with self._dataset() as dataset:
            for window in windows:
                alpha = dataset.read(self._alpha_band, window=window, out_shape=tuple(size[::-1]))
                found += [alpha] if alpha.any() else []
                if len(found) == _ALPHA_PROBES:
                    break
        if not found or size[0] < 3:
            return 1
        patches = np.stack(found).astype(float)
        top = float(patches.max())
        is_partial, is_grainy = patches % top > 0, np.abs(np.diff(patches, 2)) > top / 200
        return 0 if is_partial.mean() > 0.1 and is_grainy.mean() > 0.1 else top

    def _alpha_probes(self) -> tuple[list[Window], Pixels]:
        """Returns the windows in which to judge the alpha band, and the size to read them at."""
        size = np.minimum(self.grid.size_px, PROBE_PX)
        corners = (spread_shares(_MAX_ALPHA_PROBES) * (self.grid.size_px - size)).astype(int)
        return [Window(*low, *size) for low in corners], size

    @cached_property
    def _collar_colours(self) -> set[collars.CollarColour]:
        size = np.minimum(self.grid.size_px, _CORNER_PX)
        return self._collars_at(self._corners(), size, size)

    def _corners(self) -> list[Pixels]:
        """Returns the corners at which to look for a collar, as 0 or 1 across and down."""
        return [np.array(each) for each in np.ndindex(2, 2)]

    def _collars_at(
        self, places: list[Pixels], side: NDArray[Any], size: Pixels
    ) -> set[collars.CollarColour]:
        corners = []
        for low in (each * (self.grid.size_px - side) for each in places):
            values, seen = self._read_masked(low, low + side, size, Resampling.nearest)
            is_declared = (seen is not None and not seen.any()) or (
                not self._is_lossy and (values == self._nodata).all()
            )
            if not is_declared:
                corners.append(values if self._palette is None else self._palette[:, values[0]])
        return collars.collar_colours(corners, self._is_lossy)

    def _collar_cell_px(self) -> int:
        return round(collars.CELL_M / self.grid.pixel_m)

    def _near_collar(
        self, colour: collars.CollarColour, low: NDArray[Any], high: NDArray[Any], size: Pixels
    ) -> Mask:
        """Returns which pixels of a window are in or beside a collar of this colour."""
        cell = int(np.clip(self._collar_cell_px(), 1, self.grid.size_px.min()))
        limit = self.grid.size_px // cell
        first = (low // cell - collars.MARGIN_CELLS).clip(0, limit).astype(int)
        end = (high // cell + 1 + collars.MARGIN_CELLS).clip(0, limit).astype(int)
        coarse, _ = self._read_declared(first * cell, end * cell, end - first, Resampling.nearest)
        on_x, on_y = (np.isin(np.arange(first[n], end[n]), (0, limit[n] - 1)) for n in (0, 1))
        cells = collars.collar_cells(colour.matches(coarse), on_y[:, None] | on_x)
        centres = (low[n] + (np.arange(size[n]) + 0.5) * (high - low)[n] / size[n] for n in (0, 1))
        columns, rows = (
            (each // cell).astype(int).clip(max=end[n] - 1) - first[n]
            for n, each in enumerate(centres)
        )
        return np.asarray(cells[rows][:, columns])


def _both(first: Mask | None, second: Mask) -> Mask:
    return second if first is None else first & second
