"""Tries a method of adapting on labels that it never sees, before it is trusted with them all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...models.checkpoint import Checkpoint
from ..data.splits import folds
from ..evaluation.figures import Graded
from ..footprints import Indices
from ..progress import Progress
from .methods import Adapter
from .verdict import Verdict, judge

_REFIT_FOLDS, _TRAINING_FOLDS = 10, 3
# Training is slow, so the trial ends once this many labels have been held out.
_ENOUGH_HELD_OUT = 250


def try_method(
    adapter: Adapter, method: str, rows: Indices, progress: Progress
) -> tuple[Checkpoint | None, Verdict]:
    """Folds are held out in turn. Only if that proves the method is a model made, from all."""
    methods: dict[str, Callable[[Indices, Progress], Checkpoint]] = {
        "head": adapter.head,
        "fine-tune": adapter.fine_tune,
        "data-transfer": adapter.data_transfer,
    }
    start, examples = adapter.start, [adapter.store.examples[row] for row in rows]
    is_refit = method == "head" and not start.window_m
    fold = folds(examples, _REFIT_FOLDS if is_refit else _TRAINING_FOLDS, adapter.seed, progress)
    held_out = np.bincount(fold).cumsum()
    trials = len(held_out) if is_refit else 1 + int((held_out[:-1] < _ENOUGH_HELD_OUT).sum())
    parts = [progress.part(n / (trials + 1), (n + 1) / (trials + 1)) for n in range(trials + 1)]

    before = start.probabilities(adapter.embeddings[rows]).double().numpy()
    after = np.empty_like(before)
    for trial in range(trials):
        held = fold == trial
        if not is_refit:
            progress.log(f"Trial {trial + 1} of {trials}, with {held.sum():,} labels held out.")
        model = methods[method](rows[~held], parts[trial])
        embeddings = (
            adapter.embeddings[rows[held]] if is_refit else adapter.embed(model, rows[held])
        )
        after[held] = model.probabilities(embeddings)
    verdict = judge(
        *(Graded.of(examples, each, start.classes)[fold < trials] for each in (before, after))
    )
    if not verdict.is_better:
        return None, verdict
    progress.log("The trial shows a gain. Learning from all the labels.")
    adapted = methods[method](rows, parts[-1])
    return replace(adapted, temperature=adapted.temperature * verdict.temperature), verdict
