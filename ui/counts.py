"""A table of buildings by grade, in the map's colours."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from ..spec.fields import NOT_ASSESSED, UNCONFIRMED, Status
from ..spec.grades import class_title
from ..spec.style import GRADE_COLOURS, NOT_ASSESSED_COLOUR
from ..spec.tally import Tally

_REASONS = {
    Status.OUTSIDE.value: "outside the image",
    Status.NO_DATA.value: "a gap in the image",
    Status.OBSCURED.value: "hidden, as by cloud",
    Status.BAD_GEOMETRY.value: "a broken outline",
    Status.DUPLICATE.value: "a second outline of the same building",
    Status.UNCLEAR.value: "the reviewer could not tell",
    Status.NO_BUILDING.value: "no building there",
    UNCONFIRMED: "no building seen before the disaster",
}
_NO_BUILDINGS = (Status.DUPLICATE.value, Status.NO_BUILDING.value)


def status_text(status: str) -> str:
    """Returns in plain words why a building has no grade."""
    return _REASONS.get(status, status)


def grade_cell(grades: Sequence[int]) -> str:
    """Returns the colour and the words of a grade, or of a class of grades, as HTML."""
    return swatch_cell(GRADE_COLOURS[grades[0]], class_title(grades))


def ungraded_cell(words: str) -> str:
    """Returns the colour of buildings without a grade and these words, as HTML."""
    return swatch_cell(NOT_ASSESSED_COLOUR, words)


def tally_rows(tally: Tally) -> list[tuple[str, int]]:
    """Returns a table's row for each grade, and for each reason why there is none."""
    graded = sorted(zip(tally["classes"], tally["graded"]))
    ungraded = {}
    for status, count in tally["ungraded"].items():
        kind = "Not counted" if status in _NO_BUILDINGS else NOT_ASSESSED
        ungraded[f"{kind}: {status_text(status)}"] = count
    cells = [(grade_cell(grades), count) for grades, count in graded]
    cells += [(ungraded_cell(words), count) for words, count in ungraded.items()]
    return cells


def swatch_cell(colour: str, words: str) -> str:
    """Returns a colour and some words, as HTML."""
    return f'<span style="background-color: {colour}">{"&nbsp;" * 4}</span> {escape(words)}'
