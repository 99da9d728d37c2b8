"""A block of pixels on the model's device, from which many crops are cut at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..geometry.affines import Affines
from ..io.rasters.imagery import Imagery
from ..io.rasters.remote_blocks import FILE_BLOCK_PX, KERNEL_PX
from ..runtime.devices import CPU, upload
from ..types import Floats, Indices

_SUBPIXELS = 64
_GREEN = 1


@dataclass(frozen=True)
class RasterBlock:
    """Pixels to cut crops from. A crop is the same to the bit in any block that holds it.

    That takes sides that are powers of two, and positions that are multiples of 1/64 pixel.
    """

    pixels: Tensor  # (1, colour, row, column), black beyond what was read
    left: int
    top: int
    step: int  # by which the raster is reduced

    @staticmethod
    def read(imagery: Imagery, corners: Floats, step: int, device: torch.device) -> RasterBlock:
        """Reads the block that holds these windows' corners (window, column or row, corner)."""
        low, high = _bounds(imagery, corners, step)
        colours = torch.from_numpy(imagery.read(low, high, step))
        return RasterBlock.of(colours, low[0], low[1], device, step)

    @staticmethod
    def read_green(imagery: Imagery, corners: Floats, step: int) -> RasterBlock:
        """Reads the green band alone."""
        low, high = _bounds(imagery, corners, step)
        if step != 2 or imagery.remote_tiles:  # their overview has a quarter of the bytes
            green = imagery.read(low, high, step)[_GREEN]
        else:  # This is the usual step, and GDAL's average takes ten times as long.
            fine = imagery.read(2 * low, 2 * high, 1)[_GREEN]
            rows = np.add(fine[::2], fine[1::2], dtype=np.uint16)
            green = ((rows[:, ::2] + rows[:, 1::2] + 2) // 4).astype(np.uint8)
        return RasterBlock.of(torch.from_numpy(green[None]), low[0], low[1], CPU, step)

    @staticmethod
    def of(
        colours: Tensor, left: int, top: int, device: torch.device, step: int = 1
    ) -> RasterBlock:
        bands, height, width = colours.shape
        pixels = torch.empty(1, bands, _power_of_two(height), _power_of_two(width), device=device)
        pixels[0, :, :height, :width] = upload(colours, device)
        pixels[0, :, :height, width:] = pixels[0, :, height:] = 0
        return RasterBlock(pixels, left, top, step)

    def sample(self, windows: Affines, size_px: int, mode: str = "bilinear") -> Tensor:
        """Returns a crop for each window, which maps the unit square to the raster's pixels."""
        device = self.pixels.device
        matrices = windows.matrices[:, :2] / self.step
        whole = np.floor(matrices[..., 2])
        steps = (np.arange(size_px) + 0.5) / size_px
        across = matrices[:, None, :, 0] * steps[:, None] + (matrices[..., 2] - whole)[:, None]
        down = matrices[:, None, :, 1] * steps[:, None]
        across, down = (np.round(each * _SUBPIXELS) / _SUBPIXELS for each in (across, down))
        across += (whole - (self.left, self.top))[:, None]
        half_size = np.array(self.pixels.shape[:1:-1]) / 2
        columns, rows = (
            upload(torch.from_numpy(each.astype(np.float32, order="C")), device)
            for each in (across / half_size - 1, down / half_size)
        )
        # As complex numbers, the pairs are added many at a time.
        points = torch.view_as_complex(columns)[:, None] + torch.view_as_complex(rows)[:, :, None]
        grid = torch.view_as_real(points).view(1, -1, size_px, 2)
        crops = functional.grid_sample(self.pixels, grid, mode=mode, align_corners=False)
        return (
            crops.round_().byte().view(self.pixels.shape[1], -1, size_px, size_px).transpose(0, 1)
        )


def reduction(pixels_per_sample: Floats) -> Indices:
    """The power of two to reduce a raster by, so that sampling it skips no pixels."""
    exponents = np.floor(np.log2(np.nan_to_num(pixels_per_sample * 4 / 3, posinf=1).clip(min=1)))
    return np.asarray(2**exponents, dtype=np.intp)


def read_boxes(corners: Floats, steps: Indices) -> Floats:
    """Returns the pixels (window, low or high, x or y) that `RasterBlock` reads for each window."""
    low, high = (each / steps[:, None] for each in (corners.min(-1), corners.max(-1)))
    boxes = np.stack([np.floor(low) - 1, np.ceil(high) + 1], axis=1)
    return np.asarray(boxes * steps[:, None, None])


def same_blocks(corners: Floats, steps: Indices) -> Indices:
    """Numbers the windows by the blocks of a file that they touch.

    One read of all the windows with the same number downloads no block that none of them needs.
    """
    boxes = read_boxes(corners, steps) / steps[:, None, None] + [[-KERNEL_PX], [KERNEL_PX]]
    blocks = np.nan_to_num(boxes // FILE_BLOCK_PX).reshape(-1, 4)
    return np.unique(blocks, axis=0, return_inverse=True)[1].ravel()


def _bounds(imagery: Imagery, corners: Floats, step: int) -> tuple[Indices, Indices]:
    limit = imagery.size_px // step
    low = (np.floor(corners.min((0, 2)) / step) - 1).clip(0, limit).astype(int)
    return low, (np.ceil(corners.max((0, 2)) / step) + 1).clip(0, limit).astype(int)


def _power_of_two(length: int) -> int:
    return 1 << max(length - 1, 1).bit_length()
