"""Whether an adapted model is really better than the one that it started from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from ..evaluation.figures import Figures, Graded, headline
from ..training.calibration import fit_temperature
from ..windows import Floats


@dataclass(frozen=True)
class Verdict:
    before: Figures
    after: Figures
    is_better: bool
    temperature: float  # by which the adapted model's own is to be multiplied


def judge(before: Graded, after: Graded) -> Verdict:
    """Both grade the same labels, which neither learned from.

    On few labels a count of right answers is mostly luck, so the loss must fall by more than its
    standard error, and the grades must not get worse. Both are calibrated first: a model that is
    merely less sure of itself is no better, and nor is one that does no better than guessing.
    """
    (_, losses_before), (temperature, losses_after) = map(_calibrated_losses, (before, after))
    gains = np.stack([losses_before, np.full_like(losses_after, np.log(len(after.classes)))])
    gains -= losses_after
    old, new = headline(before), headline(after)
    is_better = (
        all(each.mean() > max(each.std() / np.sqrt(len(each)), 1e-3) for each in gains)
        and new["accuracy"] + new["macro_f1"] > old["accuracy"] + old["macro_f1"]
    )
    old["log_loss"], new["log_loss"] = float(losses_before.mean()), float(losses_after.mean())
    return Verdict(old, new, bool(is_better), temperature)


def _calibrated_losses(graded: Graded) -> tuple[float, Floats]:
    outputs, labels = (
        torch.tensor(graded.probabilities).clamp(min=1e-12).log(),
        torch.tensor(graded.truth),
    )
    temperature, _ = fit_temperature(outputs, labels)
    losses = functional.cross_entropy(outputs / temperature, labels, reduction="none")
    return temperature, losses.numpy()
