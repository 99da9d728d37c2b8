"""Decides what each row of a damage layer counts as."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...spec.errors import UserError
from ...spec.fields import IMAGE_ID
from ...spec.grades import GRADES
from ...spec.image_keys import date_in_key, key_in
from ...spec.reviews import VERDICTS
from ..damage.columns import NO_GRADE
from ..geometry.shapes import in_chunks
from ..review.reviewed_layer import NO_BUILDING, NO_VERDICT, UNCLEAR, ReviewedLayer, ReviewHistory
from ..types import Floats, Indices, Mask

# A row counts as a grade, as NO_BUILDING, or as one of these.
NOT_ASSESSED, DUPLICATE, TOO_SMALL = UNCLEAR, len(VERDICTS), len(VERDICTS) + 1
KINDS = TOO_SMALL + 1


@dataclass(frozen=True)
class CountedBuildings:
    """The rows of a damage layer, after the newest verdicts."""

    reviewed: ReviewedLayer
    kinds: Indices
    status: NDArray[Any]
    image_dates: NDArray[Any]  # of the image that each was graded from; empty if it is not known

    @staticmethod
    def of(reviewed: ReviewedLayer, min_area_m2: float) -> CountedBuildings:
        """A footprint on which only the model saw no building counts as not assessed."""
        kinds, status = reviewed.grades("damage").copy(), reviewed.status.copy()
        kinds[kinds == NO_GRADE] = NOT_ASSESSED
        kinds[reviewed.history.verdicts == NO_BUILDING] = NO_BUILDING
        for building, reviews in reviewed.matched.reviews.items():
            status[building] = reviews[-1].verdict
            kinds[building] = VERDICTS.index(reviews[-1].verdict)
        if min_area_m2:
            kinds[_is_smaller(reviewed, min_area_m2)] = TOO_SMALL
        kinds[reviewed.is_duplicate] = DUPLICATE
        dates: dict[str, str] = {}  # a million rows share a few
        keys = map(key_in, reviewed.layer.columns.get(IMAGE_ID) or [None] * len(kinds))
        image_dates = np.array([dates.setdefault(key, date_in_key(key)) for key in keys], object)
        return CountedBuildings(reviewed, kinds, status, image_dates)

    @cached_property
    def is_counted(self) -> Mask:
        """Whether each row is a building in the totals, assessed or not."""
        return np.asarray((self.kinds < len(GRADES)) | (self.kinds == NOT_ASSESSED))

    @cached_property
    def is_checked(self) -> Mask:
        """Whether a person gave each building's grade."""
        return self.reviewed.has_verdict & (self.kinds < len(GRADES))

    @cached_property
    def is_framed(self) -> Mask:
        """Whether a map must show each building: the assessed ones, or else all that it can."""
        is_placed = np.isfinite(self.reviewed.lon_lat).all(axis=1)
        if not is_placed.any():
            title = self.reviewed.layer.title
            raise UserError(f"'{title}' has no polygons or points. Give a layer from assess.")
        is_assessed = is_placed & (self.kinds < len(GRADES))
        return np.asarray(is_assessed if is_assessed.any() else is_placed)

    @cached_property
    def middle(self) -> Floats:
        """The longitude and latitude of a building near the middle of those that a map shows."""
        lon_lat = self.reviewed.lon_lat[self.is_framed]
        return np.asarray(
            lon_lat[np.abs(lon_lat - np.median(lon_lat, axis=0)).sum(axis=1).argmin()]
        )

    def number_of(self, kind: int) -> int:
        return int((self.kinds == kind).sum())

    def history_and_base_grades(self) -> tuple[ReviewHistory, Indices]:
        """Returns both without the small buildings. The other checks are still a random sample."""
        history, is_kept = self.reviewed.history, self.kinds != TOO_SMALL
        verdicts = np.where(is_kept, history.verdicts, NO_VERDICT)
        history = replace(history, verdicts=verdicts, is_check=history.is_check & is_kept)
        return history, np.where(is_kept, self.reviewed.base_grades, NO_GRADE)


def _is_smaller(reviewed: ReviewedLayer, min_area_m2: float) -> Mask:
    footprints = reviewed.footprints
    chunks = in_chunks(np.arange(len(footprints)))
    is_point = np.concatenate([footprints.are_points(each) for each in chunks])
    if is_point.all():
        raise UserError(
            f"The buildings of '{footprints.title}' are points, which have no area. Set MIN_AREA "
            "to 0."
        )
    is_smaller = (footprints.areas_m2() < min_area_m2) & ~is_point
    if is_smaller.all():
        raise UserError(
            f"Every building of '{footprints.title}' is under {min_area_m2:g} m². Lower MIN_AREA."
        )
    return np.asarray(is_smaller)
