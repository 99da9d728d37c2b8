"""The situation report: a web page with the totals, two maps, every zone and the method."""

from __future__ import annotations

from pathlib import Path

from ...spec import situation as words
from ...spec.situation import Situation, worst_first
from ...spec.style import GRADE_COLOURS, NOT_ASSESSED_COLOUR, SEVERITY_STEPS
from ..io.rasters.imagery import Imagery
from ..totals.buildings import CountedBuildings
from ..totals.zones import Zones
from .html import write_page
from .maps import SituationMaps

MAX_LISTED_FACILITIES = 5000


def write_situation_page(
    path: Path,
    situation: Situation,
    buildings: CountedBuildings,
    zones: Zones,
    imagery: Imagery | None,
) -> None:
    """Writes the report as one web page that needs no other files."""
    maps, worst = SituationMaps(buildings, zones.shapes, imagery), worst_first(situation["zones"])
    index_of = {id(zone): index for index, zone in enumerate(situation["zones"])}
    named = [index_of[id(zone)] for zone in worst]
    write_page(
        path,
        "situation.html",
        **situation,
        provenance={},
        words=words,
        dates=words.describe_dates(situation),
        worst=worst,
        listed_facilities=situation["facilities"][:MAX_LISTED_FACILITIES],
        middle=buildings.middle,
        has_dots=maps.has_dots,
        building_map=maps.of_buildings(situation, named if zones.layer else []),
        zone_map=maps.of_zones(situation, named),
        colours=GRADE_COLOURS,
        not_assessed_colour=NOT_ASSESSED_COLOUR,
        steps=SEVERITY_STEPS,
    )
