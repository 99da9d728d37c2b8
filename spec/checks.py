"""The checks of the imagery that a user can skip, and the doubts that a result can carry."""

from __future__ import annotations

import re
from enum import Enum
from typing import Any

from .declaration import Binding, Values
from .errors import UserError
from .parameters import Kind
from .shared_parameters import advanced
from .urls import without_secrets


class Check(str, Enum):
    """A value of SKIP_CHECKS."""

    PHOTOGRAPH = "photograph"
    DATES = "dates"
    RESOLUTION = "resolution"
    FOOTPRINTS = "footprints"


class Refusal(UserError):
    """A check refused the input. The user can insist, by skipping that check."""

    def __init__(self, reason: str, check: Check) -> None:
        super().__init__(
            f"{reason} If you are sure that the input is right, set the advanced parameter "
            f"SKIP_CHECKS to {check.value}."
        )
        self.reason, self.check = without_secrets(reason), check


class QualityFlag(str, Enum):
    """A value in `dmg_doubt`."""

    UNFAMILIAR = "unfamiliar-image"
    COARSE = "coarse-pixels"
    NO_PHOTOGRAPH = "no-photograph"
    SWAPPED = "dates-swapped"
    SAME_DAMAGE = "damaged-before"
    MISFIT = "footprints-misfit"


SKIP_CHECKS = advanced(
    "SKIP_CHECKS",
    Kind.TEXT,
    "Checks to skip",
    "Use this only if your input was refused, and you are sure that it is right. Give the word "
    "that the message names: photograph, dates, resolution or footprints. Separate several with "
    "commas.",
)


def checks_to_skip() -> Any:
    """Declares a field that holds the set of checks to skip."""

    def read(values: Values) -> frozenset[Check]:
        words = set(re.findall(r"[^\s,;]+", str(values[SKIP_CHECKS.name] or "").lower()))
        known = [each.value for each in Check]
        if not words.issubset(known):
            raise UserError(
                f"SKIP_CHECKS cannot be '{values[SKIP_CHECKS.name]}'. Give one or more of: "
                f"{', '.join(known)}."
            )
        return frozenset(map(Check, words))

    return Binding((SKIP_CHECKS,), read).field()
