"""Random changes to a batch that stand in for other views, sensors and seasons."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from ...models.crops import Crops
from ...models.settings import Augmentation
from ..datasets.simulation.conditions import in_other_conditions
from ..datasets.simulation.drawing import blurred, uniform
from ..datasets.simulation.fields import with_drawn_fields


def augmented(crops: Crops, settings: Augmentation, with_pre: bool) -> Crops:
    """Both dates turn together. Each is shifted and coloured on its own, as real pairs are."""
    if settings.drawn_fields:
        crops = with_drawn_fields(crops, settings.drawn_fields)
    turns = _turns(len(crops), settings, crops.post.device)

    def change(image: Tensor, turns: Tensor, shift: float) -> Tensor:
        image = _recoloured(_moved(image, turns, shift, "reflection"), settings)
        return in_other_conditions(image, settings.conditions) if settings.conditions else image

    pre, pairs = crops.pre, crops.has_pre
    if with_pre and pairs.any():
        pre = pre.to(torch.float32, copy=True)
        pre[pairs] = change(pre[pairs], turns[pairs], settings.shift / 2)
    mask = _moved(crops.mask, turns, 0, "zeros")
    mask *= uniform(mask, 0, 1) >= settings.hide_outline
    return Crops(change(crops.post, turns, settings.shift), pre, mask, crops.has_pre)


def mixed(crops: Crops, targets: Tensor, share: float) -> tuple[Crops, Tensor]:
    """Blends some buildings, and their targets, with the next in the batch (mixup)."""
    own = torch.where(uniform(crops.post, 0, 1) < share, uniform(crops.post, 0.5, 1), 1.0)

    def blend(tensor: Tensor) -> Tensor:
        tensor = tensor.float()
        return tensor.roll(1, 0).lerp(tensor, own.view(-1, *[1] * (tensor.ndim - 1)))

    has_pre = crops.has_pre & (crops.has_pre.roll(1, 0) | (own.flatten() == 1))
    return Crops(blend(crops.post), blend(crops.pre), blend(crops.mask), has_pre), blend(targets)


def _turns(count: int, settings: Augmentation, device: torch.device) -> Tensor:
    quarter, fraction, zoom, mirror, resampled = torch.rand(5, count, device=device)
    quarter, mirror = quarter * settings.turn, mirror * settings.mirror
    # Half keep their pixels as they are: resampling blurs, and crops at inference are sharp.
    resampled = resampled.round()
    angle = ((4 * quarter).floor() + fraction * resampled * settings.rotate) * math.pi / 2
    scale = ((2 * zoom - 1) * settings.zoom * resampled).exp()
    cos, sin, sign = angle.cos() * scale, angle.sin() * scale, 1 - 2 * mirror.round()
    return torch.stack([cos * sign, -sin, sin * sign, cos], dim=1).view(-1, 2, 2)


def _moved(image: Tensor, turns: Tensor, shift: float, padding: str) -> Tensor:
    size = image.shape[-1]
    offset_px = (uniform(image, -shift, shift, channels=2)[..., 0] * size).round()
    matrices = torch.cat([turns, 2 * offset_px / size], dim=2)
    grid = functional.affine_grid(matrices, list(image.shape), align_corners=False)
    return functional.grid_sample(image.float(), grid, padding_mode=padding, align_corners=False)


def _recoloured(image: Tensor, settings: Augmentation) -> Tensor:
    def factor(spread: float, channels: int = 1) -> Tensor:
        return (uniform(image, -spread, spread, channels) * settings.colour).exp()

    grey = image.mean(dim=1, keepdim=True)
    seen = grey > 0
    if settings.blur:
        chosen = uniform(image, 0, 1) < settings.blur
        image = image.lerp_(blurred(image, 3), uniform(image, -0.7, 1) * chosen)  # or sharpens
    saturation, contrast, gain = factor(0.35), factor(0.3), factor(0.25) * factor(0.07, channels=3)
    base = grey * ((1 - saturation) * contrast) + grey.mean((2, 3), keepdim=True) * (1 - contrast)
    return image.mul_(saturation * contrast).add_(base).mul_(gain).clamp_(0, 255).mul_(seen.float())
