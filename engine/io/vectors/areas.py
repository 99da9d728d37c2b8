"""Reads the area that limits a job: a polygon layer, or an extent."""

from __future__ import annotations

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError

from ....spec.errors import UserError
from ....spec.parameters import as_extent
from ...geometry.areas import Area
from ...geometry.projections import LON_LAT
from ...types import Indices
from .layers import Layer, read_layer

_MAX_WIDTH_DEGREES = 180


def read_area(source: str) -> Area:
    """Returns the polygons of a layer, or the rectangle of an extent."""
    if extent := as_extent(source):
        area = _rectangle(source, extent)
    else:
        shapes = read_layer(source).footprints()
        area = Area(shapes.wkb, shapes.crs, shapes.title)
    if area.in_degrees.is_empty:
        raise UserError(
            f"AREA: '{area.title}' has no polygons, or their coordinates do not fit its CRS. Give "
            "polygons, or an extent."
        )
    return area


def rows_in(area: Area, layer: Layer) -> Indices:
    """Returns the rows of the footprints whose middle lies in the area. There must be some."""
    rows = np.flatnonzero(area.contains(layer.footprints()))
    if not len(rows):
        raise UserError(
            f"No footprint of '{layer.title}' lies in AREA ({area.title}). Check that both are of "
            "the same place. An extent is west,east,south,north."
        )
    return rows


def _rectangle(source: str, extent: tuple[float, float, float, float, str]) -> Area:
    west, east, south, north, crs_name = extent
    is_in_degrees = max(abs(west), abs(east)) <= 360 and max(abs(south), abs(north)) <= 90
    if not (west < east and south < north and (crs_name or is_in_degrees)):
        raise UserError(
            f"AREA cannot be '{source}'. Give west,east,south,north in degrees, or add the CRS, "
            "as in: 500000,501000,3340000,3341000 [EPSG:32616]."
        )
    if is_in_degrees and crs_name in ("", "EPSG:4326") and east - west > _MAX_WIDTH_DEGREES:
        raise UserError("AREA is over half the world wide. Zoom in on the place of the disaster.")
    try:
        crs = CRS(crs_name or LON_LAT)
    except ProjError as error:
        raise UserError(
            f"AREA: the CRS '{crs_name}' is unknown. Give one such as EPSG:4326."
        ) from error
    return Area(shapely.to_wkb([shapely.box(west, south, east, north)]), crs, "the extent")
