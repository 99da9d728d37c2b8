"""Draws farmland on open ground. Seen sharply, its small plots look much like roofs."""

from __future__ import annotations

import torch
from torch import Tensor

from ....models.buildings.network import GROUND_VALUE
from ....models.crops import Crops
from .drawing import blurred, patches, rotated_axes, smooth_noise, tint, uniform

_MAX_PLOTS = 16  # along each axis
_CLEARANCE_PX = 9  # around a building, so that it keeps its walls and its shadow


def with_drawn_fields(crops: Crops, share: float) -> Crops:
    """Returns the crops, a share of them with fields on some of the ground that the mask shows."""
    rows = (torch.rand(len(crops), device=crops.post.device) < share).nonzero()[:, 0]
    if not len(rows):
        return crops
    post = crops.post.to(torch.float32, copy=True)
    image, is_taken = post[rows], (crops.mask[rows] != GROUND_VALUE).float()
    is_open = (blurred(is_taken, _CLEARANCE_PX) == 0) & (image.amax(dim=1, keepdim=True) > 0)
    post[rows] = image.lerp(_fields(image), patches(image, 0.3, 3) * is_open).round()
    return Crops(post, crops.pre, crops.mask, crops.has_pre)


def _fields(like: Tensor) -> Tensor:
    """Returns a patchwork of ploughed and planted plots, with thin banks between them."""
    across, along = (
        each + 1.5 + 0.012 * smooth_noise(like, {4: 1, 12: 0.4}) for each in rotated_axes(like)
    )
    strips = across * uniform(like, 1.8, 5)
    lengths = along * uniform(like, 0.7, 3.5) + (strips.floor() * 0.618) % 1
    plot = (strips.long() % _MAX_PLOTS * _MAX_PLOTS + lengths.long() % _MAX_PLOTS).flatten(1)

    def by_plot() -> Tensor:
        lots = torch.rand(len(like), _MAX_PLOTS**2, device=like.device)
        return lots.gather(1, plot).view_as(strips)

    brightness = uniform(like, 3.8, 4.9).exp()
    soil = brightness * tint(like, -0.08, 0.3) * (1 + uniform(like, -0.06, 0.06, 3))
    soil[:, 1:2] *= uniform(like, 0.86, 1.0)
    plants = brightness * like.new_tensor([0.8, 1.05, 0.5]).view(3, 1, 1) * tint(like, -0.2, 0.2)
    colours = soil.lerp(plants, (3 * by_plot() - uniform(like, 0.8, 2.6)).clamp(0, 1))
    rows = torch.where(by_plot() < 0.6, across, along) * (90 + 160 * by_plot())
    furrows = rows.sin() * by_plot() ** 2 * uniform(like, 0, 0.4)
    grain = torch.randn_like(strips) * uniform(like, 0.03, 0.18) * (0.4 + by_plot())
    shade = (by_plot() - 0.5) * uniform(like, 0.2, 0.9) + 0.08 * smooth_noise(like, {8: 1, 40: 1})
    colours = colours * (shade + furrows + grain).exp()
    is_bank = (strips % 1 < uniform(like, 0.04, 0.1)) | (lengths % 1 < uniform(like, 0.02, 0.06))
    banks = (
        plants.lerp(soil, uniform(like, 0, 1) ** 2) * (uniform(like, -0.8, 0.6) + 2 * grain).exp()
    )
    colours = colours.lerp(banks, is_bank * uniform(like, 0.4, 1))
    return colours.lerp(blurred(colours, 3), uniform(like, 0, 0.8)).clamp(1, 255)
