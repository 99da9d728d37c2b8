"""Downloads the footprints of an area, and records where they come from."""

from __future__ import annotations

from datetime import UTC, datetime

from ...spec.errors import UserError
from ...spec.jobs.footprints import MAX_AREA_KM2, FootprintsArguments, FootprintsResults
from ...spec.provenance import FOOTPRINTS, FOOTPRINTS_CREDIT, FOOTPRINTS_LICENCE
from ...spec.services import FOOTPRINT_SOURCES, OSM, OVERTURE
from ...spec.style import outline_style
from ..download import overpass, overture
from ..download.area import search_area
from ..download.buildings import LICENCE
from ..io.vectors.layers import DEGREES, GEOMETRY, Layer
from ..io.vectors.output import layer_output
from ..runtime.progress import Progress

_DOWNLOADS = {OVERTURE: overture.download_buildings, OSM: overpass.download_buildings}
_MAPPED_LATER = " Volunteers often map after a disaster, so also try without EVENT_DATE."


def run(arguments: FootprintsArguments, progress: Progress) -> FootprintsResults:
    service = FOOTPRINT_SOURCES[arguments.source]
    other = OSM if service is OVERTURE else OVERTURE
    with layer_output(arguments.output) as output:
        remedy = f", or set SOURCE to {other.name}" if service is OSM else ""
        area = search_area(arguments.area, MAX_AREA_KM2[service.name], remedy)
        address = (arguments.url or service.address()).strip()
        found = _DOWNLOADS[service](address, area, arguments.event_date, progress.part(0, 0.95))
        if not len(found.table):
            hint = _MAPPED_LATER if service is OSM and arguments.event_date else ""
            raise UserError(
                f"{found.origin}, has no building in this area. Check the area, set SOURCE to "
                f"{other.name}, or detect the buildings.{hint}"
            )
        provenance = {
            FOOTPRINTS: found.origin,
            FOOTPRINTS_CREDIT: found.credit,
            FOOTPRINTS_LICENCE: LICENCE,
            "Downloaded": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        wkb = found.table[GEOMETRY].to_numpy()
        layer = Layer(service.title, DEGREES, wkb, {}, table=found.table)
        output.write(layer, {}, outline_style(), provenance)
    styles = {"OUTPUT": outline_style()}
    return FootprintsResults({"OUTPUT": arguments.output}, styles, provenance, len(found.table))
