"""The loss of a batch, for a network that finds buildings."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..settings import Schedule
from ..task import Teacher, TrainingBatch
from .network import CORE, FOOTPRINT, BuildingNetwork, mask_targets

# The rim is where neighbours are told apart, and it covers little of the ground.
_RIM_WEIGHT = 1.5
# One wrong pixel in a narrow gap joins two buildings, and a few lose a small one.
_GAP_WEIGHT, _SMALL_WEIGHT = 5.0, 2.0
_NARROW_PX = 10


def building_loss(
    network: BuildingNetwork,
    batch: TrainingBatch,
    _schedule: Schedule,
    _teachers: Sequence[Teacher],
) -> Tensor:
    """Returns the cross-entropy plus the Dice loss of both maps, over the known pixels."""
    logits = network.logits(batch.crops.post)
    is_known, targets = mask_targets(batch.crops.mask)
    rim = targets[:, FOOTPRINT, None] - targets[:, CORE, None]
    gaps, small = _narrow_parts(targets[:, CORE, None])
    weights = is_known * (1 + _RIM_WEIGHT * rim + _GAP_WEIGHT * gaps + _SMALL_WEIGHT * small)
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, weights)
    found, over = logits.sigmoid() * is_known, (0, 2, 3)
    dice = (2 * (found * targets).sum(over) + 1) / ((found + targets).sum(over) + 1)
    return entropy / is_known.float().mean().clamp(min=0.01) + 1 - dice.mean()


def _narrow_parts(cores: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the narrow gaps between the cores, and the narrow parts of the cores themselves."""

    def grown(masks: Tensor) -> Tensor:
        side = _NARROW_PX // 2
        return functional.max_pool2d(masks, side, 1, side // 2)

    # At half the size, and with the pictures as channels, pooling is much faster.
    halved = cores[None, :, 0, ::2, ::2].contiguous(memory_format=torch.channels_last)
    gaps, small = (
        functional.interpolate(each, scale_factor=2.0).transpose(0, 1)
        for each in (-grown(-grown(halved)) - halved, halved - grown(-grown(-halved)))
    )
    return gaps * (1 - cores), small * cores
