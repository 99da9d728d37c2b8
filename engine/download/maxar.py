"""Knows the grid of Maxar's Open Data, whose catalog has a document for each 5 km tile."""

from __future__ import annotations

import re

import numpy as np
import shapely

from ..geometry.projections import projection_of

_TILE_ADDRESS = re.compile(r"/ard/(?P<zone>0?[1-9]|[1-5]\d|60)/(?P<quadkey>[0-3]{12})/")
_TILE_M, _MARGIN_M = 5_000, 250  # a tile's image goes 156 m past its edges
_MIDDLE_TILE, _MIDDLE_EASTING = 2**11, 500_000  # where the zone's meridian meets the equator


def tile_bounds(url: str) -> shapely.Polygon | None:
    """Returns a box in degrees around the tile that an item's address names, if it names one."""
    if not (tile := _TILE_ADDRESS.search(url)):
        return None
    column = row = 0
    for digit in map(int, tile["quadkey"]):
        column, row = 2 * column + digit % 2, 2 * row + digit // 2
    centre = np.array([column + 0.5 - _MIDDLE_TILE, _MIDDLE_TILE - row - 0.5]) * _TILE_M
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * (_TILE_M / 2 + _MARGIN_M)
    utm = projection_of(f"EPSG:326{int(tile['zone']):02}")
    lon_lat = utm.to_lon_lat(centre + corners + (_MIDDLE_EASTING, 0))
    if not np.ptp(lon_lat[:, 0]) < 1:  # it lies on the antimeridian, or nowhere
        return None
    return shapely.box(*lon_lat.min(axis=0), *lon_lat.max(axis=0))
