"""Runs a network over a whole raster with a sliding window, block by block.

The windows overlap and fade into each other, on one grid for the whole raster, so neither
their borders nor those of the blocks leave a seam.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import closing
from itertools import product

import numpy as np
import rasterio
import shapely
import torch
from numpy.typing import NDArray
from rasterio import features
from rasterio.windows import Window
from torch import Tensor
from torch.nn import functional

from ...models.settings import CropRule
from ..crops.visibility import hidden_ground
from ..geometry.areas import Area
from ..io.rasters.imagery import Imagery
from ..io.rasters.tiles import Pixels
from ..runtime.progress import Progress
from ..runtime.threads import ordered_map, shared_cores
from ..types import Floats, Mask

_STEPS_PER_BLOCK = 12
WindowValues = NDArray[np.float32]  # (row, column), with NaN where no ground can be seen


class SlidingWindow:
    """An output grid that covers the image, or an area of it. Sizes are in that grid's pixels."""

    def __init__(
        self,
        imagery: Imagery,
        rule: CropRule,
        predict: Callable[[Tensor], Tensor],
        stride_px: int,
        batch_size: int,
        overlap: float = 0.5,
        area: Area | None = None,
        reach_m: float = 0,
    ) -> None:
        """`predict` turns a batch of windows into maps with a value for each `stride_px` pixels.

        `overlap` is the share of a window that the next one covers too, and at most a half.
        Values are found in the `area`, and up to `reach_m` around it.
        """
        self._imagery, self._predict = imagery, predict
        self._stride_px, self._batch_size = stride_px, batch_size
        self._side = rule.size_px // stride_px
        self._margin = round(self._side * overlap)
        self._step = self._side - self._margin
        self.block_side = self._step * _STEPS_PER_BLOCK
        extent_m = imagery.size_px * imagery.pixel_sides_m
        whole = np.maximum(np.round(extent_m / (rule.min_m / self._side)), 1).astype(int)
        self.pixel_m2 = float((extent_m / whole).prod())
        self._scale = imagery.size_px / whole
        # The windows lie where they would without an area, so an area does not change the values.
        inside = shapely.transform(imagery.part_in(area), lambda xy: xy / self._scale)
        wanted = inside.buffer(reach_m / self.pixel_m2**0.5)
        self._origin, end = self._whole_steps(wanted).clip(0, whole)
        self.size = end - self._origin
        # The ground that is read. Windows that overlap by half are read whole.
        context = self._margin if reach_m else 2 * self._margin
        low, high = np.reshape(wanted.buffer(context).bounds, (2, 2))
        self._limits = (
            np.stack([np.floor(low), np.ceil(high)]).clip(0, whole).astype(int) - self._origin
        )
        self.inside, self._wanted = (
            shapely.transform(each, lambda xy: xy - self._origin) for each in (inside, wanted)
        )
        self._has_area = area is not None
        self.transform = (
            imagery.transform
            * rasterio.Affine.scale(*self._scale)
            * rasterio.Affine.translation(*self._origin)
        )
        # Of the area so far: the ground that was seen, and that under cloud, smoke or shadow.
        self.seen_m2 = self.hidden_m2 = 0.0

    def blocks(self, progress: Progress) -> Generator[tuple[Window, WindowValues]]:
        """Yields the values of each block that touches a tile of the image, and the area."""
        windows = self._windows()
        boxes = np.array(
            [self._on_image(*self._reach_of(each).clip(*self._limits)) for each in windows]
        )
        step = self._scale.min() / self._stride_px
        progress = self._imagery.download(boxes.reshape(-1, 2, 2), step).run(progress)
        advance = progress.counter("Searching, block", len(windows))
        with shared_cores(), closing(ordered_map(self._values, windows)) as maps:
            for window, (found, is_hidden) in zip(windows, maps):
                is_inside = _mask(self.inside, window) if self._has_area else True
                if self._has_area:
                    found[~_mask(self._wanted, window)] = np.nan
                self.hidden_m2 += int((is_hidden & is_inside).sum()) * self.pixel_m2
                self.seen_m2 += int((np.isfinite(found) & is_inside).sum()) * self.pixel_m2
                yield window, found
                advance(1)

    def _windows(self) -> list[Window]:
        """Returns the blocks, each cut down to the steps that the area reaches into."""
        windows, side = [], self.block_side
        for top, left in product(*(range(0, each, side) for each in self.size[::-1])):
            low = np.array([left, top])
            high = np.minimum(low + side, self.size)
            if self._imagery.reaches(*self._on_image(low, high)):
                part = shapely.clip_by_rect(self._wanted, *low, *high)
                if not part.is_empty:
                    low, high = self._whole_steps(part).clip(low, high)
                    windows.append(Window(*low, *(high - low)))
        return windows

    def _whole_steps(self, shape: shapely.Geometry) -> Pixels:
        """Returns the lowest and the highest corner of the steps that hold a shape."""
        low, high = np.reshape(shapely.bounds(shape), (2, 2)) / self._step
        return np.asarray(np.stack([np.floor(low), np.ceil(high)]) * self._step, int)

    def _on_image(self, low: Pixels, high: Pixels) -> tuple[Floats, Floats]:
        return (low + self._origin) * self._scale, (high + self._origin) * self._scale

    def _values(self, block: Window) -> tuple[WindowValues, Mask]:
        """Returns a block's values, and which of its pixels have data but show no ground."""
        step, side, margin, stride = self._step, self._side, self._margin, self._stride_px
        pixels = self._surroundings(block)
        inside = slice(margin, margin + block.height), slice(margin, margin + block.width)
        seen = has_data = self._has_data(pixels)
        if has_data.any():
            pixel_m = self.pixel_m2**0.5 / self._stride_px
            pixels = pixels * ~hidden_ground(pixels[None], pixel_m)
            seen = self._has_data(pixels)
        shown = seen.unfold(0, side, step).unfold(1, side, step).flatten(2).any(dim=2)
        to_border = torch.minimum(torch.arange(side), torch.arange(side).flip(0)) + 0.5
        fade = torch.sin((to_border / margin).clamp(max=1) * torch.pi / 2) ** 2
        weights, total = torch.outer(fade, fade), torch.zeros(seen.shape)
        windows = pixels.unfold(1, side * stride, step * stride).unfold(
            2, side * stride, step * stride
        )
        for positions in shown.nonzero().split(self._batch_size) if shown.any() else ():
            pictures = filled(windows[:, positions[:, 0], positions[:, 1]].transpose(0, 1))
            maps = self._predict(pictures) * weights
            for (top, left), each in zip((positions * step).tolist(), maps):
                total[top : top + side, left : left + side] += each
        return total.where(seen, torch.nan)[inside].numpy(), (has_data & ~seen)[inside].numpy()

    def _has_data(self, pixels: Tensor) -> Tensor:
        return functional.max_pool2d(pixels.amax(dim=0)[None].float(), self._stride_px)[0] > 0

    def _reach_of(self, block: Window) -> Pixels:
        """Returns the low and the high corner of all the windows that reach into a block."""
        corner = np.array([block.col_off, block.row_off])
        steps = -(-np.array([block.width, block.height]) // self._step)
        return np.stack([corner - self._margin, corner + (steps + 1) * self._step])

    def _surroundings(self, block: Window) -> Tensor:
        """Returns the pixels of all the windows that reach into a block, black beyond the image."""
        wanted = self._reach_of(block)
        low, high = wanted.clip(*self._limits)
        size = (high - low) * self._stride_px
        colours = self._imagery.resampled(*self._on_image(low, high), size)
        padding = np.stack([low - wanted[0], wanted[1] - high], axis=1) * self._stride_px
        return functional.pad(torch.from_numpy(colours), padding.flatten().tolist())


def _mask(shape: shapely.Geometry, block: Window) -> Mask:
    """Returns which pixels of a block lie in a shape."""
    corner = rasterio.Affine.translation(block.col_off, block.row_off)
    size = (block.height, block.width)
    return np.asarray(features.geometry_mask([shape], size, corner, invert=True))


def filled(pictures: Tensor) -> Tensor:
    """Gives what is unseen the picture's mean colour: a black edge would look like damage."""
    seen = pictures.amax(dim=1, keepdim=True) > 0
    if seen.all():
        return pictures
    means = pictures.float().sum((2, 3), keepdim=True) / seen.sum((2, 3), keepdim=True)
    return pictures.where(seen, means.byte())
