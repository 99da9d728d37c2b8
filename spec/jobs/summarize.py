"""Declares the job `summarize`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date
from typing import Any, TypedDict

from ..declaration import Job, LayerResults, argument, group
from ..fields import NOT_ASSESSED
from ..grades import class_label
from ..parameters import Kind, Parameter
from ..shared_parameters import (
    CARRY_OVER,
    EVENT_DATE,
    REPORT,
    REVIEWS,
    RasterInput,
    advanced,
    past_date,
    raster,
)
from ..situation import Situation, describe_interval, describe_people
from ..vocabularies import EXPORTED

MIN_CHECKS = 20


@dataclass(frozen=True)
class Heading:
    """What the analyst types once, for all the outputs."""

    title: str | None = argument(
        Parameter(
            "TITLE",
            Kind.TEXT,
            "Title",
            "The event and the place, as in: Earthquake, Les Cayes, Haiti.",
            optional=True,
        )
    )
    event_date: date | None = past_date(replace(EVENT_DATE, optional=True))
    post_date: date | None = past_date(
        advanced(
            "POST_DATE",
            Kind.TEXT,
            "Date of the post-event image",
            "Give it, as in 2021-08-15, if the image does not record its date.",
        )
    )
    pre_date: date | None = past_date(
        advanced(
            "PRE_DATE",
            Kind.TEXT,
            "Date of the pre-event image",
            "Give it, as in 2021-03-02, if the image does not record its date.",
        )
    )
    event_code: str | None = argument(
        advanced(
            "EVENT_CODE",
            Kind.TEXT,
            "Code of the event",
            "Its GLIDE number or UNOSAT code, as in EQ20210814HTI.",
        )
    )
    credits: str | None = argument(
        advanced(
            "CREDITS",
            Kind.TEXT,
            "Credits",
            "Your organisation, and the owners of any data that does not record its own credit.",
        )
    )


@dataclass(frozen=True)
class Counting:
    """Which buildings are counted, and how they are grouped."""

    classes: str = argument(
        Parameter(
            "CLASSES",
            Kind.CHOICE,
            "Classes of damage",
            "With two, the reports say only whether a building is damaged. The layers keep the "
            "fields of all four grades.",
            default="four",
            choices=("four", "two"),
        )
    )
    breakdown_field: str | None = argument(
        Parameter(
            "BREAKDOWN_FIELD",
            Kind.FIELD,
            "Break the totals down by",
            "A field of the damage layer, such as the building's use. By default, the field use.",
            optional=True,
            parents=("INPUT",),
        )
    )
    facilities: str = argument(
        advanced(
            "FACILITIES",
            Kind.TEXT,
            "Uses to list",
            "The reports list each damaged building whose use has one of these words. Separate "
            "them with commas.",
            default="school, kindergarten, college, university, education, hospital, clinic, "
            "doctors, health, medical",
        )
    )
    min_area_m2: float = argument(
        Parameter(
            "MIN_AREA",
            Kind.NUMBER,
            "Leave out buildings under (m²)",
            "Smaller buildings, such as sheds, are in no total and get no people.",
            default=0,
            minimum=0,
        )
    )


@dataclass(frozen=True)
class SummarizeArguments:
    input: str = argument(
        Parameter("INPUT", Kind.FEATURES, "Damage layer", "The layer that Assess wrote.")
    )
    zones: str | None = argument(
        Parameter(
            "ZONES",
            Kind.FEATURES,
            "Zones",
            "Districts or any other polygons. Without them, hexagons are drawn.",
            optional=True,
        )
    )
    zone_field: str | None = argument(
        Parameter(
            "ZONE_FIELD",
            Kind.FIELD,
            "Zone name",
            "The field that gives each zone's name in the report.",
            optional=True,
            parents=("ZONES",),
        )
    )
    zone_code_field: str | None = argument(
        advanced(
            "ZONE_CODE_FIELD",
            Kind.FIELD,
            "Zone code",
            "The field that gives each zone's code. By default, a field of P-codes.",
            parents=("ZONES",),
        )
    )
    reviews: str | None = argument(
        replace(REVIEWS, help=REVIEWS.help + " Its blind checks correct the totals.")
    )
    carry_over: str = argument(CARRY_OVER)
    population: str | None = argument(
        Parameter(
            "POPULATION",
            Kind.RASTER,
            "Population",
            "A raster of the number of people in each cell, such as WorldPop or GHS-POP. Each "
            "cell's people are shared among its buildings by area.",
            optional=True,
        )
    )
    image: RasterInput | None = raster(
        Parameter(
            "IMAGE",
            Kind.RASTERS,
            "Image for the report's map",
            "Usually the post-event image.",
            optional=True,
        )
    )
    heading: Heading = group(Heading)
    counting: Counting = group(Counting)
    vocabulary: str = argument(
        Parameter(
            "VOCABULARY",
            Kind.CHOICE,
            "Export the grades as",
            "The organisation whose names for the grades the exported layer uses.",
            default="unosat",
            choices=tuple(EXPORTED),
        )
    )
    output: str = argument(
        Parameter(
            "OUTPUT",
            Kind.OUTPUT_LAYER,
            "Damage by zone",
            "The zones with their counts.",
        )
    )
    report: str | None = argument(
        replace(REPORT, label="Situation report", help="One web page that can be printed.")
    )
    workbook: str | None = argument(
        Parameter(
            "WORKBOOK",
            Kind.OUTPUT_FILE,
            "Workbook",
            "The totals, every zone, the sources and the method, for Excel.",
            optional=True,
            extension="xlsx",
        )
    )
    kmz: str | None = argument(
        advanced(
            "KMZ",
            Kind.OUTPUT_FILE,
            "File for Google Earth",
            "The buildings, coloured by their grades.",
            extension="kmz",
        )
    )
    export: str | None = argument(
        Parameter(
            "EXPORT",
            Kind.OUTPUT_LAYER,
            "Exported grades",
            "The damage layer with the field dmg_class, in that vocabulary. In a script, a name "
            "that ends in .kmz gives a coloured file for Google Earth.",
            optional=True,
            extension="kmz",
        )
    )


class Verification(TypedDict):
    """What the corrected totals rest on."""

    verified: bool  # there are enough checks to give corrected totals
    checks: int  # the blind checks that count
    known: int  # the buildings with a verdict or a known grade, the checks included
    estimated: int  # the graded buildings without either
    unchecked: int  # those of them that were graded after the sample was drawn, and lack checks
    outdated: int  # the checks that were given on a part of the image that has changed since
    unclear: int  # the estimated number of buildings whose grade a reviewer cannot tell
    more_checks_to_halve: int | None


@dataclass(frozen=True)
class SummarizeResults(LayerResults):
    """The counts as the map shows them, and the corrected totals."""

    graded: list[int]  # the number of buildings of each grade
    not_assessed: int
    ungraded: dict[str, int]  # the buildings that were not assessed, by their dmg_status
    not_buildings: int
    verification: Verification
    intervals: list[list[float]]  # for each grade, if verified: the estimate, its low and high end
    situation: Situation

    def summary(self) -> dict[str, Any]:
        found = {
            "verified": self.verification["verified"],
            "more_checks_to_halve": self.verification["more_checks_to_halve"],
        }
        whole = self.situation["whole"]
        counts = {class_label(each["grades"]): each["count"] for each in whole["classes"]}
        tables = {
            "estimates": {
                f"{class_label(each['grades'])}, corrected": describe_interval(each)
                for each in whole["classes"]
                if each["corrected"]
            },
            "counts": counts
            | {NOT_ASSESSED: self.not_assessed, "Not a building": self.not_buildings},
            "people": describe_people(whole["people"]) if whole["people"] else {},
        }
        return {**found, **{name: table for name, table in tables.items() if table}}


def describe_verification(found: Verification) -> str:
    """Tells the analyst what the totals rest on, or what they still need. It is not for readers."""
    checks, more = found["checks"], found["more_checks_to_halve"]
    if not found["verified"]:
        if found["outdated"]:
            cause = f"The image has changed at {found['outdated']:,} of the checked buildings. "
        elif checks >= MIN_CHECKS:
            cause = (
                f"The checks so far do not cover {found['unchecked']:,} buildings, which were "
                "graded after the sample was drawn. "
            )
        elif checks:
            cause = f"Only {checks} buildings are checked, and {MIN_CHECKS} are needed. "
        else:
            cause = ""
        return (
            f"{cause}These are the counts on the map, and they may be far off. To correct them, "
            f"{'go on with' if checks else 'do'} the blind random check in Aftermath's panel."
        )
    total = found["known"] + found["estimated"]
    text = f"{found['known']:,} of {total:,} graded buildings have a verdict or a known grade."
    if found["estimated"]:
        text += f" {checks:,} blind random checks give the estimate for the others."
    if found["unclear"]:
        text += (
            f" For about {found['unclear']:,} buildings, a reviewer cannot tell the grade. They "
            "are in no total, but raise the upper end of every interval."
        )
    elif more:
        text += f" About {more:,} more checks would halve the intervals."
    return text


SUMMARIZE = Job(
    "summarize",
    "Summarize damage by zone",
    "Counts the damaged buildings and their people in each zone, and writes a report, a workbook "
    "and exports.\n\n"
    "Without zones, it draws hexagons. Buildings that were not assessed are counted apart.\n\n"
    "Give the review file after you have done the blind random check in Aftermath's panel. Then "
    "the totals are corrected, and get 95% intervals. Otherwise the reports say that they are "
    "not checked.",
    SummarizeArguments,
    SummarizeResults,
)
