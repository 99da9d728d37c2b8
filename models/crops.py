"""A batch of buildings, as a network takes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Crops:
    """Images are (building, channel, row, column), from 0 to 255. What is unseen is black."""

    post: Tensor
    pre: Tensor
    outline: Tensor  # one channel: 255 inside the footprint, and all 0 where it is not known
    has_pre: Tensor

    def __len__(self) -> int:
        return len(self.post)

    def __getitem__(self, rows: slice | Tensor) -> Crops:
        return self.map(lambda tensor: tensor[rows])

    @property
    def tensors(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.post, self.pre, self.outline, self.has_pre

    def map(self, change: Callable[[Tensor], Tensor]) -> Crops:
        return Crops(*map(change, self.tensors))

    @staticmethod
    def of_pictures(post: Tensor) -> Crops:
        """Without outlines or pre crops."""
        return Crops(post, post, torch.zeros_like(post[:, :1]), torch.zeros(len(post)).bool())

    @staticmethod
    def join(batches: Sequence[Crops]) -> Crops:
        return Crops(*map(torch.cat, zip(*(batch.tensors for batch in batches))))
