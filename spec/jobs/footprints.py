"""Declares the job `footprints`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date

from ..declaration import Job, LayerResults, argument
from ..parameters import Kind, Parameter
from ..services import FOOTPRINT_SOURCES, OSM, OVERTURE
from ..shared_parameters import AREA, EVENT_DATE, advanced, past_date

MAX_AREA_KM2 = {OVERTURE.name: 10_000, OSM.name: 1_000}  # by source


@dataclass(frozen=True)
class FootprintsArguments:
    area: str = argument(replace(AREA, optional=False))
    source: str = argument(
        Parameter(
            "SOURCE",
            Kind.CHOICE,
            "Source",
            "overture joins OpenStreetMap with the outlines of Microsoft, Google and others, so it "
            "usually has more buildings. osm is OpenStreetMap alone, on any day since 2012.",
            default=OVERTURE.name,
            choices=tuple(FOOTPRINT_SOURCES),
        )
    )
    event_date: date | None = past_date(
        replace(
            EVENT_DATE,
            optional=True,
            help=f"{EVENT_DATE.help} With it, you get the map from before that day, because "
            "mappers delete ruins.",
        )
    )
    url: str | None = argument(
        advanced(
            "URL",
            Kind.TEXT,
            "Address of the source",
            "Another Overpass server, or another copy of Overture's catalog, for this run.",
        )
    )
    output: str = argument(
        Parameter(
            "OUTPUT", Kind.OUTPUT_LAYER, "Footprints", "Polygons with each building's use and name."
        )
    )


@dataclass(frozen=True)
class FootprintsResults(LayerResults):
    buildings: int


DOWNLOAD_FOOTPRINTS = Job(
    "footprints",
    "Download footprints",
    "Downloads the outlines of the buildings in an area, from Overture Maps or OpenStreetMap.\n\n"
    "Only the area and the date are sent. The layer records its source, date, licence and credit, "
    "and passes them on to the report and the map. The area may have "
    f"{MAX_AREA_KM2[OVERTURE.name]:,} km² for overture, and "
    f"{MAX_AREA_KM2[OSM.name]:,} km² for osm.",
    FootprintsArguments,
    FootprintsResults,
)
