"""The words under the pictures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...spec.fields import DOUBT, PROBABILITY_FIELDS, UNCONFIRMED
from ...spec.grades import GRADE_TITLES
from ...spec.jobs.reviews import OtherImage
from ...spec.reviews import Review
from ..counts import status_text
from ..widgets import counted
from .line import Sheet
from .verdict_pad import VERDICT_TITLES


def building_caption(
    row: Mapping[str, Any], reviews: Sequence[Review], of_other_images: Sequence[Review]
) -> str:
    """Returns what the model and the people have said of a building."""
    if (grade := row["dmg_model"]) is not None:
        probability = row[PROBABILITY_FIELDS[grade].name]
        parts = [f"The model says: {GRADE_TITLES[grade].lower()} ({probability:.0%} sure)."]
    elif row.get(DOUBT) == UNCONFIRMED:
        parts = [f"Not assessed: {status_text(UNCONFIRMED)}. If it is a new house, grade it."]
    else:
        parts = [] if reviews else [f"Not assessed: {status_text(row['dmg_status'])}."]
    parts += _opinions(reviews, "")
    parts += _opinions(of_other_images, " on another image, which does not count")
    return " ".join(parts)


def sheet_caption(sheet: Sheet) -> str:
    """Returns what to do on a contact sheet."""
    return (
        f"The map says {GRADE_TITLES[sheet.grade].upper()} for all of these. Click each building "
        "that is different. Then press its grade, or leave it open to see it large afterwards."
    )


def confirm_text(sheet: Sheet) -> str:
    """Returns the words of the button that confirms a sheet."""
    rest = sum(each.feature_id not in sheet.exceptions for each in sheet.turns)
    return f"Enter  Confirm {counted(rest, 'building')} as: {GRADE_TITLES[sheet.grade].lower()}"


def selection_caption(count: int) -> str:
    """Returns what can be done with the selected buildings."""
    return (
        f"Selected on the map: {counted(count, 'building')}. Press a grade to give it to all of "
        "them, or Esc to let them go. To see each one, choose the queue Selected buildings."
    )


def carry_over_question(other: OtherImage) -> str:
    """Returns the question on verdicts that were given on another image."""
    which = "an image that may not be this one" if other["in_doubt"] else "another image"
    return (
        f"{counted(other['verdicts'], 'verdict')} came from {which}{_named(other)}. Count them "
        "only if the buildings look the same in this image. They stay in the review file anyway."
    )


def carry_over_state(other: OtherImage) -> str:
    """Returns what she has decided on the verdicts of another image."""
    state = "Counted" if other["carried"] else "Only shown"
    return f"{state}: {counted(other['verdicts'], 'verdict')} from another image{_named(other)}."


def _named(other: OtherImage) -> str:
    details = ", ".join(filter(None, [other["title"], other["date"]]))
    return f" ({details})" if details else ""


def _opinions(reviews: Sequence[Review], where: str) -> list[str]:
    return [
        f"{each.reviewer} said{where}: {VERDICT_TITLES[each.verdict].lower()}"
        + (f" (“{each.note}”)." if each.note else ".")
        for each in {each.reviewer: each for each in reviews}.values()
    ]
