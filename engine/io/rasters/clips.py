"""Writes part of an image as a local file in natural colour, for QGIS to show."""

from __future__ import annotations

import math
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.enums import Resampling
from rasterio.windows import Window

from ....spec.errors import UserError
from ...geometry.areas import Area
from ...runtime.progress import Progress
from ...runtime.remote_file import Download
from ...runtime.web_errors import WebError
from .imagery import Imagery

MAX_PIXELS = 2**29
_BACKGROUND_PX, _MAX_OVERVIEW_BYTES = 1024, 20 * 10**6
_MIN_HELD_SHARE = 0.2  # of the bytes of the level that has the most on disk
_BLOCK_PX, _TILE_PX = 2048, 256


class Clip:
    """The box around an area of an image. Each size is the image's, halved some times."""

    def __init__(self, imagery: Imagery, area: Area | None, *, is_whole_area: bool) -> None:
        """With `is_whole_area`, the box also holds the part of the area that the image misses."""
        self._imagery, shown = imagery, imagery.part_in(area)
        if area and is_whole_area:
            shown = imagery.outline_of(area)
        low, high = np.reshape(shown.bounds, (2, 2))
        self._box = np.stack([np.floor(low), np.ceil(high)]).astype(int)

    def write_preview(self, path: Path, max_size_px: int) -> None:
        """Writes a small JPEG from the image's overviews."""
        download = self._download(step := self._step_for(max_size_px))
        if download.missing_bytes > _MAX_OVERVIEW_BYTES:
            raise UserError(f"'{self._imagery.title}' has no overviews to make a preview from.")
        download.fetch()
        size = np.maximum(np.ptp(self._box, axis=0) // step, 1)
        colours = self._imagery.resampled(self._box[0], self._box[1], size, Resampling.average)
        Image.fromarray(colours.transpose(1, 2, 0)).save(path, "JPEG", quality=85)

    def write_downloaded(self, path: Path, progress: Progress) -> None:
        """Writes a GeoTIFF of what is on disk. For the rest, it downloads only a coarse overview.

        The image must have been opened with `may_have_gaps`.
        """
        coarsest = self._step_for(_BACKGROUND_PX)
        with suppress(WebError):
            if (background := self._download(coarsest)).missing_bytes <= _MAX_OVERVIEW_BYTES:
                background.fetch()
        for file in (n for tile in self._imagery.remote_tiles for n in tile.raster.files.values()):
            file.pause(math.inf)
        steps = [2**each for each in range(coarsest.bit_length())]
        steps = [n for n in steps if np.ptp(self._box, axis=0).prod() / n**2 <= MAX_PIXELS]
        held = np.array([self._held_bytes(each) for each in steps])
        self._write(path, steps[np.argmax(held >= _MIN_HELD_SHARE * held.max())], progress)

    def _step_for(self, max_size_px: int) -> int:
        return 1 << (int(np.ptp(self._box, axis=0).max() - 1) // max_size_px).bit_length()

    def _download(self, step: int) -> Download:
        return self._imagery.download(self._box[None], step)

    def _held_bytes(self, step: int) -> int:
        try:
            download = self._download(step)
        except WebError:  # not even this level's index is on disk
            return 0
        return download.total_bytes - download.missing_bytes

    def _write(self, path: Path, step: int, progress: Progress) -> None:
        imagery, origin = self._imagery, self._box[0] // step
        size = np.maximum(self._box[1] // step - origin, 1)
        transform = (
            imagery.transform * rasterio.Affine.scale(step) * rasterio.Affine.translation(*origin)
        )
        packing = {
            "compress": "jpeg",
            "photometric": "ycbcr",
            "jpeg_quality": 85,
            "bigtiff": "if_safer",
        }
        corners = np.array(list(product(*(range(0, each, _BLOCK_PX) for each in size[::-1]))))
        advance = progress.counter("Copying the image, block", len(corners))
        with (
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
            rasterio.open(
                path, "w", "GTiff", *size, 3, imagery.crs, transform, "uint8", tiled=True, **packing
            ) as raster,
        ):
            for low in corners[:, ::-1]:
                high = np.minimum(low + _BLOCK_PX, size)
                colours, window = (
                    imagery.read(origin + low, origin + high, step),
                    Window(*low, *(high - low)),
                )
                raster.write(colours, window=window)
                raster.write_mask(colours.any(axis=0), window=window)
                advance(1)
            levels = (int(size.max() - 1) // _TILE_PX).bit_length()
            if levels:
                raster.build_overviews([2 << each for each in range(levels)], Resampling.average)
