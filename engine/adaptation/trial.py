"""Runs a method of adapting so that its result can be judged on labels that it never saw."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...models.checkpoint import Checkpoint
from ..data.splits import folds
from ..evaluation.figures import Graded
from ..footprints import Indices
from ..inference import Predictor
from ..progress import Progress
from .methods import Adapter
from .verdict import Verdict, judge

_HEAD_FOLDS = 10
_TRAINING_FOLDS = 6


def try_method(
    adapter: Adapter, method: str, rows: Indices, progress: Progress
) -> tuple[Checkpoint, Verdict]:
    """A head is cheap, so every fold is held out in turn. A whole network holds out just one."""
    examples = [adapter.store.examples[row] for row in rows]
    start = adapter.start
    before = start.probabilities(adapter.embeddings[rows]).double().numpy()
    after = np.empty_like(before)
    if method == "head":
        fold, judged = (
            folds(examples, _HEAD_FOLDS, adapter.seed, progress),
            np.ones(len(rows), bool),
        )
        for held in (fold == each for each in np.unique(fold)):
            refit = adapter.head(rows[~held], progress)
            after[held] = refit.probabilities(adapter.embeddings[rows[held]])
        adapted = adapter.head(rows, progress)
    else:
        fold = folds(examples, _TRAINING_FOLDS, adapter.seed, progress)
        # Places differ in size, so take the fold that is nearest to its share.
        judged = fold == np.abs(np.bincount(fold) - len(rows) / _TRAINING_FOLDS).argmin()
        train = adapter.fine_tune if method == "fine-tune" else adapter.data_transfer
        adapted = train(rows[~judged], rows[judged], progress)
        predictor = Predictor(adapted, adapter.device, progress)
        after[judged] = predictor.probabilities(adapter.store.stream(rows[judged]))
    verdict = judge(*(Graded.of(examples, each, start.classes)[judged] for each in (before, after)))
    return replace(adapted, temperature=adapted.temperature * verdict.temperature), verdict
