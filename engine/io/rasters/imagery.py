"""An open image, as 8-bit natural colour on the ground."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import rasterio
import shapely
from numpy.typing import NDArray
from rasterio.enums import Resampling
from shapely.geometry.base import BaseGeometry

from ....spec.dates import date_in
from ....spec.errors import UserError
from ...geometry.affines import Affines
from ...geometry.areas import Area
from ...geometry.shapes import repaired
from ...runtime.remote_file import Download
from ...types import Floats
from .acquisitions import require_one_side_of_event
from .files import version_of
from .handles import DatasetPool
from .mosaic import Colours, Mosaic
from .remote_tiles import RemoteTile
from .selection import Selection, select_tiles
from .source import RasterSource, is_remote
from .tiles import Pixels

# Holds the blocks that neighbouring reads share. GDAL's default grows with the machine's memory.
_BLOCK_CACHE_BYTES, _STRIP_CACHE_BYTES = 88 * 2**20, 256 * 2**20
_WIDE_PX = 8000
_COMPARED_PX = 2048
_MAX_NAMED_IN_LOG = 3
_CELL_PX = 128


@contextmanager
def open_imagery(source: RasterSource) -> Iterator[Imagery]:
    """Opens an image, or refuses it with the cause."""
    # This makes GDAL forget what an earlier job read of a file that has changed on its server.
    version_of([each for each in source.names if is_remote(each) or each.lower().endswith(".vrt")])
    with rasterio.Env(), closing(DatasetPool()) as pool:
        selection = select_tiles(source, pool)
        # The cache is the process's, and a strip is as wide as its image.
        is_wide = any(n.is_striped and n.grid.size_px[0] > _WIDE_PX for n in selection.tiles)
        wanted = _STRIP_CACHE_BYTES if is_wide else _BLOCK_CACHE_BYTES
        with rasterio.Env(GDAL_CACHEMAX=max(wanted, rasterio.env.getenv().get("GDAL_CACHEMAX", 0))):
            yield Imagery(source, selection)


class Imagery:
    """One or more rasters, read as one image that is black where it has no data.

    Threads may share it.
    """

    def __init__(self, source: RasterSource, selection: Selection) -> None:
        self.title, self._left_out, tiles = source.title, selection.left_out, selection.tiles
        self._mosaic = mosaic = Mosaic(tiles)
        grid = mosaic.grid
        self.crs, self.transform, self.size_px = grid.crs, grid.transform, grid.size_px
        self.lon_lat, self.pixel_sides_m, self.pixel_m = (
            grid.lon_lat,
            grid.pixel_sides_m,
            grid.pixel_m,
        )
        self.remote_tiles = [each for each in tiles if isinstance(each, RemoteTile)]
        self.is_striped = len(tiles) == 1 and tiles[0].is_striped
        self.is_remote = any(each.is_remote for each in tiles)
        dates = [each.date for each in tiles]
        self.dates = sorted(set(filter(None, dates if any(dates) else [date_in(self.title)])))
        self.date = max(self.dates, default=None)
        if len(tiles) > 1:
            require_one_side_of_event(mosaic, source, selection.in_folders)
        best = next((each for each in tiles if mosaic.sample_of(each).rendering), tiles[0])
        sample = mosaic.sample_of(best)
        if not sample.rendering:
            raise UserError(
                f"'{self.title}' is no photograph: its one band is blank or smooth, like an "
                "elevation model or a mask. Give a satellite, aerial or drone image."
                if best.is_grey
                else f"The image '{self.title}' is blank, or nearly all no-data. Clip it to where "
                "it has data, or choose another."
            )
        self.sample, self.rendering = sample.pixels, sample.rendering
        self._is_ordered = best.is_ordered

    @property
    def notes(self) -> list[str]:
        """What the user should know of how the image is read."""
        notes, mosaic = [], self._mosaic
        if not self._is_ordered:
            order = "blue, green, red" if self.rendering.is_reversed else "red, green, blue"
            notes.append(
                f"it does not say the order of its bands. They look like {order}, and are read "
                "so. If that is wrong, give its bands, as in 3,2,1 or 1,2,3"
            )
        if self.rendering.stretch:
            notes.append("its colours are stretched to the usual range")
        is_grey = np.array([each.is_grey for each in mosaic.tiles])
        if len(self.sample) == 1:
            notes.append("it is grey, which makes the grades less sure")
        elif is_grey.any():
            in_colour = shapely.union_all(mosaic.outlines[~is_grey])
            if shapely.union_all(mosaic.outlines).area > 1.01 * in_colour.area:
                notes.append("part of it is grey, which makes the grades there less sure")
        if any(each.is_placed_by_rpcs for each in mosaic.tiles):
            notes.append(
                "it is placed by RPCs, without the height of the terrain. In hills it can be far "
                "from the footprints, so check that on the map, or ask for an orthorectified image"
            )
        if len(self.dates) > 1:
            notes.append(f"it joins images that were taken from {self.dates[0]} to {self.date}")
        if self._left_out:
            names, more = (
                self._left_out[:_MAX_NAMED_IN_LOG],
                len(self._left_out) - _MAX_NAMED_IN_LOG,
            )
            notes.append(
                "these files are not used, because they are previews, much coarser than the rest, "
                f"not georeferenced or not in natural colour: {', '.join(names)}"
                + (f" and {more:,} more" if more > 0 else "")
            )
        return [f"'{self.title}': {each}." for each in notes]

    def is_copy_of(self, other: Imagery) -> bool:
        """Returns whether an image on the same grid has the same sample and first corner."""
        if not (self.sample.size and np.array_equal(self.sample, other.sample)):
            return False
        high = self.size_px.clip(max=_COMPARED_PX)
        return np.array_equal(self.read(high * 0, high, 1), other.read(high * 0, high, 1))

    def identity(self) -> bytes:
        """Returns a key for the cache, which changes whenever the pixels may have."""
        return self._identity

    @cached_property
    def _identity(self) -> bytes:
        tiles = self._mosaic.tiles
        version = version_of([each.name for each in tiles])
        if version is None:  # so that no other job ever takes this one's results
            return os.urandom(32)
        text = repr((version, [(each.name, each.header) for each in tiles]))
        return hashlib.sha256(text.encode() + self.sample.tobytes()).digest()

    def frames(self, lon_lat: Floats) -> Affines:
        """Returns maps from metres east and north of each place to pixels (column, row)."""
        return self._mosaic.grid.frames(lon_lat)

    def pixels_at(self, lon_lat: Floats) -> Floats:
        """Returns the column and row of each place."""
        return self._mosaic.grid.pixels_at(lon_lat)

    def outline_of(self, area: Area) -> BaseGeometry:
        """Returns an area in the image's pixels."""
        with np.errstate(invalid="ignore"):
            parts = shapely.transform(shapely.get_parts(area.in_degrees), self.pixels_at)
            return shapely.union_all(repaired(parts[np.isfinite(shapely.length(parts))]))

    def part_in(self, area: Area | None) -> BaseGeometry:
        """Returns the part of the image that lies in an area, or all of it, in its pixels."""
        whole = shapely.box(0, 0, *self.size_px)
        if area is None:
            return whole
        inside = self.outline_of(area).intersection(whole).buffer(0)
        if inside.is_empty:
            raise UserError(
                f"AREA ({area.title}) lies outside the image '{self.title}'. Check that both are "
                "of the same place. An extent is west,east,south,north."
            )
        return inside

    def reaches(self, low: NDArray[Any], high: NDArray[Any]) -> bool:
        """Returns whether any of its rasters reaches into this window. It reads no pixels."""
        return bool(self._mosaic.tiles_in(low, high))

    def download(self, boxes: Floats, steps: NDArray[Any] | float) -> Download:
        """Returns the download for boxes (box, low or high, x or y), reduced `steps` times."""
        if not self.remote_tiles:
            return Download()
        inside = boxes.clip(0, self.size_px)
        rows = (inside[:, 1] > inside[:, 0]).all(axis=1)
        return self._mosaic.download(inside[rows], np.broadcast_to(steps, len(boxes))[rows])

    def area_download(self, area: Area | None, window_m: float, window_px: int) -> Download:
        """Returns about what a model with such windows downloads of an area, or of the image."""
        if not self.remote_tiles:
            return Download()
        step = window_m / window_px / self.pixel_m
        wanted, side = self.part_in(area).buffer(window_m / self.pixel_m), _CELL_PX * step
        low, high = np.reshape(wanted.bounds, (2, 2))
        # A strip for each row of cells, in as many pieces as the area has there.
        tops = np.arange(low[1], high[1], side)
        strips = shapely.intersection(wanted, shapely.box(low[0], tops, high[0], tops + side))
        return self.download(shapely.bounds(shapely.get_parts(strips)).reshape(-1, 2, 2), step)

    def read(self, low: Pixels, high: Pixels, step: int) -> Colours:
        """Returns the pixels from `low` up to `high` (column, row) of it, reduced `step` times."""
        return self.resampled(low * step, high * step, high - low, Resampling.average)

    def resampled(
        self,
        low: NDArray[Any],
        high: NDArray[Any],
        size: Pixels,
        resampling: Resampling = Resampling.bilinear,
    ) -> Colours:
        """Returns the pixels from `low` up to `high` (column, row), at this width and height."""
        return self._mosaic.read(low, high, size, resampling)


def require_pair(post: Imagery, pre: Imagery) -> None:
    """Refuses two images that cannot be the same place before and after."""
    same_grid = (post.transform, *post.size_px) == (pre.transform, *pre.size_px)
    if same_grid and post.is_copy_of(pre):
        raise UserError(
            f"'{pre.title}' and '{post.title}' are the same picture, given as both the pre-event "
            "and the post-event image. Choose an earlier image as PRE, or leave PRE empty."
        )
    if not (post.dates and pre.dates):
        return
    if pre.dates[0] > post.dates[-1]:
        raise UserError(
            f"The pre-event image '{pre.title}' is of {pre.date}, after the post-event image "
            f"'{post.title}' of {post.date}. Swap them, or correct the date in the name or tags."
        )
    if pre.dates[-1] >= post.dates[0] and len({*pre.dates, *post.dates}) > 1:
        raise UserError(
            f"The pre-event images '{pre.title}' go up to {pre.date}, but the post-event images "
            f"'{post.title}' begin on {post.dates[0]}. One of them holds both dates. Give only "
            "images from before the event as PRE, and only later ones as POST."
        )
