"""What the networks that grade buildings have in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..crops import Crops
from ..network import Network
from .features import features_in, pooled_features
from .refinement import Refinement
from .settings import DamageArchitecture


class DamageNetwork(Network):
    """Grades a building with a linear head on its embedding. Subclasses make the embedding."""

    architecture: DamageArchitecture
    refinements: tuple[Refinement, ...] = ()  # they correct the head's result, one after another

    def embed_with_maps(self, crops: Crops) -> tuple[Tensor, list[Tensor]]:
        """Returns what the head reads, and the post-event feature maps from fine to coarse."""
        raise NotImplementedError

    def embed(self, crops: Crops) -> Tensor:
        """Returns what the head reads, followed by the pooled features."""
        embedding, maps = self.embed_with_maps(crops)
        features = pooled_features(maps, crops.mask * self.architecture.outline)
        return torch.cat([embedding.float(), features], dim=1)

    def add_head(self, width: int) -> None:
        """Adds the neck, which turns features of this width into the embedding, and the head."""
        architecture = self.architecture
        self.neck = nn.Sequential()
        for next_width in architecture.hidden:
            self.neck.extend([nn.Linear(width, next_width), nn.ReLU()])
            if architecture.batch_norm:
                self.neck.append(nn.BatchNorm1d(next_width))
            self.neck.append(nn.Dropout(architecture.dropout))
            width = next_width
        self.head = nn.Linear(width, self.class_count - (architecture.head == "ordinal"))

    def link(self, logits: Tensor) -> Tensor:
        """Turns the head's outputs into log-probabilities of the classes."""
        if self.architecture.head == "softmax":
            return logits.log_softmax(dim=-1)
        # Output k is the chance of passing class k, once it is reached.
        reached = functional.pad(functional.logsigmoid(logits).cumsum(dim=-1), (1, 0))
        return reached + functional.pad(functional.logsigmoid(-logits), (0, 1))

    def classify(self, embedding: Tensor) -> Tensor:
        found = self.link(self.head(embedding[:, : self.head.in_features]).float())
        for refinement in self.refinements:
            found = refinement(found, features_in(embedding)).log_softmax(dim=-1)
        return found

    def extra_metadata(self) -> dict[str, Any]:
        return {"refinements": [each.stored() for each in self.refinements]}

    def load_extra_metadata(self, metadata: Mapping[str, Any]) -> None:
        stored = metadata.get("refinements", ())
        self.refinements = tuple(Refinement.from_stored(n, self.class_count) for n in stored)


def pooled(features: Tensor, masks: Tensor) -> Tensor:
    """Returns each channel's mean over the crop, and then its mean over the footprint."""
    shares = functional.adaptive_avg_pool2d(masks.float(), features.shape[-1]) / 255
    weight = shares.to(features.dtype) + 1e-3
    on_footprint = (features * (weight / weight.sum((2, 3), keepdim=True))).sum((2, 3))
    return torch.cat([features.mean((2, 3)), on_footprint], dim=1)
