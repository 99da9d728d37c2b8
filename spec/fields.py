"""The fields that jobs add to a layer. Nearly all their names fit a shapefile."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum

from .urls import without_secrets

SHAPEFILE_NAME_LENGTH = 10


class Status(str, Enum):
    """A value of `dmg_status`."""

    OK = "ok"
    POST_ONLY = "post-only"
    OUTSIDE = "outside"
    NO_DATA = "no-data"
    OBSCURED = "obscured"
    BAD_GEOMETRY = "bad-geometry"
    UNCLEAR = "unclear"
    NO_BUILDING = "no-building"
    DUPLICATE = "duplicate"  # an earlier footprint shows the same building, and has its grade


class Outcome(str, Enum):
    """A value of `outcome`. Positive means damaged."""

    TRUE_POSITIVE = "true positive"
    FALSE_POSITIVE = "false positive"
    FALSE_NEGATIVE = "false negative"
    TRUE_NEGATIVE = "true negative"


@dataclass(frozen=True)
class Field:
    name: str
    type: type[int] | type[float] | type[str] | type[date]
    meaning: str


IMAGE_ID, OTHER_VERDICT, KNOWN_GRADE = "dmg_img_id", "dmg_other", "dmg_known"
DOUBT = "dmg_doubt"
# In DOUBT: the status no-building is only the model's word, until someone gives a verdict.
UNCONFIRMED = "unconfirmed"
DETECTION_SCORE = "det_score"  # only a building that was added to the footprints has one
PROBABILITY_FIELDS = (
    Field("p_none", float, "Probability of no damage"),
    Field("p_minor", float, "Probability of minor damage"),
    Field("p_major", float, "Probability of major damage"),
    Field("p_destroy", float, "Probability of being destroyed"),
)
DAMAGE_FIELDS = (
    Field("damage", int, "0 none, 1 minor, 2 major, 3 destroyed; NULL if not assessed"),
    Field("dmg_label", str, "The grade in words"),
    *PROBABILITY_FIELDS,
    Field("confidence", float, "Probability of the grade given"),
    Field("dmg_model", int, "The model's grade, refined by the known grades of other buildings"),
    Field("dmg_base", int, "The model's grade before it learned from any known grade"),
    Field("dmg_review", int, "The grade that a person gave: a verdict, or else dmg_known"),
    Field("dmg_status", str, "ok, post-only, or why the building was not assessed"),
    Field("dmg_image", str, "The post-event image that the model graded it from"),
    Field(DOUBT, str, "Why the model's grade is less sure than usual; NULL if nothing is known"),
    Field(IMAGE_ID, str, "Identifies the post-event image by its pixels at this building"),
    Field(OTHER_VERDICT, str, "A verdict that was given on another image, and does not count"),
    Field(KNOWN_GRADE, int, "The grade from LABELS, such as a field survey's"),
)
OUTCOME_FIELDS = (
    Field("ref_grade", int, "The reference label's grade"),
    Field("outcome", str, "True or false positive or negative; NULL if not compared"),
)
GRADE_STEMS = ("none", "minor", "major", "destroy")
ZONE_FIELDS = (
    Field("zone_name", str, "The zone's name in the reports"),
    Field("zone_code", str, "Its code in the reports"),
    *(Field(f"n_{each}", int, "Buildings with this grade") for each in GRADE_STEMS),
    Field("n_unseen", int, "Buildings that were not assessed"),
    *(Field(f"s_{each}", float, "This grade's share of those assessed") for each in GRADE_STEMS),
    Field("s_severe", float, "The share that has major damage or is destroyed"),
    *(
        Field(f"{kind}_{each}", float, meaning)
        for kind, meaning in (
            ("e", "The total, corrected by the verdicts and blind checks"),
            ("lo", "The lower end of its 95% interval"),
            ("hi", "The upper end of its 95% interval"),
        )
        for each in GRADE_STEMS
    ),
    Field("verified", int, "1 if the zone has corrected totals, and otherwise 0"),
)
PEOPLE_FIELDS = (
    Field("pop_total", float, "All the people in the zone"),
    Field("pop_none", float, "People in buildings with no visible damage"),
    Field("pop_damaged", float, "People in buildings with minor damage or worse"),
    Field("pop_severe", float, "Those of them in buildings with major damage or destroyed"),
    Field("pop_unseen", float, "People in buildings that were not assessed"),
    Field("pop_nobldg", float, "People in places without footprints"),
)
COUNTED_GRADE, NOT_COUNTED = "dmg_grade", -1
EXPORT_FIELDS = (
    Field("dmg_class", str, "The grade in another organisation's words"),
    Field(COUNTED_GRADE, int, "The lowest grade of its class in the totals; -1 if it is in none"),
)
# As in UNOSAT's own layers. Its shapefiles' name Confidence would clash with `confidence`.
UNOSAT_FIELDS = (
    Field("SensorDate", date, "The date of the post-event image"),
    Field("EventCode", str, "The code of the event"),
    Field("Settlement", str, "The zone's name"),
    Field("SiteID", str, "The kind of site"),
    Field("Main_Dmg", str, "The grade"),
    Field("Grouped_Da", str, "Damaged Buildings, if it is damaged"),
    Field("ConfidenceID", str, "To Be Evaluated"),
    Field("FieldValid", str, "Not yet field validated"),
    Field("Notes", str, "Whether a person or the model gave the grade"),
)
_RANK_FIELDS = (
    Field("rank", int, "1 is where to look first"),
    Field("priority", float, "The score times the hazard; it sets the rank"),
    Field("score", float, "The anomaly score, unweighted"),
    Field("hazard", float, "The hazard's weight; NULL if it is not known"),
)
HOTSPOT_FIELDS = (
    *_RANK_FIELDS,
    Field("peak", float, "The highest heat"),
    Field("area_m2", float, "The area in square metres"),
)
PICTURE_FIELD = Field("overlay", str, "The photo with its heatmap, as a data URL")
PHOTO_FIELDS = (
    *_RANK_FIELDS,
    Field("photo", str, "The file, within the folder"),
    Field("anomalous", int, "1 if the score is above the model's threshold"),
    Field("lon", float, "The camera's longitude"),
    Field("lat", float, "The camera's latitude"),
    Field("problem", str, "Why the file was skipped"),
    PICTURE_FIELD,
)
FOOTPRINT_FIELDS = (
    Field("source_id", str, "The building's id in Overture or OpenStreetMap"),
    Field("source", str, "The data set that the outline comes from"),
    Field("use", str, "What it is used for, such as house, school or hospital; NULL if unknown"),
    Field("name", str, "Its name; NULL if it has none"),
)
SCENE_FIELDS = (
    Field("url", str, "The file's address, which assess takes as PRE or POST"),
    Field("phase", str, "pre or post: before or after the event"),
    Field("proposed", int, "1 for the files of the best acquisition of each phase, otherwise 0"),
    Field("acquisition", str, "The same for the files that make one image"),
    Field("acquired", str, "The date and time, in UTC"),
    Field("gsd_m", float, "The width of a pixel on the ground, in metres"),
    Field("cloud", float, "The percentage of the file that is under cloud"),
    Field("coverage", float, "The percentage of the area that the file covers"),
    Field("off_nadir", float, "The viewing angle in degrees; 0 is straight down"),
    Field("size_mb", float, "The size of the whole file. Only the needed parts are downloaded"),
    Field("title", str, "The catalog's name for the scene"),
    Field("licence", str, "The licence, as the catalog names it"),
    Field("credit", str, "Who made the image"),
    Field("thumbnail", str, "The address of a small preview"),
    Field("caution", str, "Why the scene may be on the wrong side of the event"),
)
FIELD_TYPES = {
    each.name: each.type
    for each in (
        *DAMAGE_FIELDS,
        *OUTCOME_FIELDS,
        *ZONE_FIELDS,
        *PEOPLE_FIELDS,
        *EXPORT_FIELDS,
        *UNOSAT_FIELDS,
        *HOTSPOT_FIELDS,
        *PHOTO_FIELDS,
        *FOOTPRINT_FIELDS,
        *SCENE_FIELDS,
    )
}
NOT_ASSESSED = "Not assessed"
NEEDS_REVIEW = "Needs review"  # the entry in a layer's metadata that says why


def described(provenance: Mapping[str, str]) -> str:
    """Returns the text that a layer's metadata holds."""
    return without_secrets("\n".join(f"{name}: {text}" for name, text in provenance.items()))


def layer_name(file_stem: str) -> str:
    """A GeoPackage refuses a name that starts with a symbol or with its own prefix."""
    return file_stem if re.match(r"(?!gpkg)\w", file_stem) else f"layer_{file_stem}"


def spreadsheet_text(text: str) -> str:
    """Keeps a spreadsheet from reading it as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def kept_names(names: Sequence[str], added: Sequence[str]) -> list[str]:
    """The input's field names, renamed where they clash with an added or an earlier name."""
    reserved = {name.casefold() for name in added}
    taken = reserved | {name.casefold() for name in names}
    kept = []
    for name in names:
        free, number = name, 0
        while free.casefold() in (taken if number else reserved):
            number += 1
            suffix = f"_{number}"
            free = name[: SHAPEFILE_NAME_LENGTH - len(suffix)] + suffix
        taken.add(free.casefold())
        reserved.add(free.casefold())
        kept.append(free)
    return kept
