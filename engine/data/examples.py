"""A labelled building. Its crops are cut only when they are asked for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np

from ...models.crops import Crops
from ...models.settings import CropRule
from ..footprints import Indices
from ..parallel import ordered_map

_PIXELS_PER_TASK = 3_000_000


class Source(Protocol):
    """Where the crops of some examples come from."""

    crop_rule: CropRule | None  # the rule that they were cut with already, if that is known
    pixel_m: float | None  # the ground resolution, if it is known

    def cut(self, keys: Indices, rule: CropRule) -> list[tuple[Indices, Crops]]:
        """The crops of those that can be seen, each batch with its positions in `keys`."""
        ...


@dataclass(frozen=True)
class Example:
    source: Source
    key: int
    name: str
    grade: int
    event: str
    split: str | None
    place: str  # neighbours share one, and are never split between training and validation
    has_pre: bool
    attributes: Mapping[str, object]


def cut_examples(
    examples: Sequence[Example], rule: CropRule, workers: int
) -> Generator[tuple[Indices, Crops]]:
    """The crops of those that can be seen, each batch with its positions in `examples`."""
    by_source: dict[Source, list[int]] = defaultdict(list)
    for position, example in enumerate(examples):
        by_source[example.source].append(position)
    most = max(_PIXELS_PER_TASK // rule.size_px**2, 1)
    tasks = (
        np.array(positions[start : start + most])
        for positions in by_source.values()
        for start in range(0, len(positions), most)
    )

    def cut(positions: Indices) -> list[tuple[Indices, Crops]]:
        keys = np.array([examples[position].key for position in positions])
        batches = examples[positions[0]].source.cut(keys, rule)
        return [(positions[rows], crops) for rows, crops in batches]

    yield from chain.from_iterable(ordered_map(cut, tasks, workers))
