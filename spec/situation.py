"""The figures and words that every deliverable shows. `summarize` computes them once.

All counts are whole, and all text is plain, so an output only has to escape and place them.
"""

from __future__ import annotations

import re
import unicodedata
from typing import TypedDict

from .grades import DAMAGED, SEVERE, label_text

NOT_VALIDATED = "Preliminary analysis of imagery. Not validated in the field."
NOT_ANALYSED = "Not analysed"  # of a zone in which no building was assessed
MAX_TEXT_LENGTH = 1000
# XML and workbooks cannot hold most of these.
_BLANKS = re.compile("[\\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")


class Interval(TypedDict):
    """A total that the checks corrected, with its 95% interval."""

    estimate: int
    low: int
    high: int


class Total(TypedDict):
    """The buildings of one class, or of several together."""

    label: str
    grades: list[int]
    count: int  # as on the map
    corrected: Interval | None  # None without enough checks
    share: float | None  # of the assessed buildings, corrected if possible; None without any


class People(TypedDict):
    """People by the map's grade of their buildings. `severe` is a part of `damaged`.

    The other four add up to `total`.
    """

    total: int
    undamaged: int
    damaged: int
    severe: int | None  # None where the classes do not tell severe damage apart
    not_assessed: int
    no_footprint: int


class Figures(TypedDict):
    """The totals of the whole area, of one zone, or of one value of BREAKDOWN_FIELD."""

    name: str
    code: str
    analysed_percent: int | None  # of a zone's ground, where the layer records what was analysed
    assessed: int  # a zone with 0 was not analysed
    not_assessed: int
    classes: list[Total]  # they add up to `assessed`
    sums: list[Total]  # all damaged, and severely damaged, where these are not among `classes`
    people: People | None


class Facility(TypedDict):
    """A school, clinic or the like that is damaged, or was not assessed."""

    name: str
    use: str
    zone: str
    grade: int | None
    label: str
    is_checked: bool  # a person gave the grade
    position: list[float]  # latitude and longitude, or empty if its outline is faulty


class Situation(TypedDict):
    """All that a report, a workbook or a map says."""

    title: str
    # Dates are as in 2023-02-06, or empty where they are not known.
    event_date: str
    post_date: str
    pre_date: str
    issued: str
    event_code: str
    area: str  # what was to be analysed, as WKT in longitude and latitude, or empty
    whole: Figures
    zones: list[Figures]  # in the order of the zone layer's features
    breakdown_field: str
    breakdown: list[Figures]  # the largest group first
    facilities: list[Facility]  # the worst first
    facility_count: int  # the undamaged ones included
    checking: str  # a few sentences on how the totals were checked
    cautions: list[str]  # what the totals leave out, and doubts about them
    method: list[str]  # paragraphs
    sources: dict[str, str]  # the imagery, footprints and model, with their credits


def plain_text(value: object) -> str:
    """Returns a user's value as one line of text that every output can hold."""
    text = unicodedata.normalize("NFC", label_text(value))
    return _BLANKS.sub(" ", text).strip()[:MAX_TEXT_LENGTH]


def total_of(figures: Figures, grades: tuple[int, ...]) -> Total | None:
    """Returns the total of just these grades, or None if the classes do not give it."""
    totals = (*figures["classes"], *figures["sums"])
    return next((each for each in totals if tuple(each["grades"]) == grades), None)


def key_total(figures: Figures) -> Total:
    """Returns the total that ranks and colours zones: the severely damaged, if that is known."""
    return total_of(figures, SEVERE) or total_of(figures, DAMAGED) or figures["classes"][-1]


def is_partly_analysed(zone: Figures) -> bool:
    """Returns whether the figures of a zone cover only a part of its ground."""
    return zone["assessed"] > 0 and zone["analysed_percent"] not in (None, 100)


def describe_coverage(zone: Figures) -> str:
    """Returns how much of a zone was analysed, or nothing if no part is known to be missing."""
    if is_partly_analysed(zone):
        return f"{zone['analysed_percent']}% analysed"
    return "" if zone["assessed"] else NOT_ANALYSED


def best_number(total: Total) -> int:
    """Returns the corrected total, or else the count on the map."""
    return total["corrected"]["estimate"] if total["corrected"] else total["count"]


def describe_interval(total: Total) -> str:
    """Returns a corrected total as in "103 (93 to 116)", or nothing if it has none."""
    found = total["corrected"]
    return "{estimate:,} ({low:,} to {high:,})".format(**found) if found else ""


def describe_dates(situation: Situation) -> dict[str, str]:
    """Returns the dates that are known, by the words that a reader sees."""
    dates = {
        "Event": situation["event_date"],
        "Image before": situation["pre_date"],
        "Image after": situation["post_date"],
        "Issued": situation["issued"],
    }
    return {label: text for label, text in dates.items() if text}


def describe_people(people: People, is_assessed: bool = True) -> dict[str, int]:
    """Returns the numbers of people by the words that a reader sees.

    Where no building `is_assessed`, it leaves out the zeros that would read as no damage.
    """
    by_grade = {
        "People in damaged buildings": people["damaged"],
        "People in buildings with major damage or destroyed": people["severe"],
        "People in buildings with no visible damage": people["undamaged"],
    }
    found = {
        **(by_grade if is_assessed else {}),
        "People in buildings that were not assessed": people["not_assessed"],
        "People in places without footprints": people["no_footprint"],
        "All people": people["total"],
    }
    return {label: number for label, number in found.items() if number is not None}


def worst_first(zones: list[Figures]) -> list[Figures]:
    """Sorts zones by their severely damaged buildings, and then by all their damaged ones.

    Corrected totals count where there are any. Zones that were not analysed come last.
    """

    def damage(zone: Figures) -> tuple[int, ...]:
        damaged = sum(map(best_number, zone["classes"][1:]))
        return best_number(key_total(zone)), damaged, zone["assessed"], zone["not_assessed"]

    return sorted(zones, key=damage, reverse=True)
