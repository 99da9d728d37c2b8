"""The area of a search, as web services take it: in degrees from -180 to 180."""

from __future__ import annotations

import numpy as np
import shapely
from shapely.affinity import translate

from ...spec.errors import UserError
from ..io.vectors.areas import read_area

_EARTH_RADIUS_KM = 6371.0


def search_area(source: str, max_km2: float, remedy: str = "") -> shapely.Geometry:
    """Reads AREA, and refuses it if it is too large."""
    area = split_at_antimeridian(read_area(source).in_degrees)
    equal_area = shapely.transform(
        area, lambda xy: np.c_[np.radians(xy[:, 0]), np.sin(np.radians(xy[:, 1]))]
    )
    if (km2 := equal_area.area * _EARTH_RADIUS_KM**2) > max_km2:
        raise UserError(
            f"AREA has {km2:,.0f} km², and the limit is {max_km2:,} km². Give a smaller area"
            f"{remedy}. An extent is west,east,south,north."
        )
    shapely.prepare(area)
    return area


def split_at_antimeridian(shape: shapely.Geometry) -> shapely.Geometry:
    """Moves the parts of a valid polygon that lie past 180 degrees to the other side."""
    west, _, east, _ = shape.bounds
    if west >= -180 and east <= 180:
        return shape
    world = shapely.box(-180, -90, 180, 90)
    parts = [translate(shape, turn).intersection(world).buffer(0) for turn in (-360, 0, 360)]
    return shapely.union_all(parts)
