"""The three ways to adapt. Each learns from some rows of a store and gives a new model."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ...models.checkpoint import Checkpoint
from ...models.presets import FINE_TUNING
from ..data.store import CropStore
from ..footprints import Indices
from ..inference import Predictor
from ..progress import Progress
from ..training.loop import Lesson, Trainer
from .head import PULL, HeadProblem, Scaling, refit_head
from .influence import influence

# Fine-tuning looks at about this many crops at most, which a laptop does in minutes.
_MOST_CROPS = 40_000
_MOST_HISTORY_PER_LABEL = 5


@dataclass
class Adapter:
    """Each method learns from `rows`. The loss of `watched` rows is only logged."""

    start: Checkpoint
    store: CropStore
    labels: Indices
    history: Indices
    device: torch.device
    seed: int
    epochs: int | None
    progress: Progress  # of finding the embeddings
    # After data transfer: the influence of each row of `history`, and whether it was kept.
    selection: tuple[NDArray[np.float32], NDArray[np.bool_]] | None = None

    @cached_property
    def embeddings(self) -> Tensor:
        predictor = Predictor(self.start, self.device, self.progress)
        advance = self.progress.counter("Reading the labelled crops", len(self.labels))
        embeddings = torch.empty(len(self.labels), self.start.network.head.in_features)
        done = 0
        for batch in predictor.embeddings(self.store.stream(np.arange(len(self.labels)))):
            embeddings[done : done + len(batch)] = batch
            done += len(batch)
            advance(len(batch))
        return embeddings

    def head(self, rows: Indices, progress: Progress) -> Checkpoint:
        targets = self._targets(rows)[rows]
        return refit_head(self.start, self.embeddings[rows], targets, progress.check)

    def fine_tune(self, rows: Indices, watched: Indices, progress: Progress) -> Checkpoint:
        return self._trained(rows, watched, progress)

    def data_transfer(self, rows: Indices, watched: Indices, progress: Progress) -> Checkpoint:
        certain = self._one_hot()
        scaling = Scaling.of(self.embeddings[self.history])
        past, new = (
            HeadProblem.of(self.start, scaling, self.embeddings[each], certain[each])
            for each in (self.history, rows)
        )
        scores = influence(past, new, PULL, progress.check).numpy()
        # A class that the new labels lack always looks harmful, and must not be dropped.
        kept = (scores <= 0) | ~np.isin(self.labels[self.history], self.labels[rows])
        self.selection, helpful = (scores, kept), self.history[kept]
        progress.log(f"{len(helpful):,} of {len(self.history):,} historical buildings are kept.")
        drawn = np.random.default_rng(self.seed).permutation(helpful)
        drawn = drawn[: _MOST_HISTORY_PER_LABEL * len(rows)]
        # The new labels are repeated to make up half of each epoch.
        repeated = np.tile(rows, max(round(len(drawn) / len(rows)), 1))
        return self._trained(np.concatenate([repeated, drawn]), watched, progress)

    def _trained(self, rows: Indices, watched: Indices, progress: Progress) -> Checkpoint:
        network = copy.deepcopy(self.start.network)
        epochs = self.epochs or min(FINE_TUNING.epochs, math.ceil(_MOST_CROPS / len(rows)))
        lesson = Lesson(self.store, self.labels, rows, watched, self._targets(rows))
        trainer = Trainer(
            network, lesson, replace(FINE_TUNING, epochs=epochs), self.device, self.seed
        )
        trainer.fit(progress)
        return replace(self.start, network=network, temperature=1.0)

    def _one_hot(self) -> Tensor:
        return functional.one_hot(torch.from_numpy(self.labels), len(self.start.classes)).float()

    def _targets(self, rows: Indices) -> Tensor:
        """Labels say nothing of a class that they lack, so it keeps the starting model's share."""
        certain = self._one_hot()
        lacking = certain[rows].sum(dim=0) == 0
        if not lacking.any():
            return certain
        kept = self.start.probabilities(self.embeddings) * lacking
        return certain * (1 - kept.sum(dim=1, keepdim=True)) + kept
