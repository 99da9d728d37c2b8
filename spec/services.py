"""The web services that give imagery and footprints, and their addresses."""

from __future__ import annotations

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Service:
    """A web service, whose address the user can change."""

    name: str  # as SOURCE or CATALOG gives it
    title: str
    default_address: str
    credit: str = ""  # for data that names nobody itself

    @property
    def setting(self) -> str:
        """The key of QGIS's setting that holds the user's address."""
        return f"aftermath/addresses/{self.name}"

    @property
    def variable(self) -> str:
        """The environment variable that holds the user's address."""
        return f"AFTERMATH_{self.name.upper()}_URL"

    def address(self) -> str:
        """Returns the address for the engine, which gets QGIS's setting as the variable."""
        return os.environ.get(self.variable, "").strip() or self.default_address


OPENAERIALMAP = Service(
    "openaerialmap", "OpenAerialMap", "https://api.imagery.hotosm.org/stac", "OpenAerialMap"
)
VANTOR = Service(
    "vantor",
    "Vantor Open Data",
    "https://vantor-opendata.s3.amazonaws.com/events/catalog.json",
    "Vantor Open Data",
)
MAXAR = Service(
    "maxar",
    "Maxar Open Data (earlier events)",
    "https://maxar-opendata.s3.amazonaws.com/events/catalog.json",
    "Maxar Open Data",
)
OVERTURE = Service(
    "overture",
    "Overture Maps",
    "https://stac.overturemaps.org/catalog.json",
    "© OpenStreetMap contributors, Overture Maps Foundation",
)
OSM = Service(
    "osm",
    "OpenStreetMap",
    "https://overpass-api.de/api/interpreter",
    "© OpenStreetMap contributors",
)
STREET_MAP = Service(
    "streets",
    "Street map (XYZ tiles)",
    "https://tile.openstreetmap.org/{z}/{x}/{y}.png",
    OSM.credit,
)

CATALOGS = {each.name: each for each in (OPENAERIALMAP, VANTOR, MAXAR)}
FOOTPRINT_SOURCES = {each.name: each for each in (OVERTURE, OSM)}
SERVICES = (*CATALOGS.values(), *FOOTPRINT_SOURCES.values(), STREET_MAP)
