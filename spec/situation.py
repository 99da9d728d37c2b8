"""The figures and words that every deliverable shows. `summarize` computes them once.

All numbers are whole, and all text is plain, so an output only has to escape and place them.
"""

from __future__ import annotations

from typing import TypedDict

NOT_VALIDATED = "Preliminary analysis of imagery. Not validated in the field."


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
    lon: float
    lat: float


class Situation(TypedDict):
    """All that a report, a workbook or a map says."""

    title: str
    # Dates are as in 2023-02-06, or empty where they are not known.
    event_date: str
    post_date: str
    pre_date: str
    issued: str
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


def describe_people(people: People) -> dict[str, int]:
    """Returns the numbers of people by the words that a reader sees."""
    found = {
        "In damaged buildings": people["damaged"],
        "Of those, with major damage or destroyed": people["severe"],
        "In buildings with no visible damage": people["undamaged"],
        "In buildings that were not assessed": people["not_assessed"],
        "In places without footprints": people["no_footprint"],
        "All people": people["total"],
    }
    return {label: number for label, number in found.items() if number is not None}


def worst_first(zones: list[Figures]) -> list[Figures]:
    """Sorts zones by their severely damaged buildings, and then by all their damaged ones.

    Corrected totals count where there are any. Zones that were not analysed come last.
    """

    def damage(zone: Figures) -> tuple[int, ...]:
        found = [
            (each["grades"][0], (each["corrected"] or {"estimate": each["count"]})["estimate"])
            for each in zone["classes"]
        ]
        by_level = (sum(number for grade, number in found if grade >= low) for low in (2, 1))
        return (*by_level, zone["assessed"], zone["not_assessed"])

    return sorted(zones, key=damage, reverse=True)
