"""What is known of each building of a damage layer, from its fields and from a review file."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...spec.fields import DOUBT, IMAGE_ID, KNOWN_GRADE, UNCONFIRMED, Status
from ...spec.image_keys import key_in
from ...spec.reviews import CHECK, VERDICTS, Review, ReviewFile
from ..damage.columns import NO_GRADE, grades_in
from ..geometry.footprints import Footprints
from ..io.vectors.layers import Layer
from ..runtime.progress import Progress
from ..types import Floats, Indices, Mask
from .matching import MatchedReviews
from .sampling import CheckSample, SamplingDesign

# A verdict is an index of VERDICTS here, so a grade stands for itself.
NO_VERDICT = -1
UNCLEAR, NO_BUILDING = VERDICTS.index(Status.UNCLEAR), VERDICTS.index(Status.NO_BUILDING)
REVIEW_FIELDS = ("dmg_status", "dmg_model", "dmg_base", "dmg_review", KNOWN_GRADE, IMAGE_ID, DOUBT)


@dataclass(frozen=True)
class ReviewHistory:
    """The verdict on each building, and the order in which the verdicts became known."""

    verdicts: Indices  # the newest, or NO_VERDICT
    steps: Indices  # 0 if known before any review, then 1 for the first reviewed building, …
    is_check: Mask  # its first verdict was a blind one, from the sample that stands for it


@dataclass(frozen=True)
class ReviewedLayer:
    """A damage layer that was read with `damage` and REVIEW_FIELDS, and its reviews."""

    layer: Layer
    footprints: Footprints
    matched: MatchedReviews
    samples: list[CheckSample]

    @staticmethod
    def read(
        layer: Layer, path: str | None, carry_over: str = "auto", progress: Progress | None = None
    ) -> ReviewedLayer:
        """Reads the review file, if there is one. See `MatchedReviews.on_images` for the rest."""
        footprints = layer.footprints()
        image_ids = layer.columns.get(IMAGE_ID) or [None] * len(footprints)
        matched = MatchedReviews.read(path, footprints, progress or Progress())
        samples = (
            [CheckSample.of(each) for each in ReviewFile(Path(path)).samples()] if path else []
        )
        matched = matched.on_images(image_ids, carry_over, progress)
        return ReviewedLayer(layer, footprints, matched, samples)

    @cached_property
    def lon_lat(self) -> Floats:
        """A point inside each building."""
        return self.footprints.inner_points(np.arange(len(self.footprints)))

    @cached_property
    def status(self) -> NDArray[Any]:
        """The values of `dmg_status`."""
        return np.array(self.layer.columns.get("dmg_status", [None] * len(self.footprints)), object)

    def grades(self, field: str) -> Indices:
        """Returns each building's grade in a field, or NO_GRADE where it has none."""
        if field not in self.layer.columns:
            return np.full(len(self.footprints), NO_GRADE)
        return grades_in(self.layer, field)

    @cached_property
    def is_duplicate(self) -> Mask:
        """Whether another row shows the same building, and counts in its place."""
        has_result = (self.grades("damage") != NO_GRADE) | np.isin(self.status, VERDICTS)
        has_result[list(self.matched.reviews)] = True
        return self.footprints.duplicates(preferred=has_result)

    @cached_property
    def base_grades(self) -> Indices:
        """The model's grades before any verdict taught it, with NO_GRADE where it gave none."""
        fields = ("dmg_base", "dmg_model", "damage")
        grades = self.grades(next(each for each in fields if each in self.layer.columns))
        return np.where(self.is_duplicate, NO_GRADE, grades)

    @cached_property
    def is_graded(self) -> Mask:
        """Whether the model graded each building, so that a sample should stand for it."""
        return np.asarray((self.base_grades != NO_GRADE) & np.isfinite(self.lon_lat).all(axis=1))

    @cached_property
    def design(self) -> SamplingDesign:
        """The sample that stands for each graded building."""
        reviews = (each for reviews in self.matched.reviews.values() for each in reviews)
        checks = Counter(each.sample for each in reviews if each.queue == CHECK)
        return SamplingDesign.of(
            self.samples, checks, self.footprints, self.lon_lat, self.is_graded
        )

    @cached_property
    def history(self) -> ReviewHistory:
        """The verdicts that count. Those that only the layer holds are known from the start."""
        verdicts = self._verdicts_in_layer.copy()
        reviews = {n: each for n, each in self.matched.reviews.items() if not self.is_duplicate[n]}
        steps, is_check = np.zeros(len(verdicts), np.intp), np.zeros(len(verdicts), bool)
        firsts = {building: each[0] for building, each in reviews.items()}
        for building, each in reviews.items():
            verdicts[building] = VERDICTS.index(each[-1].verdict)
        for building, check in self.outdated_checks.items():
            verdicts[building], firsts[building] = UNCLEAR, check
        by_time = sorted(firsts, key=lambda building: (firsts[building].time, building))
        steps[by_time] = np.arange(len(by_time)) + 1
        is_check[by_time] = [self._is_check(firsts[each], each) for each in by_time]
        # A survey reached its buildings whether or not they were checked, so no check stands for
        # them.
        is_surveyed = self.grades(KNOWN_GRADE) != NO_GRADE
        steps[is_surveyed], is_check[is_surveyed] = 0, False
        return ReviewHistory(verdicts, steps, is_check)

    @cached_property
    def has_verdict(self) -> Mask:
        """Whether each building has a verdict that counts, so that nobody need look at it."""
        found = self._verdicts_in_layer != NO_VERDICT
        found[list(self.matched.reviews)] = True
        return np.asarray(found)

    @cached_property
    def _verdicts_in_layer(self) -> Indices:
        verdicts = self.grades("dmg_review")
        verdicts[(self.status == VERDICTS[UNCLEAR]) & self.is_graded] = UNCLEAR
        doubts = np.array(self.layer.columns.get(DOUBT, [None] * len(verdicts)), object)
        verdicts[(self.status == VERDICTS[NO_BUILDING]) & (doubts != UNCONFIRMED)] = NO_BUILDING
        verdicts[self.is_duplicate] = NO_VERDICT
        return verdicts

    def _is_check(self, review: Review, building: int) -> bool:
        index, design = self.design.sample[building], self.design
        own = (design.samples[index].uid, design.unit[building]) if index >= 0 else None
        return review.queue == CHECK and (review.sample, review.unit) == own

    @cached_property
    def outdated_checks(self) -> dict[int, Review]:
        """The checks of buildings that look different now, in an image that changed in part.

        They count as "can't tell". The checks of unchanged buildings must not stand for them.
        """
        kept = (each for reviews in self.matched.reviews.values() for each in reviews)
        images = {key_in(each.image) for each in kept if each.queue == CHECK}
        return {
            building: reviews[0]
            for building, reviews in self.matched.set_aside.items()
            if not self.has_verdict[building]
            and key_in(reviews[0].image) in images
            and self._is_check(reviews[0], building)
        }
