"""Finds when an image was taken."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date

_TAGS = ("ACQUISITIONDATETIME", "ACQUISITION_DATE", "ACQUISITION_TIME")
_DATE = re.compile(r"(?<!\d)(19[6-9]\d|20[0-6]\d)([-_:./]?)(\d\d)\2(\d\d)(?!\d)")


def date_in(text: str) -> date | None:
    """The first, written year first: other orders are ambiguous."""
    for year, _, month, day in _DATE.findall(text):
        try:
            return date(int(year), int(month), int(day))
        except ValueError:
            continue
    return None


def acquisition_date(tags: Mapping[str, str], name: str) -> date | None:
    upper = {key.upper(): text for key, text in tags.items()}
    return next(filter(None, map(date_in, [*(upper.get(tag, "") for tag in _TAGS), name])), None)
