"""The buildings that a service gave, in the form that all services share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from shapely.geometry.base import BaseGeometry

from ...spec.fields import FOOTPRINT_FIELDS
from ..geometry.affines import centres
from ..io.vectors.layers import GEOMETRY
from ..types import Geometries

LICENCE = "ODbL 1.0"  # of OpenStreetMap, and so of Overture's buildings
_SCHEMA = pa.schema([*((each.name, "string") for each in FOOTPRINT_FIELDS), (GEOMETRY, "binary")])


@dataclass(frozen=True)
class Buildings:
    """An Arrow table of FOOTPRINT_FIELDS and WKB in degrees, and where it comes from."""

    table: Any
    origin: str  # the source and its date
    credit: str


def buildings_in(area: BaseGeometry, shapes: Geometries, **fields: Any) -> Any:
    """Returns the table of the polygons that have their middle in the area, as multipolygons."""
    rows = np.flatnonzero((shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes))
    west, south, east, north = shapely.bounds(shapes[rows]).T
    left, bottom, right, top = area.bounds
    rows = rows[(east >= left) & (west <= right) & (north >= bottom) & (south <= top)]
    rows = rows[shapely.intersects_xy(area, centres(shapely.point_on_surface(shapes[rows])))]
    if not len(rows):
        return _SCHEMA.empty_table()
    parts, owners = shapely.get_parts(shapes[rows], return_index=True)
    wkb = shapely.to_wkb(shapely.multipolygons(parts, indices=owners))
    columns = [fields[each.name].take(rows) for each in FOOTPRINT_FIELDS]
    return pa.table([*columns, pa.array(wkb)], _SCHEMA.names).cast(_SCHEMA)


def joined(tables: list[Any]) -> Any:
    """Returns one table for any number of those from `buildings_in`."""
    return pa.concat_tables([_SCHEMA.empty_table(), *tables])
