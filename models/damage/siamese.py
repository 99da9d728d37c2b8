"""A Siamese network: one backbone reads both dates, and small layers compare what it finds."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ..backbones import build_backbone, stage_outputs, stage_strides
from ..crops import Crops
from ..network import convolution_layer, memory_format_for, standardised
from .network import DamageNetwork, pooled
from .settings import SiameseArchitecture

_MAX_STRIDE = 16
_SIMILARITY_CHANNELS = 2

Stages = list[Tensor]  # the backbone's feature maps of one date, from fine to coarse


class _ResidualBlock(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(*convolution_layer(width, width, 3))

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + super().forward(features)  # type: ignore[no-untyped-call]
        return result


def _similarity(now: Tensor, before: Tensor) -> Tensor:
    """Returns two channels: ones, and how well the dates' features correlate in each cell."""
    first, second = (each.movedim(1, 3) for each in (now, before))
    first, second = (each - each.mean((1, 2), keepdim=True) for each in (first, second))
    lengths = (first * first).sum(dim=3) * (second * second).sum(dim=3)
    cosine = (first * second).sum(dim=3) * (lengths + 1e-2).rsqrt()
    return torch.stack([torch.ones_like(cosine), 4 * cosine - 2], dim=3).movedim(3, 1).type_as(now)


class SiameseNetwork(DamageNetwork):
    """Joins the features of the two dates at strides 4, 8 and 16, and pools them on the footprint.

    Without a pre-event crop, the same layers read the post-event features alone.
    """

    def __init__(
        self, architecture: SiameseArchitecture, crop_px: int, classes: int, **backbone_options: Any
    ) -> None:
        super().__init__(architecture, classes)
        strides = stage_strides(architecture.backbone)
        widths = architecture.join_widths
        stages = [n for n, each in enumerate(strides) if each <= _MAX_STRIDE][-len(widths) :]
        if not stages:
            raise ValueError(f"it has no stage with a stride of {_MAX_STRIDE} or less")
        self.backbone = build_backbone(
            architecture.backbone,
            stages,
            crop_px,
            with_mask=architecture.outline,
            **backbone_options,
        )
        channels = self.backbone.feature_info.channels()
        compared = [2 * each + _SIMILARITY_CHANNELS * architecture.similarity for each in channels]
        # A backbone's stages can be ten times as strong as the joins, which they would drown.
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(each) if architecture.similarity else nn.Identity() for each in channels
        )
        self._uses_similarity = architecture.similarity
        self.joins, width = nn.ModuleList(), 0
        for stage, count, next_width in zip(stages[:-1], compared, widths):
            stride = strides[stage + 1] // strides[stage]
            self.joins.append(convolution_layer(width + count, next_width, 3, stride))
            width = next_width
        last = widths[-1]
        self.joins.append(
            nn.Sequential(
                convolution_layer(width + compared[-1], last, 1),
                convolution_layer(last, last, 3),
                *(_ResidualBlock(last) for _ in range(architecture.residual_blocks)),
            )
        )
        self.mix = convolution_layer(last + channels[-1], architecture.date_width, 1)
        self.add_head(2 * architecture.date_width)

    @property
    def backbones(self) -> list[nn.Module]:
        return [self.backbone]

    def encode(self, images: Tensor, masks: Tensor) -> Stages:
        """Returns the feature maps of crops of either date."""
        dtype = next(self.backbone.parameters()).dtype
        planes = list(standardised(images).to(dtype).unbind(dim=1))
        if self.architecture.outline:
            planes.append(masks[:, 0].to(dtype) / 255)
        # Stacking is the fastest way to the channels-last layout.
        pixels = torch.stack(planes, dim=3).movedim(3, 1)
        pixels = pixels.contiguous(memory_format=memory_format_for(images.device))
        return [norm(n) for norm, n in zip(self.norms, stage_outputs(self.backbone, pixels))]

    def fuse(
        self, later: Stages, earlier: Stages, is_paired: Tensor, masks: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Returns the embedding and its feature map. `earlier` counts only where `is_paired`."""
        paired = is_paired.view(-1, 1, 1, 1).to(later[0].dtype)
        joined: Stages = []
        for join, now, before in zip(self.joins, later, earlier):
            parts = [*joined, now, (now - before) * paired]
            if self._uses_similarity:
                parts.append(_similarity(now, before) * paired)
            joined = [join(torch.cat(parts, dim=1))]
        features = self.mix(torch.cat([*joined, later[-1]], dim=1)).to(self.head.weight.dtype)
        return self.neck(pooled(features, masks * self.architecture.outline)), features

    def embed_with_maps(self, crops: Crops) -> tuple[Tensor, Stages]:
        post = pre = self.encode(crops.post, crops.mask)
        if self.architecture.uses_pre and crops.has_pre.any():
            pre = self.encode(crops.pre, crops.mask)
        embedding, mixed = self.fuse(post, pre, crops.has_pre, crops.mask)
        return embedding, [*post, mixed]

    def use_bfloat16(self) -> bool:
        for part in (self.backbone, self.norms, self.joins, self.mix):
            part.bfloat16()
        return True
