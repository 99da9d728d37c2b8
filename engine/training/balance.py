"""How often each example is drawn, and how much it counts, when the classes are uneven."""

from __future__ import annotations

import numpy as np

from ..types import Floats, Indices, Mask

_TEMPERING, _MIN_GROUP = 0.45, 80


def draw_epoch(
    labels: Indices, events: Indices, imbalance: str, generator: np.random.Generator
) -> Indices:
    """Returns the positions of one epoch's examples, shuffled.

    `temper` goes about half way to drawing each class of each event equally often.
    """
    counts = np.bincount(labels)
    if imbalance in ("resample", "temper"):
        chances = _tempered(labels, events) if imbalance == "temper" else 1 / counts[labels]
        return generator.choice(len(labels), len(labels), p=chances / chances.sum())
    order = generator.permutation(len(labels))
    if imbalance == "downsample":
        rarest = counts[counts > 0].min()
        kept = [order[labels[order] == label][:rarest] for label in np.flatnonzero(counts)]
        return generator.permutation(np.concatenate(kept))
    return order


def _tempered(labels: Indices, events: Indices) -> Floats:
    groups = events * (labels.max() + 1) + labels
    return np.asarray(np.bincount(groups)[groups].clip(min=_MIN_GROUP) ** -_TEMPERING)


def class_weights(labels: Indices, imbalance: str) -> Floats:
    """A weight for each example, with a mean of 1."""
    weights = 1 / np.bincount(labels)[labels] if imbalance == "cost" else np.ones(len(labels))
    return np.asarray(weights / weights.mean())


def pair_weights(labels: Indices, has_pre: Mask) -> Floats:
    """Gives the examples with a pre image the same mix of classes as all of them.

    Otherwise a missing pre image would itself come to suggest a grade.
    """
    share_with_pre = (np.bincount(labels, has_pre) + 1) / (np.bincount(labels) + 1)
    return np.asarray((has_pre.mean() / share_with_pre[labels]).clip(0.25, 4))
