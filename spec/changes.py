"""How the grade of a building differs between two damage layers."""

from __future__ import annotations

from enum import Enum


class Change(str, Enum):
    """A value of the field `change`."""

    WORSE = "More damage"
    BETTER = "Less damage"
    NEWLY_GRADED = "Newly graded"
    NO_LONGER_GRADED = "No longer graded"


def change_of(before: int | None, now: int | None) -> Change | None:
    """Returns how a building's grade has changed, or None if it is the same."""
    if before == now:
        return None
    if before is None or now is None:
        return Change.NEWLY_GRADED if before is None else Change.NO_LONGER_GRADED
    return Change.WORSE if now > before else Change.BETTER
