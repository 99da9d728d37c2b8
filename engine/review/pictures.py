"""Cuts the pictures of buildings that a reviewer judges."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rasterio
import shapely
from PIL import Image
from torch import Tensor

from ...models.settings import CropRule
from ..crops.extraction import CropExtractor
from ..geometry.footprints import Footprints
from ..io.photos import jpeg_url
from ..io.rasters.handles import DatasetPool
from ..io.rasters.imagery import Imagery
from ..io.rasters.selection import select_tiles
from ..io.rasters.source import RasterSource
from ..runtime.progress import Progress
from ..runtime.threads import shared_cores
from ..runtime.web_errors import WebError
from ..types import Indices

_SCALE, _MARGIN_M, _MIN_SIZE_PX = 1.2, 6, 32
_READERS = 5  # they mostly wait for a disk or a server
_IDLE_SECONDS = 180
_BLOCK_CACHE_BYTES = 128 * 2**20

Images = tuple[Imagery, Imagery | None]


class OpenImages:
    """Keeps the last images open for a while. Opening one on a server takes many requests."""

    def __init__(self) -> None:
        self._lock, self._pool = threading.Lock(), DatasetPool()
        self._images: dict[object, Images] = {}
        self._closing = threading.Timer(0, self._close)

    @contextmanager
    def of(self, post: RasterSource, pre: RasterSource | None) -> Iterator[Images]:
        """Gives the post-event and the pre-event image."""
        self._closing.cancel()
        if (post, pre) not in self._images:
            self._close()
        try:
            with self._lock, rasterio.Env(GDAL_CACHEMAX=_BLOCK_CACHE_BYTES):
                if not self._images:
                    self._images[post, pre] = self._opened(post), self._opened(pre) if pre else None
                yield self._images[post, pre]
        finally:
            self._closing = threading.Timer(_IDLE_SECONDS, self._close)
            self._closing.daemon = True
            self._closing.start()

    def _opened(self, source: RasterSource) -> Imagery:
        source = replace(source, may_have_gaps=True)
        return Imagery(source, select_tiles(source, self._pool))

    def _close(self) -> None:
        with self._lock:
            self._pool.close()
            self._pool, self._images = DatasetPool(), {}


@dataclass(frozen=True)
class Framing:
    """A picture shows the building, or `min_width_m` if that is more, times `context`."""

    min_width_m: float
    context: float
    max_size_px: int


def cut_pictures(
    images: Images, footprints: Footprints, wanted: Indices, framing: Framing, progress: Progress
) -> dict[int, dict[str, Any]]:
    """Returns a view of each wanted footprint near the images, also of one that is partly seen."""
    bounds = shapely.bounds(footprints.outlines_m(wanted))
    lengths_m = (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
    scale, margin_m, min_m = (n * framing.context for n in (_SCALE, _MARGIN_M, framing.min_width_m))
    widths_m = dict(zip(wanted, np.maximum(lengths_m * scale + 2 * margin_m, min_m)))
    # As fine as the image for the largest building, and twice as fine for a usual one.
    size_px = max(*widths_m.values(), 2 * min_m) / images[0].pixel_m
    rule = CropRule(
        int(np.clip(size_px, _MIN_SIZE_PX, framing.max_size_px)), scale, margin_m, min_m
    )
    extractor = CropExtractor(*images, footprints, rule)
    remote_tiles = [tile for each in images if each for tile in each.remote_tiles]
    for tile in remote_tiles:
        tile.has_gaps = False
    with suppress(WebError):  # the pictures then show what is on disk
        extractor.download(wanted).fetch()

    def views_of(block: Indices) -> dict[int, dict[str, Any]]:
        progress.check()
        cut = extractor.cut(block, even_unseen=True)
        return {
            int(index): {
                "post": _data_url(cut.crops.post[row]),
                "pre": _data_url(cut.crops.pre[row]),
                "width_m": float(widths_m[index]),
                "outline": _rings(cut.outlines[row]),
                "has_gaps": any(each.has_gaps for each in remote_tiles),
            }
            for row, index in enumerate(cut.indices)
        }

    with shared_cores(), ThreadPoolExecutor(_READERS) as readers:
        parts = list(readers.map(views_of, extractor.blocks(wanted)))
    return {index: view for part in parts for index, view in part.items()}


def _rings(outline: Any) -> list[Any]:
    """A building that is only a point gets the middle of its picture."""
    rings = shapely.get_rings(shapely.get_parts(outline))
    return [shapely.get_coordinates(each).tolist() for each in rings] or [[[0.5, 0.5]]]


def _data_url(colours: Tensor) -> str | None:
    picture = Image.fromarray(colours.permute(1, 2, 0).numpy())
    return jpeg_url(picture, quality=92, subsampling=0) if colours.any() else None
