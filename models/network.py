"""The twin network that grades a building from its post-event and pre-event crops."""

from __future__ import annotations

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from .crops import Crops
from .settings import Architecture


class Network(nn.Module):
    """What training and inference need of any model."""

    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        self.architecture, self.class_count = architecture, classes

    @property
    def uses_pre(self) -> bool:
        return self.architecture.pre != "unused"

    @property
    def backbones(self) -> list[nn.Module]:
        """The pretrained parts."""
        raise NotImplementedError

    def embed(self, crops: Crops) -> Tensor:
        """All of the heavy work."""
        raise NotImplementedError

    def classify(self, embedding: Tensor) -> Tensor:
        """The log-probabilities of the classes."""
        raise NotImplementedError

    def forward(self, crops: Crops) -> Tensor:
        return self.classify(self.embed(crops))


class Normaliser(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        for name, values in (("mean", architecture.mean), ("std", architecture.std)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        return (image - self.mean) / self.std


class DateEncoder(nn.Module):
    """Turns the crops of one date into a vector for each building."""

    def __init__(self, architecture: Architecture, input_px: int, **backbone_options: Any) -> None:
        super().__init__()
        self.uses_outline = architecture.outline
        self.input_px = input_px
        self.backbone = _backbone(architecture, input_px, **backbone_options)
        width = self.backbone.feature_info.channels()[-1] * (2 if architecture.outline else 1)
        self.width = architecture.date_width or width
        self.reduce = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, self.width), nn.ReLU())
            if architecture.date_width
            else nn.Identity()
        )
        self.normalise = Normaliser(architecture)

    def forward(self, image: Tensor, outline: Tensor) -> Tensor:
        pixels = self.normalise(image)
        outline = outline.to(pixels.dtype) / 255
        if self.uses_outline:
            pixels = torch.cat([pixels, outline], dim=1)
        pixels = pixels.contiguous(memory_format=torch.channels_last)
        if pixels.shape[-1] != self.input_px:
            pixels = functional.interpolate(pixels, self.input_px, mode="bilinear")
        features = self.backbone(pixels)[-1]
        if getattr(self.backbone, "output_fmt", "") == "NHWC":
            features = features.permute(0, 3, 1, 2)
        pooled = [features.mean((2, 3))]
        if self.uses_outline:
            weight = functional.adaptive_avg_pool2d(outline, features.shape[-1]) + 1e-3
            pooled.append((features * (weight / weight.sum((2, 3), keepdim=True))).sum((2, 3)))
        vectors: Tensor = self.reduce(torch.cat(pooled, dim=1))
        return vectors


def _backbone(architecture: Architecture, input_px: int, **options: Any) -> Any:
    name = architecture.backbone
    if timm.get_pretrained_cfg_value(name, "fixed_input_size"):
        options["img_size"] = input_px
    channels = 4 if architecture.outline else 3
    backbone = timm.create_model(
        name, features_only=True, out_indices=(-1,), in_chans=channels, **options
    )
    if architecture.outline and options.get("pretrained"):
        # timm spreads the colour filters over four channels. Start from the pretrained ones.
        first = next(each for each in backbone.modules() if isinstance(each, nn.Conv2d))
        with torch.no_grad():
            first.weight[:, :3] *= 4 / 3
            first.weight[:, 3] = 0
    return backbone


class DamageNetwork(Network):
    """crops → a vector for each date → one embedding → log-probabilities of the classes."""

    def __init__(
        self, architecture: Architecture, crop_px: int, classes: int, **backbone_options: Any
    ) -> None:
        super().__init__(architecture, classes)
        dates = 2 if architecture.pre == "separate" else 1
        input_px = architecture.input_px or crop_px
        encoders = [DateEncoder(architecture, input_px, **backbone_options) for _ in range(dates)]
        self.encoders = nn.ModuleList(encoders)
        width: int = encoders[0].width
        if self.uses_pre:
            width = 2 * width + 1
        self.neck = nn.Sequential()
        for next_width in architecture.hidden:
            self.neck.extend([nn.Linear(width, next_width), nn.ReLU()])
            if architecture.batch_norm:
                self.neck.append(nn.BatchNorm1d(next_width))
            self.neck.append(nn.Dropout(architecture.dropout))
            width = next_width
        self.head = nn.Linear(width, classes - (architecture.head == "ordinal"))

    @property
    def backbones(self) -> list[nn.Module]:
        return [encoder.get_submodule("backbone") for encoder in self.encoders]

    def encode(self, crops: Crops, with_pre: bool) -> tuple[Tensor, Tensor]:
        """The vectors of the post and the pre crops. The latter mean nothing without `has_pre`."""
        encode_post, encode_pre = self.encoders[0], self.encoders[-1]
        if not (with_pre and self.uses_pre):
            post = encode_post(crops.post, crops.outline)
            return post, post
        # Post crops stand in for missing ones, so that black crops don't skew batch statistics.
        pre = torch.where(crops.has_pre.view(-1, 1, 1, 1), crops.pre, crops.post)
        if encode_pre is not encode_post:
            return encode_post(crops.post, crops.outline), encode_pre(pre, crops.outline)
        both = encode_post(torch.cat([crops.post, pre]), crops.outline.repeat(2, 1, 1, 1))
        return both[: len(crops)], both[len(crops) :]

    def fuse(self, post: Tensor, pre: Tensor, has_pre: Tensor) -> Tensor:
        """The embedding that the head reads."""
        if self.uses_pre:
            present = has_pre[:, None].to(post.dtype)
            post = torch.cat([post, (post - pre) * present, present], dim=1)
        embedding: Tensor = self.neck(post)
        return embedding

    def embed(self, crops: Crops) -> Tensor:
        return self.fuse(*self.encode(crops, bool(crops.has_pre.any())), crops.has_pre)

    def link(self, logits: Tensor) -> Tensor:
        """The head's outputs as log-probabilities of the classes."""
        if self.architecture.head == "softmax":
            return logits.log_softmax(dim=-1)
        # Output k is the chance of passing class k, once it is reached.
        reached = functional.pad(functional.logsigmoid(logits).cumsum(dim=-1), (1, 0))
        return reached + functional.pad(functional.logsigmoid(-logits), (0, 1))

    def classify(self, embedding: Tensor) -> Tensor:
        return self.link(self.head(embedding).float())
