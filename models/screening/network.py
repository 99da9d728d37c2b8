"""A small fully convolutional network that screens imagery for what cannot be seen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..crops import Crops
from ..network import Network, convolution_layer, memory_format_for
from ..settings import Architecture

CLEAR, OBSCURED, NO_PHOTOGRAPH = range(3)
CELL_PX = 16
# A mask has at least this value on the footprint. In training, the rest of it says how far each
# pixel is obscured.
FOOTPRINT_VALUE = 128
_PATCH_PX = 4


@dataclass(frozen=True)
class ScreeningArchitecture(Architecture):
    network: ClassVar[str] = "screening"

    backbone: str = "none"
    hidden: tuple[int, ...] = (16, 32, 32, 32, 32)

    def has_known_backbone(self) -> bool:
        return self.backbone == "none"

    def fitted_to(self, **_: bool) -> ScreeningArchitecture:
        return self


class ScreeningNetwork(Network):
    """Classes each cell of a picture as clear, obscured, or no photograph.

    It reads the mean colour of small patches, and the strength of learned textures in them.
    """

    colours: Tensor

    def __init__(
        self, architecture: ScreeningArchitecture, _crop_px: int, classes: int, **_: Any
    ) -> None:
        super().__init__(architecture, classes)
        widths = architecture.hidden
        self.textures = nn.Parameter(0.15 * torch.randn(widths[0] - 3, 3, _PATCH_PX, _PATCH_PX))
        colours = torch.eye(3).view(3, 3, 1, 1).repeat(1, 1, _PATCH_PX, _PATCH_PX) / _PATCH_PX**2
        self.register_buffer("colours", colours, persistent=False)
        self.layers = nn.Sequential(nn.BatchNorm2d(widths[0]))
        for depth, pair in enumerate(zip(widths, widths[1:])):
            self.layers.append(convolution_layer(*pair, kernel=3, stride=2 if depth < 2 else 1))
        self.head = nn.Conv2d(widths[-1], classes, 1)

    @property
    def backbones(self) -> list[nn.Module]:
        return []

    def cells(self, pictures: Tensor) -> Tensor:
        """Returns log-probabilities as (picture, class, row, column), for pixels of about 0.5 m."""
        pixels = pictures.to(self.textures.dtype, memory_format=torch.contiguous_format)
        filters = torch.cat(
            [self.colours, self.textures - self.textures.mean((2, 3), keepdim=True)]
        )
        # On a log scale, no grain differs from faint grain as much as that does from rubble.
        features = functional.conv2d(pixels, filters.contiguous(), stride=_PATCH_PX)
        features = features.abs().add_(0.5).log()
        features = features.contiguous(memory_format=memory_format_for(pictures.device))
        logits: Tensor = self.head(self.layers(features))
        return logits.float().log_softmax(dim=1)

    def embed(self, crops: Crops) -> Tensor:
        """Returns the probability of each class, as a mean over the footprint."""
        return footprint_mean(self.cells(crops.post).exp(), footprint_weights(crops.mask))

    def classify(self, embedding: Tensor) -> Tensor:
        return embedding.clamp(min=1e-6).log()


def footprint_weights(masks: Tensor) -> Tensor:
    """Returns each cell's share of the footprint. Without a footprint, the middle cells count."""
    weights = functional.avg_pool2d((masks >= FOOTPRINT_VALUE - 0.5).float(), CELL_PX)
    middle = slice((weights.shape[-1] - 1) // 2, weights.shape[-1] // 2 + 1)
    weights[..., middle, middle] += 1e-3
    return weights / weights.sum((2, 3), keepdim=True)


def footprint_mean(cells: Tensor, weights: Tensor) -> Tensor:
    return (cells * weights).sum((2, 3))
