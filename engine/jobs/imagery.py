"""Lists the imagery that a catalog has for an area, and proposes the best before and after."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import shapely

from ...spec.credits import listed
from ...spec.errors import UserError
from ...spec.fields import SCENE_FIELDS
from ...spec.jobs.imagery import (
    MAX_AREA_KM2,
    YEARS_AFTER,
    YEARS_BEFORE,
    Acquisition,
    ImageryArguments,
    ImageryResults,
)
from ...spec.services import CATALOGS
from ...spec.style import scene_style
from ...spec.urls import is_web_address
from ..download.area import search_area
from ..download.proposal import POST, PRE, Event, SceneGroup, ranked_acquisitions
from ..download.scenes import Scene, read_scene
from ..download.stac import Search
from ..io.vectors.layers import DEGREES
from ..io.vectors.output import NewFeatures, layer_output
from ..runtime.progress import Progress

_MIN_COVERAGE = 0.001  # percent; less is an edge that only touches the area
_GOOD_COVERAGE = 90
_AREA_TOLERANCE = 0.0005  # of its width
_WHEN = {PRE: "before", POST: "after"}


def run(arguments: ImageryArguments, progress: Progress) -> ImageryResults:
    with layer_output(arguments.output) as output:
        address, credit = _catalog(arguments.catalog)
        area = search_area(arguments.area, MAX_AREA_KM2)
        # The coverage of each scene would take long for a detailed border.
        event = Event(area.simplify(area.area**0.5 * _AREA_TOLERANCE), arguments.event_date)
        scenes = _find_scenes(address, event, arguments.max_gsd, progress)
        scenes = [replace(each, credit=each.credit or credit) for each in scenes]
        acquisitions = ranked_acquisitions(scenes, event)
        summaries = _summaries(acquisitions)
        for phase in (POST, PRE):
            _report([each for each in summaries if each["phase"] == phase], phase, progress)
        provenance = {
            "Catalog": address,
            "Event date": str(event.day),
            "Searched": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        output.create(_features(acquisitions, summaries), scene_style(), provenance)
    styles = {"OUTPUT": scene_style()}
    return ImageryResults({"OUTPUT": arguments.output}, styles, provenance, len(scenes), summaries)


def _catalog(given: str) -> tuple[str, str | None]:
    """Returns the address of a catalog, and whom to credit where its scenes name nobody."""
    given = given.strip()
    if service := CATALOGS.get(given.lower()):
        return service.address(), service.credit
    if not is_web_address(given):
        raise UserError(
            f"CATALOG cannot be '{given}'. Give one of {', '.join(CATALOGS)}, or an address that "
            "starts with https://."
        )
    return given, next((n.credit for n in CATALOGS.values() if n.default_address == given), None)


def _find_scenes(address: str, event: Event, max_gsd: float, progress: Progress) -> list[Scene]:
    first, last = (
        date.fromordinal(max(1, event.day.toordinal() + round(365.25 * years)))
        for years in (-YEARS_BEFORE, YEARS_AFTER)
    )
    read = [read_scene(each) for each in Search(event.area, first, last, progress).items(address)]
    if unusable := read.count(None):
        progress.log(
            f"Left out: {unusable:,} of the catalog's entries, which are no optical GeoTIFF on "
            "the web, or lack a date or a place."
        )
    # One file can be listed under two events.
    scenes = {(each.strip, each.id if each.strip else each.url): each for each in read if each}
    here = [
        each
        for each in scenes.values()
        if each.end.date() >= first
        and each.start.date() <= last
        and event.coverage([each]) >= _MIN_COVERAGE
    ]
    fine = [each for each in here if round(each.gsd_m or 0, 2) <= max_gsd]
    if coarse := len(here) - len(fine):
        progress.log(f"Left out: {coarse:,} with pixels wider than MAX_GSD, {max_gsd:g} m.")
    if not fine:
        raise UserError(
            f"The catalog has no imagery of this area from {first} to {last} with pixels of "
            f"{max_gsd:g} m or finer. Check the area and the date, or try another catalog: "
            f"{', '.join(CATALOGS)}. New imagery often takes some days to appear."
        )
    return fine


def _summaries(acquisitions: list[SceneGroup]) -> list[Acquisition]:
    summaries: list[Acquisition] = []
    names: Counter[str] = Counter()
    for position, each in enumerate(acquisitions):
        main = each.scenes[int(np.argmax(each.coverages))]
        names[name := main.strip or each.scenes[0].id] += 1
        sizes = [scene.size_mb for scene in each.scenes]
        summaries.append(
            Acquisition(
                acquisition=name if names[name] == 1 else f"{name} ({names[name]})",
                phase=each.phase,
                proposed=int(not position or acquisitions[position - 1].phase != each.phase),
                urls=[scene.url for scene in each.scenes],
                acquired=_timestamp(main),
                coverage=round(each.coverage, 1),
                gsd_m=_rounded(each.mean("gsd_m"), 3),
                cloud=_rounded(each.mean("cloud"), 1),
                off_nadir=_rounded(each.mean("off_nadir"), 1),
                size_mb=None if None in sizes else round(sum(filter(None, sizes)), 1),
                title=main.title,
                licence=listed(scene.licence for scene in each.scenes),
                credit=listed(scene.credit for scene in each.scenes),
                thumbnail=main.thumbnail,
                caution=each.caution,
            )
        )
    return summaries


def _rounded(number: float | None, decimals: int) -> float | None:
    return number and round(number, decimals)


def _timestamp(scene: Scene) -> str:
    return f"{scene.end:%Y-%m-%dT%H:%M:%SZ}"


def _report(ranked: list[Acquisition], phase: str, progress: Progress) -> None:
    if not ranked:
        progress.warn(
            f"The catalog has no imagery of this area from {_WHEN[phase]} the event. Check the "
            "date, or try another catalog."
        )
        return
    best = ranked[0]
    text = (
        f"Proposed for {_WHEN[phase]} the event: {best['acquisition']} of {best['acquired'][:10]}, "
        f"which covers {best['coverage']:g}% of the area. {best['caution'] or ''}"
    )
    is_doubtful = best["caution"] or best["coverage"] < _GOOD_COVERAGE
    (progress.warn if is_doubtful else progress.log)(text.strip())


def _features(acquisitions: list[SceneGroup], summaries: list[Acquisition]) -> NewFeatures:
    rows: list[dict[str, Any]] = [
        {**summary, **vars(scene), "acquired": _timestamp(scene), "coverage": round(coverage, 2)}
        for acquisition, summary in zip(acquisitions, summaries)
        for scene, coverage in zip(acquisition.scenes, acquisition.coverages)
    ]
    outlines = [shapely.MultiPolygon(shapely.get_parts(each["outline"]).tolist()) for each in rows]
    columns = {each.name: [row[each.name] for row in rows] for each in SCENE_FIELDS}
    return NewFeatures(np.array(outlines), "MultiPolygon", DEGREES, columns)
