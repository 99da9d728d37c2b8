"""Random changes to a batch that stand in for other views, sensors and seasons."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from ...models.crops import Crops
from ...models.settings import Augmentation


def augmented(crops: Crops, settings: Augmentation, with_pre: bool) -> Crops:
    """Both dates turn together. Each is shifted and coloured on its own, as real pairs are."""
    turns = _turns(len(crops), settings, crops.post.device)

    def change(image: Tensor, shift: float) -> Tensor:
        return _recoloured(_moved(image, turns, shift, "reflection"), settings)

    outline = _moved(crops.outline, turns, 0, "zeros")
    return Crops(
        change(crops.post, settings.shift),
        change(crops.pre, settings.shift / 2) if with_pre else crops.pre,
        outline * (_uniform(outline, 0, 1) >= settings.hide_outline),
        crops.has_pre,
    )


def mixed(crops: Crops, targets: Tensor, share: float) -> tuple[Crops, Tensor]:
    """Blends some buildings, and their targets, with the next in the batch (mixup)."""
    own = torch.where(_uniform(crops.post, 0, 1) < share, _uniform(crops.post, 0.5, 1), 1.0)

    def blend(tensor: Tensor) -> Tensor:
        tensor = tensor.float()
        return tensor.roll(1, 0).lerp(tensor, own.view(-1, *[1] * (tensor.ndim - 1)))

    has_pre = crops.has_pre & (crops.has_pre.roll(1, 0) | (own.flatten() == 1))
    return Crops(blend(crops.post), blend(crops.pre), blend(crops.outline), has_pre), blend(targets)


def _uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(low, high)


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
    offset_px = (_uniform(image, -shift, shift, channels=2)[..., 0] * size).round()
    matrices = torch.cat([turns, 2 * offset_px / size], dim=2)
    steps = (torch.arange(size, device=image.device) * 2 + 1) / size - 1
    across, down, origin = matrices[:, None, None].unbind(-1)
    grid = across * steps.view(1, -1, 1) + (down * steps.view(-1, 1, 1) + origin)
    return functional.grid_sample(image.float(), grid, padding_mode=padding, align_corners=False)


def _recoloured(image: Tensor, settings: Augmentation) -> Tensor:
    def factor(spread: float, channels: int = 1) -> Tensor:
        return (_uniform(image, -spread, spread, channels) * settings.colour).exp()

    grey = image.mean(dim=1, keepdim=True)
    seen = grey > 0
    if settings.blur:
        soft = functional.avg_pool2d(image, 3, 1, 1, count_include_pad=False)
        chosen = _uniform(image, 0, 1) < settings.blur
        image = image.lerp(soft, _uniform(image, -0.7, 1) * chosen)  # below zero it sharpens
    image = grey.lerp(image, factor(0.35))
    image = grey.mean((2, 3), keepdim=True).lerp(image, factor(0.3))
    return (image * (factor(0.25) * factor(0.07, channels=3))).clamp_(0, 255) * seen
