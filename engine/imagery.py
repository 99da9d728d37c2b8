"""The one place where rasters are opened and read."""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from pyproj.exceptions import ProjError
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from ..spec.errors import UserError
from .windows import Affines, Floats, projection_of

COARSEST_PIXEL_M = 3.0
# Holds the blocks that neighbouring cells share. GDAL's default grows with the machine's memory.
_BLOCK_CACHE_BYTES = 192 * 2**20
_DATE_TAGS = ("ACQUISITIONDATETIME", "ACQUISITION_DATE", "ACQUISITION_TIME")

# Such a raster gets a message of our own, or is placed by its labels.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@dataclass(frozen=True)
class RasterSource:
    """A name that GDAL opens, with what overrides the file's own georeferencing."""

    name: str
    crs: str | None = None
    transform: rasterio.Affine | None = None

    @property
    def title(self) -> str:
        """Its name for messages and metadata, without a URL's password or signature."""
        return Path(self.name.partition("?")[0]).name

    @contextmanager
    def dataset(self, hint: str = "") -> Iterator[rasterio.DatasetReader]:
        with rasterio.Env(GDAL_CACHEMAX=_BLOCK_CACHE_BYTES):
            try:
                dataset = rasterio.open(self.name)
            except RasterioError as error:
                raise UserError(
                    f"Cannot open the image '{self.title}': it is missing, damaged or not a "
                    f"raster. Check the path, or export it as a GeoTIFF. {hint}".strip()
                ) from error
            with dataset:
                yield dataset

    @contextmanager
    def open(self) -> Iterator[Imagery]:
        lock = threading.Lock()
        with self.dataset() as dataset:
            try:
                yield Imagery(self, dataset, lock)
            finally:
                with lock:  # a cancelled job may still have a read under way
                    dataset.close()

    def cut_short(self) -> UserError:
        return UserError(
            f"Cannot read all of the image '{self.title}': it is damaged or cut short, or a "
            "file that it refers to is missing. Copy or download it again."
        )


class Imagery:
    """An open raster, as 8-bit colour in which the unseen is black. Threads may share it."""

    def __init__(
        self, source: RasterSource, dataset: rasterio.DatasetReader, lock: threading.Lock
    ) -> None:
        self.title = source.title
        self._source, self._dataset, self._lock = source, dataset, lock
        self._bands = self._colour_bands()
        self._is_masked = any(
            MaskFlags.all_valid not in dataset.mask_flag_enums[band - 1] for band in self._bands
        )
        self.size_px = np.array([dataset.width, dataset.height])
        self.is_striped = dataset.block_shapes[0][1] == dataset.width
        transform = source.transform or dataset.transform
        crs = source.crs or (dataset.crs and dataset.crs.to_wkt())
        unplaced = UserError(
            f"The image '{self.title}' has no usable CRS or georeferencing, so buildings cannot "
            "be found on it. Assign its CRS, or georeference it, and try again."
        )
        if not crs or transform.is_identity or transform.is_degenerate:
            raise unplaced
        try:
            self._projection = projection_of(crs)
        except ProjError as error:
            raise unplaced from error
        self.crs: str = crs
        self.transform, self._to_pixels = transform, Affines.of(~transform)
        middle = np.reshape(tuple(transform), (3, 3))[:2] @ (*self.size_px / 2, 1)
        self.lon_lat = self._projection.to_lon_lat(middle[None])[0]
        with np.errstate(invalid="ignore"):
            self.pixel_sides_m = self.frames(self.lon_lat[None]).inverse().side_lengths[0]
        self.pixel_m = float(self.pixel_sides_m.mean())
        if not math.isfinite(self.pixel_m):
            raise unplaced
        if self.pixel_m > COARSEST_PIXEL_M:
            raise UserError(
                f"The pixels of '{self.title}' are {self.pixel_m:,.1f} m wide, too coarse to show "
                "buildings. Use an image of about 1 m or finer, or correct its CRS."
            )

    def _colour_bands(self) -> list[int]:
        meanings = list(self._dataset.colorinterp)
        colours = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
        bands = [1, 2, 3]
        if all(colour in meanings for colour in colours):
            bands = [meanings.index(colour) + 1 for colour in colours]
        elif not 3 <= len(meanings) <= 4:
            bands = []
        if not bands or any(self._dataset.dtypes[band - 1] != "uint8" for band in bands):
            raise UserError(
                f"The image '{self.title}' is not 8-bit red, green and blue: it has "
                f"{len(meanings)} band(s) of {', '.join(set(self._dataset.dtypes))}. Show it in "
                "natural colour in QGIS, and use Export > Save As > Rendered image."
            )
        return bands

    @property
    def date(self) -> str | None:
        tags = {**self._dataset.tags(), **self._dataset.tags(ns="IMAGERY")}
        return next((str(tags[name]) for name in _DATE_TAGS if name in tags), None)

    def frames(self, lon_lat: Floats) -> Affines:
        """Maps from metres east and north of each place to pixels (column, row)."""
        return self._to_pixels @ self._projection.frames(lon_lat)

    def pixels_at(self, lon_lat: Floats) -> Floats:
        matrix = self._to_pixels.matrices[0]
        return np.asarray(self._projection.from_lon_lat(lon_lat) @ matrix[:2, :2].T + matrix[:2, 2])

    def read(self, low: NDArray[np.int_], high: NDArray[np.int_], step: int) -> NDArray[np.uint8]:
        """The pixels from `low` up to `high` (column, row) of the raster reduced `step` times."""
        return self.resampled(low * step, high * step, high - low, Resampling.average)

    def resampled(
        self,
        low: NDArray[Any],
        high: NDArray[Any],
        size: NDArray[np.int_],
        resampling: Resampling = Resampling.bilinear,
    ) -> NDArray[np.uint8]:
        """The pixels from `low` up to `high` (column, row), at this width and height."""
        width, height = size
        if not width or not height:
            return np.zeros((3, height, width), np.uint8)
        options = {
            "window": Window(*low, *(high - low)),
            "out_shape": (3, height, width),
            "resampling": resampling,
        }
        try:
            with self._lock:
                colours: NDArray[np.uint8] = self._dataset.read(self._bands, **options)
                if self._is_masked:
                    # A pixel with one band at the nodata value is a colour like any other.
                    colours *= self._dataset.read_masks(self._bands, **options).max(axis=0) > 127
        except RasterioError as error:
            raise self._source.cut_short() from error
        return colours
