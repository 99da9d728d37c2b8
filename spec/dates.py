"""Reads dates: when an image was taken, and those that a user types."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date

_TAGS = (
    *("ACQUISITIONDATETIME", "ACQUISITION_DATE", "ACQUISITION_TIME", "ACQUISITIONDATE"),
    "NITF_STDIDC_ACQUISITION_DATE",
)
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
# Airbus writes the time straight after the date, and Maxar writes 23FEB07083012.
_YEAR_FIRST = re.compile(r"(?<!\d)(19[6-9]\d|20[0-6]\d)([-_:./]?)(\d\d)\2(\d\d)(?:\d{6,7})?(?!\d)")
_MAXAR = re.compile(rf"(?<!\d)(\d\d)({'|'.join(_MONTHS)})(\d\d)\d{{6}}(?!\d)")


def date_in(text: str) -> date | None:
    """Returns the first date that is written with the year first. Other orders are ambiguous."""
    found = [(year, month, day) for year, _, month, day in _YEAR_FIRST.findall(text)]
    for year, month, day in _MAXAR.findall(text.upper()):
        found.append((f"20{year}", _MONTHS.index(month) + 1, day))
    for parts in found:
        with suppress(ValueError):
            return date(*map(int, parts))
    return None


def typed_date(text: str) -> date | None:
    """Returns the date that a user typed, or None if it is none or can be read in two ways."""
    if found := date_in(text):
        return found
    numbers = [int(each) for each in re.findall(r"(?<![\dt])\d{1,4}(?!\d)", text)]  # not PyQt5's
    months = [n for n, name in enumerate(_MONTHS, 1) if re.search(rf"\b{name}", text.upper())]
    years, rest = [n for n in numbers if n > 1900], [n for n in numbers if n <= 1900]
    if len(years) != 1 or len(months + rest) != 2:
        return None
    first, second = months + rest
    is_month_first = months or numbers[0] in years
    dates = set()
    for month, day in [(first, second)] if is_month_first else [(first, second), (second, first)]:
        with suppress(ValueError):
            dates.add(date(years[0], month, day))
    return dates.pop() if len(dates) == 1 else None


def acquisition_date(tags: Mapping[str, str], path: str) -> date | None:
    """Returns the date in a raster's tags, else in its name, else in the folders of `path`."""
    upper, parts = {key.upper(): text for key, text in tags.items()}, path.split("/")
    texts = [*(upper.get(tag, "") for tag in _TAGS), *parts[::-1]]
    return next(filter(None, map(date_in, texts)), None)
