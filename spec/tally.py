"""The number of buildings in each class, and of those without a grade by the reason."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Optional, TypedDict

from .fields import UNCONFIRMED
from .grades import Classes, class_label, class_of_grade

TallyRow = tuple[Optional[int], Optional[int], str, Optional[str], int]


class Tally(TypedDict):
    classes: list[list[int]]  # the grades in each class
    graded: list[int]  # the number of buildings in each class
    ungraded: dict[str, int]  # by the value of dmg_status, or UNCONFIRMED


def tally_of(rows: Iterable[TallyRow], classes: Classes) -> Tally:
    """Sums rows of `damage`, `dmg_review`, `dmg_status`, `dmg_doubt` and a count of buildings.

    A reviewer's grade is a class of its own where the model groups that grade with others.
    """
    graded = Counter(dict.fromkeys(classes, 0))
    ungraded: Counter[str] = Counter()
    for grade, review, status, doubt, count in rows:
        if grade is None:
            ungraded[UNCONFIRMED if doubt == UNCONFIRMED else status] += count
        else:
            graded[classes[class_of_grade(classes)[grade]] if review is None else (grade,)] += count
    return Tally(
        classes=list(map(list, graded)), graded=list(graded.values()), ungraded=dict(ungraded)
    )


def describe_tally(tally: Tally) -> dict[str, int]:
    """Returns the counts by the words for each class, or by the status."""
    return {**dict(zip(map(class_label, tally["classes"]), tally["graded"])), **tally["ungraded"]}
