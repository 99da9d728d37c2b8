"""The damage scale, and the classes that a model groups its grades into."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .errors import UserError

GRADES = ("none", "minor", "major", "destroyed")
GRADE_LABELS = ("No damage", "Minor damage", "Major damage", "Destroyed")

Classes = tuple[tuple[int, ...], ...]
FOUR_CLASSES: Classes = ((0,), (1,), (2,), (3,))
GROUPINGS = ("0,1,2,3", "0-1,2,3", "0,1-2,3", "0,1,2-3", "0,1-3", "0-1,2-3", "0-2,3")
# A detector has two classes, for which these two grades stand.
NORMAL, ANOMALOUS = 0, 3
ANOMALY_CLASSES: Classes = ((0,), (1, 2, 3))

_SPELLINGS = (
    ("0", "d0", "none", "nodamage", "undamaged", "intact", "normal"),
    ("1", "d1", "minor", "minordamage", "light"),
    ("2", "d2", "major", "majordamage", "heavy"),
    ("3", "d3", "destroyed", "collapse", "collapsed"),
)
_GRADE_OF = {word: grade for grade, words in enumerate(_SPELLINGS) for word in words}
_NO_GRADE = ("", "nan", "null", "unclassified")
_MARKS = {"damaged": ANOMALOUS, "damage": ANOMALOUS, "anomalous": ANOMALOUS, "anomaly": ANOMALOUS}


def parse_classes(grouping: str) -> Classes:
    """The classes that one of GROUPINGS stands for."""
    return tuple(tuple(range(int(part[0]), int(part[-1]) + 1)) for part in grouping.split(","))


def class_of_grade(classes: Classes) -> list[int]:
    return [index for index, grades in enumerate(classes) for _ in grades]


def class_label(grades: Sequence[int]) -> str:
    """The words for a class, such as "Major damage or destroyed"."""
    return " or ".join(GRADE_LABELS[grade] for grade in grades).capitalize()


def parse_grade(value: object, where: str) -> int | None:
    """The grade that a label stands for, or None where it is empty."""
    if value is None:
        return None
    text = re.sub(r"\.0+$", "", str(value).strip().casefold())
    word = re.sub(r"(?<=\w)[\s_-]+", "", text)
    if word in _NO_GRADE:
        return None
    # Folders are often named with both, as in "2-major".
    grades = {_GRADE_OF.get(part) for part in re.findall(r"^d?\d|.+", word)}
    if len(grades) != 1 or None in grades or (word.isdigit() and len(word) > 1):
        raise UserError(
            f"The label '{value}' in {where} is not a damage grade. "
            f"Use 0 to 3, or {', '.join(GRADES)}."
        )
    return grades.pop()


def parse_mark(value: object, where: str) -> int | None:
    """A grade, or for a detector just the word damaged."""
    try:
        return _MARKS.get(str(value).strip().casefold()) or parse_grade(value, where)
    except UserError as error:
        raise UserError(
            f"The label '{value}' in {where} is unknown. Use normal and damaged, or 0 and 1."
        ) from error


def is_normal(folder_name: str) -> bool:
    try:
        return parse_grade(folder_name, "") == NORMAL
    except UserError:
        return False
