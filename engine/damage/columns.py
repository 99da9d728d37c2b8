"""The fields of the damage layer: making them from probabilities, and reading them back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...spec.errors import UserError
from ...spec.fields import (
    DOUBT,
    IMAGE_ID,
    KNOWN_GRADE,
    OTHER_VERDICT,
    PROBABILITY_FIELDS,
    UNCONFIRMED,
    Status,
)
from ...spec.grades import FOUR_CLASSES, GRADES, Classes, class_label, class_title, parse_grade
from ...spec.tally import Tally, tally_of
from ..crops.fingerprints import image_ids
from ..io.vectors.layers import Layer
from ..types import Columns, Floats, Indices

if TYPE_CHECKING:  # summarize needs no torch, which takes seconds to load
    from .assessment import Assessment

NO_GRADE = -1
_STEPS = 10_000
# A million rows share these objects.
_ROUNDED = np.array([*(np.arange(_STEPS + 1) / _STEPS).tolist(), None])


def damage_columns(assessment: Assessment) -> Columns:
    """Returns all the damage fields by name, as they are without any known grade."""
    rows = np.arange(len(assessment.probabilities))
    doubts = " ".join(each.value for each in assessment.doubts) or None
    kinds = np.isfinite(assessment.probabilities[:, 0]).astype(int)
    kinds[assessment.observations.has_status(Status.NO_BUILDING)] = -1
    return {
        **model_columns(assessment, assessment.probabilities, rows),
        DOUBT: np.array([None, doubts, UNCONFIRMED])[kinds].tolist(),
        IMAGE_ID: image_ids(assessment.image_key, assessment.observations.records["fingerprint"]),
        OTHER_VERDICT: [None] * len(rows),
        KNOWN_GRADE: [None] * len(rows),
    }


def model_columns(assessment: Assessment, refined: Floats, rows: Indices) -> Columns:
    """Returns the fields that the model decides for these rows, from the refined probabilities.

    A class of several grades stands as its lowest.
    """
    probabilities, classes = refined[rows], assessment.classes
    graded = np.isfinite(probabilities[:, 0])
    best = np.where(graded, probabilities.argmax(axis=1), len(classes))
    base = np.where(graded, assessment.probabilities[rows].argmax(axis=1), len(classes))

    def of_class(values: list[Any], chosen: Indices = best) -> list[Any]:
        return list(np.array([*values, None])[chosen])

    def rounded(values: Floats) -> list[Any]:
        return list(_ROUNDED[np.where(graded, np.rint(values * _STEPS), -1).astype(int)])

    of_grade = {each[0]: column for each, column in zip(classes, probabilities.T)}
    return {
        "damage": of_class([each[0] for each in classes]),
        "dmg_label": of_class([class_label(each) for each in classes]),
        **{
            each.name: rounded(of_grade[grade]) if grade in of_grade else [None] * len(best)
            for grade, each in enumerate(PROBABILITY_FIELDS)
        },
        "confidence": rounded(probabilities.max(axis=1)),
        "dmg_model": of_class([each[0] for each in classes]),
        "dmg_base": of_class([each[0] for each in classes], base),
        "dmg_review": [None] * len(best),
        "dmg_status": assessment.observations.status[rows].tolist(),
        "dmg_image": of_class([assessment.image] * len(classes)),
    }


def legend(classes: Classes, words: Callable[[Sequence[int]], str] = class_title) -> dict[int, str]:
    """Returns the words for each grade, also for one that only a reviewer can give."""
    own = {grades[0]: words(grades) for grades in classes}
    return {grade: own.get(grade, words([grade])) for grade in range(len(GRADES))}


def tally(columns: Columns, classes: Classes) -> Tally:
    """Counts the buildings of each grade, and those without a grade by their status."""
    rows = Counter(
        zip(columns["damage"], columns["dmg_review"], columns["dmg_status"], columns[DOUBT])
    )
    return tally_of(((*row, count) for row, count in rows.items()), classes)


def grades_in(layer: Layer, field: str = "damage") -> Indices:
    """Returns each building's grade in a field, or NO_GRADE where it has none."""
    where = f"the field '{field}' of '{layer.title}'"
    texts = list(map(str, layer.columns[field]))
    values = dict(zip(texts, layer.columns[field]))  # each different value is parsed once
    grade_of = {text: parse_grade(value, where) for text, value in values.items()}
    return np.array([NO_GRADE if (g := grade_of[text]) is None else g for text in texts], np.intp)


def probabilities_in(layer: Layer) -> NDArray[np.float64]:
    """Returns the probabilities as (building, grade), with NaN where the layer has none."""
    absent = [None] * len(layer.wkb)
    try:
        return np.array([layer.columns.get(n.name, absent) for n in PROBABILITY_FIELDS], float).T
    except ValueError as error:
        raise UserError(
            f"A probability field of '{layer.title}' holds text. Give a layer from assess."
        ) from error


def classes_in(probabilities: Floats) -> Classes:
    """Returns the classes of the model behind `probabilities_in`, or the four grades."""
    # A model of fewer classes fills in only the lowest grade of each.
    lowest = np.flatnonzero(np.isfinite(probabilities).any(axis=0)).tolist()
    if len(lowest) < 2 or lowest[0]:
        return FOUR_CLASSES
    return tuple(tuple(range(*ends)) for ends in zip(lowest, [*lowest[1:], len(GRADES)]))
