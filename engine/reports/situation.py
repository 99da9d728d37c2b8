"""Puts the totals into words for their reader, once, for all the deliverables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime

import numpy as np

from ...spec import provenance as entries
from ...spec.dates import date_in
from ...spec.errors import UserError
from ...spec.fields import NEEDS_REVIEW, NOT_ASSESSED, Status
from ...spec.grades import GRADES, UNDAMAGED, Classes, class_of_grade, class_title
from ...spec.jobs.summarize import Counting, Heading, Verification
from ...spec.situation import Facility, Figures, Situation, is_partly_analysed, plain_text
from ...spec.urls import without_secrets
from ..geometry.shapes import Shapes
from ..review.reviewed_layer import NO_BUILDING
from ..totals.buildings import DUPLICATE, TOO_SMALL
from ..totals.population import Population
from ..totals.summary import Summary
from ..totals.uses import NAME, USE, USE_FIELDS, find_facilities, groups_by
from ..totals.zones import Zones, percent_inside

DEFAULT_TITLE = "Building damage assessment"
_MIN_NOTED_SHARE = 0.02  # of the people, before crowded cells are worth a caution
_REASONS = {
    Status.OUTSIDE.value: "outside the imagery",
    Status.NO_DATA.value: "in a gap of the imagery",
    Status.OBSCURED.value: "hidden by cloud, smoke or shadow",
    Status.BAD_GEOMETRY.value: "with a faulty outline",
    Status.UNCLEAR.value: "too unclear for a person to grade",
    Status.NO_BUILDING.value: "where no building was seen before the event",
}
_SOURCES = (
    *(entries.POST_IMAGE, entries.PRE_IMAGE, entries.IMAGERY_CREDIT, entries.IMAGERY_LICENCE),
    *(entries.FOOTPRINTS, entries.FOOTPRINTS_CREDIT, entries.FOOTPRINTS_LICENCE, entries.MODEL),
)
_DETECTION_ERRORS = "Some are missed or joined to a neighbour, so the totals are probably too low."
_GRADING = (
    "A neural network graded each building from overhead imagery. Where a person gave a grade, "
    "that grade stands. Damage to walls and inside cannot be seen from above, so a building with "
    "no visible damage may still be damaged. Buildings that could not be seen are counted apart, "
    "never as undamaged. Shares are of the assessed buildings. All figures are rounded."
)
_CORRECTING = (
    "A corrected total is the buildings that a person graded, plus an estimate for the others "
    "from a stratified random sample. Its interval covers the chance of that sample. It does not "
    "cover the analyst's errors, missing footprints, or buildings that were not assessed. A zone "
    "has few checks of its own, so its interval is wide."
)


def describe_situation(
    summary: Summary,
    zones: Zones,
    area: Shapes | None,
    model_classes: Classes,
    heading: Heading,
    counting: Counting,
) -> Situation:
    """Returns all that the deliverables say. `area` is what was to be analysed, if it is known."""
    buildings, reviewed = summary.buildings, summary.buildings.reviewed
    layer, classes = reviewed.layer, model_classes
    recorded = entries.read_provenance(layer.description)
    if counting.classes == "two":
        classes = (classes[0], sum(classes[1:], ()))
    by_zone = summary.zones.figures(zones.names, zones.codes, classes)
    if area and zones.layer:
        for zone, percent in zip(by_zone, percent_inside(zones.shapes, area, buildings.middle[0])):
            zone["analysed_percent"] = percent
    field = counting.breakdown_field or (USE if any(layer.columns.get(USE, ())) else "")
    breakdown = []
    if field:
        groups, names = groups_by(layer.columns[field], buildings.is_counted)
        breakdown = summary.of_groups(groups).figures(names, [""] * len(names), classes)
    uses = find_facilities(layer, [field, *USE_FIELDS], counting.facilities)
    uses = {building: use for building, use in uses.items() if buildings.is_counted[building]}
    (whole,) = summary.whole.figures(["Whole area"], [""], classes)
    event_date, pre_date, post_date = _dates(summary, recorded, heading)
    return Situation(
        title=plain_text(heading.title) or DEFAULT_TITLE,
        event_date=event_date,
        post_date=post_date,
        pre_date=pre_date,
        issued=str(datetime.now().astimezone().date()),
        event_code=plain_text(heading.event_code),
        area=recorded.get(entries.AREA, "") if area else "",
        whole=whole,
        zones=by_zone,
        breakdown_field=plain_text(field),
        breakdown=breakdown,
        facilities=_facilities(summary, zones, uses, classes),
        facility_count=len(uses),
        checking=_checking(summary.verification),
        cautions=[
            *_cautions_on_grades(summary, recorded, model_classes),
            *_cautions_on_counts(summary, by_zone, counting.min_area_m2),
            *(_cautions_on_people(summary.population) if summary.population else ()),
        ],
        method=list(_method(summary, zones)),
        sources=_sources(summary, zones, recorded, heading),
    )


def _dates(summary: Summary, recorded: Mapping[str, str], heading: Heading) -> tuple[str, str, str]:
    """Returns the dates of the event, the image before it and the images after it.

    A layer whose gaps were filled has images of several dates.
    """
    buildings, event = summary.buildings, heading.event_date
    texts = {*buildings.image_dates[buildings.kinds < len(GRADES)], recorded.get(entries.POST_DATE)}
    found = sorted({day for text in texts if (day := date_in(text or ""))})
    posts = [heading.post_date] if heading.post_date else found[:1] + found[1:][-1:]
    pre = heading.pre_date or date_in(recorded.get(entries.PRE_DATE, ""))
    if event and posts and posts[-1] < event:
        raise UserError(
            f"The date of the post-event image, {posts[-1]}, is before the event on {event}. "
            "Correct EVENT_DATE or POST_DATE."
        )
    if heading.pre_date and heading.pre_date > min(posts, default=heading.pre_date):
        raise UserError(
            f"PRE_DATE, {pre}, is after the post-event image of {posts[0]}. Correct the dates."
        )
    return str(event or ""), str(pre or ""), " to ".join(map(str, posts))


def _facilities(
    summary: Summary, zones: Zones, uses: Mapping[int, str], classes: Classes
) -> list[Facility]:
    buildings, reviewed = summary.buildings, summary.buildings.reviewed
    names, found = reviewed.layer.columns.get(NAME), []
    for building, use in uses.items():
        kind, (lon, lat) = int(buildings.kinds[building]), reviewed.lon_lat[building].tolist()
        grades = classes[class_of_grade(classes)[kind]] if kind < len(GRADES) else None
        if not (grades and UNDAMAGED in grades):
            zone = summary.zone_of[building]
            found.append(
                Facility(
                    name=plain_text(names[building]) if names else "",
                    use=use,
                    zone=zones.names[zone] if zone >= 0 else "",
                    grade=grades[0] if grades else None,
                    label=class_title(grades) if grades else NOT_ASSESSED,
                    is_checked=bool(buildings.is_checked[building]),
                    position=[round(lat, 6), round(lon, 6)] if np.isfinite(lon + lat) else [],
                )
            )
    return sorted(found, key=lambda each: (-(each["grade"] or 0), each["zone"], each["name"]))


def _checking(found: Verification) -> str:
    known, total = found["known"], found["known"] + found["estimated"]
    if not found["verified"]:
        some = f" A person graded {known:,} of the {total:,} buildings." if known else ""
        return (
            "Not checked by a random sample. The figures are the counts of an automatic analysis, "
            f"and may be far off.{some}"
        )
    text = f"Checked on imagery. A person graded {known:,} of the {total:,} buildings"
    if found["estimated"]:
        text += (
            f". A random sample of {found['checks']:,}, graded without seeing the model's answer, "
            "corrects the totals and gives their 95% intervals"
        )
    if found["unclear"]:
        text += (
            f". About {found['unclear']:,} are too unclear to grade: they are in no corrected "
            "total, but raise the upper end of every interval"
        )
    return f"{text}."


def _cautions_on_grades(
    summary: Summary, recorded: Mapping[str, str], model_classes: Classes
) -> Iterator[str]:
    if doubt := plain_text(recorded.get(NEEDS_REVIEW)):
        yield f"There is doubt about the imagery. {doubt}"
    if grouped := [class_title(each).lower() for each in model_classes if len(each) > 1]:
        yield (
            f"The model does not tell the grades apart within these classes: {'; '.join(grouped)}."
        )
    if recorded.get(entries.FOOTPRINTS, "").startswith(entries.DETECTED):
        yield f"The buildings were detected on the imagery. {_DETECTION_ERRORS}"
    if added := plain_text(recorded.get(entries.ADDED_FOOTPRINTS)):
        yield f"Buildings that were detected on the imagery and added: {added}. {_DETECTION_ERRORS}"
    if share := plain_text(recorded.get(entries.MISSING_FOOTPRINTS)):
        yield f"About {share} of the visible buildings have no footprint, and are in no total."
    if ungraded := summary.ungraded:
        reasons = [
            f"{ungraded[status]:,} {words}" if len(ungraded) > 1 else words
            for status, words in _REASONS.items()
            if status in ungraded
        ]
        yield (
            f"Not assessed: {_buildings(sum(ungraded.values()))}"
            f"{' (' + '; '.join(reasons) + ')' if reasons else ''}. The damage there is unknown."
        )


def _cautions_on_counts(
    summary: Summary, zones: list[Figures], min_area_m2: float
) -> Iterator[str]:
    if left := sum(not each["assessed"] for each in zones):
        yield f"Not analysed: {left:,} of the {len(zones):,} zones. The damage there is unknown."
    if left := sum(map(is_partly_analysed, zones)):
        yield f"Analysed only in part: {left:,} of the {len(zones):,} zones."
    if outside := summary.in_no_zone:
        yield f"In no zone, and so only in the totals of the whole area: {_buildings(outside)}."
    if repeated := summary.in_several_zones:
        yield f"In several zones, which overlap: {_buildings(repeated)}."
    left_out = {
        TOO_SMALL: f"under {min_area_m2:g} m²",
        DUPLICATE: "that repeat another",
        NO_BUILDING: "where a person saw no building",
    }
    numbers = {words: summary.buildings.number_of(kind) for kind, words in left_out.items()}
    if any(numbers.values()):
        parts = (f"{number:,} {words}" for words, number in numbers.items() if number)
        yield f"Footprints that are in no total: {'; '.join(parts)}."


def _cautions_on_people(population: Population) -> Iterator[str]:
    if population.off_raster:
        yield (
            f"The population data has no value at {_buildings(population.off_raster)}, so no "
            "people are counted there."
        )
    if population.crowded > _MIN_NOTED_SHARE * population.in_buildings.sum():
        yield (
            f"About {population.crowded:,.0f} people are in cells with too few footprints to hold "
            "them. The numbers of people in those buildings are probably too high."
        )


def _buildings(number: int) -> str:
    return f"{number:,} building{'s' * (number != 1)}"


def _method(summary: Summary, zones: Zones) -> Iterator[str]:
    yield _GRADING
    if summary.verification["verified"] and summary.verification["estimated"]:
        yield _CORRECTING
    if summary.population:
        yield (
            f"The people of each population cell, about {summary.population.cell_m:,.0f} m wide, "
            "are shared among its buildings by footprint area, whatever their use or height. "
            "These are estimates of who lived there before the event, not of casualties. They "
            "follow the grades on the map, and the sample does not correct them."
        )
    if zones.hexagon_width_m:
        yield (
            f"The zones are hexagons {zones.hexagon_width_m:,} m wide. The code of each is the "
            "latitude and longitude of its middle."
        )


def _sources(
    summary: Summary, zones: Zones, recorded: Mapping[str, str], heading: Heading
) -> dict[str, str]:
    found = {name: recorded.get(name) for name in _SOURCES}
    images = dict.fromkeys(summary.buildings.reviewed.layer.columns.get("dmg_image", ()))
    found[entries.POST_IMAGE] = (
        ", ".join(map(str, filter(None, images))) or found[entries.POST_IMAGE]
    )
    found["Damage layer"] = summary.buildings.reviewed.layer.title
    found["Zones"] = zones.layer.title if zones.layer else None
    found["Population"] = summary.population.title if summary.population else None
    texts = {name: without_secrets(plain_text(text)) for name, text in found.items()}
    texts["Credits"] = plain_text(heading.credits)
    return {name: text for name, text in texts.items() if text}
