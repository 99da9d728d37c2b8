"""The area of a search, as web services take it: in degrees from -180 to 180."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from ...spec.errors import UserError
from ..io.vectors.areas import read_area

MAX_CELLS = 1_000
_EARTH_RADIUS_KM = 6371.0


def search_area(source: str, max_km2: float, remedy: str = "") -> BaseGeometry:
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


def split_at_antimeridian(shape: BaseGeometry) -> BaseGeometry:
    """Moves the parts of a valid polygon that lie past 180 degrees to the other side."""
    west, _, east, _ = shape.bounds
    if west >= -180 and east <= 180:
        return shape
    world = shapely.box(-180, -90, 180, 90)
    parts = [translate(shape, turn).intersection(world).buffer(0) for turn in (-360, 0, 360)]
    return shapely.union_all(parts)


def cells_of(area: BaseGeometry, max_side_degrees: float) -> list[BaseGeometry]:
    """Cuts an area into parts for one query each, which leave out the ground between its pieces."""

    def cut(part: BaseGeometry) -> Iterator[BaseGeometry]:
        west, south, east, north = part.bounds
        steps = math.ceil(max(east - west, north - south) / max_side_degrees)
        if steps <= 1:
            yield part
        else:
            for side in cut_in_two(part, steps // 2 / steps):
                yield from cut(side)

    if len(cells := list(islice(cut(area), MAX_CELLS + 1))) > MAX_CELLS:
        raise UserError(
            f"AREA is spread so widely that it needs over {MAX_CELLS:,} queries. Give less of it."
        )
    return cells


def cut_in_two(area: BaseGeometry, share: float = 0.5) -> list[BaseGeometry]:
    """Cuts an area across the longer side of its bounds, at this share of that side."""
    west, south, east, north = area.bounds
    x, y = west + (east - west) * share, south + (north - south) * share
    boxes = [(west, south, east, y), (west, y, east, north)]
    if east - west > north - south:
        boxes = [(west, south, x, north), (x, south, east, north)]
    return [part for each in boxes if (part := area.intersection(shapely.box(*each)).buffer(0))]
