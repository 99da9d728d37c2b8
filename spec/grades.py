"""The damage scale, and the classes that a model groups its grades into."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from .errors import UserError

GRADES = ("none", "minor", "major", "destroyed")
GRADE_LABELS = ("No damage", "Minor damage", "Major damage", "Destroyed")  # values of dmg_label
# What a reader sees. Imagery from above cannot show that a building has no damage.
GRADE_TITLES = ("No visible damage", *GRADE_LABELS[1:])
UNDAMAGED = 0

Classes = tuple[tuple[int, ...], ...]
FOUR_CLASSES: Classes = ((0,), (1,), (2,), (3,))
DAMAGED, SEVERE = (1, 2, 3), (2, 3)
GROUPINGS = ("0,1,2,3", "0-1,2,3", "0,1-2,3", "0,1,2-3", "0,1-3", "0-1,2-3", "0-2,3")

_SPELLINGS = (
    ("0", "d0", "none", "no", "un", "intact", "normal"),
    ("1", "d1", "minor", "light"),
    ("2", "d2", "major", "heavy"),
    ("3", "d3", "destroyed", "collapse", "collapsed"),
)
_GRADE_OF = {word: grade for grade, words in enumerate(_SPELLINGS) for word in words}
_NO_GRADE = ("", "nan", "null", "unclassified")


def parse_classes(grouping: str) -> Classes:
    """Returns the classes that one of GROUPINGS stands for."""
    return tuple(tuple(range(int(part[0]), int(part[-1]) + 1)) for part in grouping.split(","))


def class_of_grade(classes: Classes) -> list[int]:
    """Returns the index of the class that holds each grade."""
    return [index for index, grades in enumerate(classes) for _ in grades]


def class_label(grades: Sequence[int]) -> str:
    """Returns the words for a class in a field, such as "Major damage or destroyed"."""
    return " or ".join(GRADE_LABELS[grade] for grade in grades).capitalize()


def class_title(grades: Sequence[int]) -> str:
    """Returns the words for a class in a legend, a table or a report."""
    if tuple(grades) == DAMAGED:
        return "Damaged"
    return " or ".join(GRADE_TITLES[grade] for grade in grades).capitalize()


def label_text(value: object) -> str:
    """Returns a value as text: the same for 2 and 2.0, and empty for no value."""
    text = "" if value is None or value != value else str(value).strip()
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def bare_word(label: str) -> str:
    """Returns a label in lower case, without punctuation or the word damage beside others."""
    word = re.sub(r"(?<=\w)[\W_]+", "", unicodedata.normalize("NFKC", label).strip().casefold())
    return re.sub(r"damaged?", "", word) or word


def parse_grade(value: object, where: str) -> int | None:
    """Returns the grade that a label stands for, or None where it is empty."""
    word = bare_word(label_text(value))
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
