"""Downloads OpenStreetMap's buildings from an Overpass server, in one small query after another."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from shapely.geometry.base import BaseGeometry

from ...spec.dates import date_in
from ...spec.errors import UserError
from ...spec.services import OSM
from ..io.vectors.layers import require_size
from ..io.vectors.osm import BUILDING_KEYS
from ..runtime.progress import Progress
from ..runtime.web import MAX_RETRIES
from .area import cells_of, cut_in_two
from .buildings import Buildings, buildings_in, joined
from .documents import (
    Record,
    array,
    fetch_document,
    first_text,
    keep_document,
    kept_document,
    record,
    records,
)

FIRST_DAY = date(2012, 9, 13)  # Overpass has no earlier history
_MAX_SIDE_DEGREES = 0.027  # 3 km, which hold 100,000 buildings in the densest towns
_MAX_REPLY_BYTES = 200 * 10**6
_MAX_HALVINGS = 3  # of a query that the server could not finish
_TIMEOUT_S = 120
# After a query, the server makes its user wait for a time that grows with that query's length.
_RETRIES_AFTER_A_QUERY = MAX_RETRIES + 3
_USE_KEYS = ("amenity", "healthcare", *BUILDING_KEYS, "tourism")


def download_buildings(
    address: str, area: BaseGeometry, event_date: date | None, progress: Progress
) -> Buildings:
    """Returns the buildings as they were on the day before the event, or as they are today."""
    day = event_date and event_date - timedelta(days=1)
    if day and day < FIRST_DAY:
        progress.warn(f"OpenStreetMap's history starts on {FIRST_DAY}, so that day's map is used.")
        day = FIRST_DAY
    cells = cells_of(area, _MAX_SIDE_DEGREES)
    download = _Download(address, area, day, progress)
    advance = progress.counter("Parts of the area", len(cells))
    for cell in cells:
        download.add(cell)
        advance(1)
    if download.broken:
        progress.warn(f"Buildings that were left out for a broken outline: {download.broken:,}.")
    as_of = min(filter(None, [day, *download.server_days]), default=None)
    origin = f"{OSM.title}, as of {as_of}" if as_of else OSM.title
    return Buildings(joined(download.tables), origin, OSM.credit)


def _query(cell: BaseGeometry, day: date | None) -> str:
    """Today's map also has the buildings that mappers have marked as ruins since the event."""
    west, south, east, north = cell.bounds
    box = f"({south:.7f},{west:.7f},{north:.7f},{east:.7f})"
    filters = [f'["{key}"]{box};' for key in (BUILDING_KEYS[:1] if day else BUILDING_KEYS)]
    ways = "".join(f"way{each}" for each in filters)
    relations = "".join(f'relation["type"="multipolygon"]{each}' for each in filters)
    moment = f'[date:"{day}T00:00:00Z"]' if day else ""
    # A way's node ids are not needed, but a relation's members are.
    return (
        f"[out:json][timeout:{_TIMEOUT_S}]{moment};"
        f"({ways});out tags geom qt;({relations});out geom qt;"
    )


@dataclass
class _Download:
    """The buildings of the cells that were added so far."""

    address: str
    area: BaseGeometry
    day: date | None
    progress: Progress
    tables: list[Any] = field(default_factory=list)
    server_days: list[date | None] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)  # a building on an edge comes with both cells
    broken: int = 0

    def add(self, cell: BaseGeometry, halvings: int = 0) -> None:
        reply = self._ask(_query(cell, self.day))
        if _is_whole(reply):
            self._take(reply)
        elif halvings < _MAX_HALVINGS and "remark" in reply:
            for half in cut_in_two(cell):
                self.add(half, halvings + 1)
        else:
            said = first_text(reply.get("remark")) or "nothing about buildings"
            raise UserError(
                f"The Overpass server {self.address} did not finish the query, so nothing was "
                f"written. Try again later, or set SOURCE to overture. The server said: {said}"
            )

    def _ask(self, query: str) -> Record:
        """Past maps stay as they are, so their replies are kept for a run after a break."""
        name = f"{self.address} {query}"
        if self.day and (kept := kept_document(name)):
            return kept
        reply = fetch_document(
            self.address,
            self.progress,
            data={"data": query},
            max_bytes=_MAX_REPLY_BYTES,
            timeout_s=_TIMEOUT_S + 60,
            max_retries=_RETRIES_AFTER_A_QUERY if self.tables else MAX_RETRIES,
        ).content
        if self.day and _is_whole(reply) and (_server_day(reply) or self.day) > self.day:
            keep_document(name, reply)
        return reply

    def _take(self, reply: Record) -> None:
        self.server_days.append(_server_day(reply))
        named = {
            f"{each.get('type')}/{each.get('id')}": each for each in records(reply["elements"])
        }
        new = {name: n for name, n in named.items() if name not in self.seen and _is_building(n)}
        self.seen.update(new)
        shapes = np.array([_outline(each) for each in new.values()], object)
        self.broken += int((~(shapely.area(shapes) > 0)).sum())
        tags = [each["tags"] for each in new.values()]
        fields = {
            "source_id": [first_text(each) for each in new],
            "source": [OSM.title] * len(new),
            "use": [_use(each) for each in tags],
            "name": [first_text(each.get("name"), each.get("name:en")) for each in tags],
        }
        columns = {name: pa.array(values, "string") for name, values in fields.items()}
        self.tables.append(buildings_in(self.area, shapes, **columns))
        require_size(sum(map(len, self.tables)), OSM.title)


def _is_whole(reply: Record) -> bool:
    """A query that ran out of time or memory has the status 200, and perhaps some elements."""
    return "remark" not in reply and isinstance(reply.get("elements"), list)


def _server_day(reply: Record) -> date | None:
    """Returns the day up to which the server has OpenStreetMap's changes."""
    return date_in(str(record(reply.get("osm3s")).get("timestamp_osm_base")))


def _is_building(element: Record) -> bool:
    tags = record(element.get("tags"))
    is_visible = tags.get("location") != "underground"
    return is_visible and any(tags.get(key, "no") != "no" for key in BUILDING_KEYS)


def _use(tags: Record) -> str | None:
    uses = (tags[key] for key in _USE_KEYS if tags.get(key, "no") not in ("yes", "no"))
    return first_text(*uses, *(key for key in ("shop", "office") if key in tags))


def _outline(element: Record) -> BaseGeometry | None:
    members = [each for each in records(element.get("members")) if each.get("type") == "way"]
    try:
        lines = [
            [(point["lon"], point["lat"]) for point in array(each.get("geometry"))]
            for each in members or [element]
        ]
        if members:
            return shapely.build_area(shapely.MultiLineString(lines))
        return shapely.Polygon(lines[0])
    except (KeyError, TypeError, ValueError, shapely.errors.ShapelyError):
        return None
