"""What every network has in common, whatever its task."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .crops import Crops
from .settings import Architecture


class Network(nn.Module):
    """What training and inference need of a network of any task."""

    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        self.architecture, self.class_count = architecture, classes

    @property
    def backbones(self) -> list[nn.Module]:
        """The parts of the network that are pretrained."""
        raise NotImplementedError

    def embed(self, crops: Crops) -> Tensor:
        """Returns the features that `classify` reads. This is nearly all of the work."""
        raise NotImplementedError

    def classify(self, embedding: Tensor) -> Tensor:
        """Returns the log-probabilities of the classes."""
        raise NotImplementedError

    def forward(self, crops: Crops) -> Tensor:
        return self.classify(self.embed(crops))

    def predictions(self, crops: Crops, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Returns what validation scores: rows of log-probabilities, and each row's true class."""
        return self(crops), labels

    def use_bfloat16(self) -> bool:
        """Switches the convolutions to bfloat16 for inference, and returns whether it could."""
        return False

    def extra_metadata(self) -> dict[str, Any]:
        """Returns the values beside its weights that a checkpoint must keep."""
        return {}

    def load_extra_metadata(self, metadata: Mapping[str, Any]) -> None:
        """Takes the values of `extra_metadata` back. Raises ValueError if they make no sense."""


class Normaliser(nn.Module):
    """Stacks and standardises the crops of one or two dates, and perhaps a mask."""

    mean: Tensor
    std: Tensor

    def __init__(self, architecture: Architecture, dates: int = 1, outlines: int = 0) -> None:
        super().__init__()
        means = [*architecture.mean] * dates + [0.0] * outlines
        stds = [*architecture.std] * dates + [1.0] * outlines
        for name, values in (("mean", means), ("std", stds)):
            self.register_buffer(name, 255 * torch.tensor(values).view(-1, 1, 1), persistent=False)

    def forward(self, *planes: Tensor) -> Tensor:
        pixels = torch.cat(planes, dim=1).to(self.mean.dtype).sub_(self.mean).div_(self.std)
        return pixels.contiguous(memory_format=memory_format_for(pixels.device))


def standardised(images: Tensor) -> Tensor:
    """Gives each crop the same brightness and contrast, so that haze and dim light matter little.

    Its mean colour is kept as a tint. Black pixels are unseen, and count for nothing.
    """
    some = images[:, :, ::4, ::4].float()
    seen = (some.amax(dim=1, keepdim=True) > 0).float()
    count = seen.sum((2, 3), keepdim=True) + 1e-3
    mean = some.sum((2, 3), keepdim=True) / count
    variance = ((some - mean).square().mean(dim=1, keepdim=True) * seen).sum((2, 3), keepdim=True)
    grey, scale = mean.mean(dim=1, keepdim=True), 1 / (1.2 * (variance / count).sqrt() + 10)
    return (
        images.to(torch.float32, copy=True)
        .mul_(scale)
        .add_((mean - grey) / (grey + 20) - mean * scale)
    )


def convolution_layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """Returns a convolution with its batch normalisation and ReLU."""
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def memory_format_for(device: torch.device) -> torch.memory_format:
    """Channels-last is faster, but gives wrong gradients on MPS in many versions of PyTorch."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last
