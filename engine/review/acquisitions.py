"""Decides whether verdicts were given on the acquisition that a layer's rows were graded from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...spec.fields import Status
from ...spec.image_keys import date_in_key, key_in
from ...spec.reviews import Review
from ..crops.fingerprints import Fingerprints
from ..types import Mask

# Correlations of fingerprints. docs/benchmarks.md gives those of real imagery.
_SAME, _NEARLY_SAME, _DIFFERENT = 0.95, 0.88, 0.75
# Shares of the buildings that can be compared.
_ALMOST_ALL, _MOST, _SOME = 0.9, 0.7, 0.25
_MUCH_MORE_SEEN = 0.1


@dataclass(frozen=True)
class ImageComparison:
    """How the verdicts given on one image relate to the rows graded from one image."""

    is_same: Mask  # for each verdict: its building looks the same in both
    in_doubt: bool  # the other verdicts may be of this acquisition too


def is_same_acquisition(ids: Sequence[str | None], others: Sequence[str | None]) -> bool:
    """Returns whether two lists of `dmg_img_id`, of the same buildings, show one acquisition."""
    similarity = Fingerprints.of(ids).similarity(Fingerprints.of(others))
    known = similarity[np.isfinite(similarity)]
    return bool(len(known) and (known >= _SAME).mean() >= _MOST)


def compare_images(reviews: Sequence[Review], row_ids: Sequence[str | None]) -> ImageComparison:
    """Compares verdicts of one image with the `dmg_img_id` of their rows, also of one image.

    All the buildings together decide, so that one chance likeness or flaw does not. But a mosaic
    may have changed only in part, so a building that is clearly different is never the same.
    """
    none = np.zeros(len(reviews), bool)
    keys = key_in(reviews[0].image), key_in(row_ids[0])
    given, rows = Fingerprints.of([each.image for each in reviews]), Fingerprints.of(row_ids)
    similarity = given.similarity(rows)
    known = similarity[np.isfinite(similarity)]
    same_share = (known >= _SAME).mean() if len(known) else float(keys[0] == keys[1])
    dates = set(map(date_in_key, keys))
    are_of_two_days = len(dates - {""}) == 2

    if same_share >= (_ALMOST_ALL if are_of_two_days else _MOST):
        # "Can't tell" says nothing about ground that the reviewer's image did not show.
        is_unclear = np.array([each.verdict == Status.UNCLEAR.value for each in reviews])
        shows_more = rows.seen_share > given.seen_share + _MUCH_MORE_SEEN
        return ImageComparison(~((similarity < _DIFFERENT) | (is_unclear & shows_more)), False)
    if not len(known):
        may_be_same = not keys[1] or bool((given.seen_share * rows.seen_share).any())
        return ImageComparison(none, may_be_same)
    if are_of_two_days:
        return ImageComparison(none, False)
    in_doubt = ((known >= _NEARLY_SAME) & (known < _SAME)).mean() > 1 / 3
    is_partly_same = same_share >= _SOME and not in_doubt
    is_identical = np.isclose(given.levels, rows.levels, equal_nan=True).all(axis=(1, 2))
    looks_same = (similarity >= _SAME) | (is_identical & (rows.seen_share > 0))
    return ImageComparison(looks_same & is_partly_same, bool(in_doubt))
