"""The zones that buildings are counted in: the user's own, or hexagons."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely

from ...spec.errors import UserError
from ...spec.situation import plain_text
from ..geometry.shapes import Shapes, in_chunks, repaired
from ..io.vectors.layers import EVERY_FIELD, Layer, read_layer
from ..types import Floats, Indices, Mask

_WIDTHS_M = [base * 10**power for power in range(2, 6) for base in (1, 2, 5)]
_FEW_HEXAGONS, _MAX_HEXAGONS, _BUILDINGS_PER_HEXAGON = 30, 400, 20
# As OCHA's boundaries, GADM, geoBoundaries and national offices name their fields.
_CODE_FIELD = re.compile(r"p_?cod|(^|_)code$|^gid_\d|^shapeid$", re.IGNORECASE)
_NAME_FIELD = re.compile(r"name|^nom|^adm\d_(en|fr|es|pt)$", re.IGNORECASE)


@dataclass(frozen=True)
class Zones:
    """The polygons to count buildings in, and the name and code of each."""

    shapes: Shapes
    names: list[str]
    codes: list[str]  # empty where a zone has none
    layer: Layer | None = None  # of the user's own zones
    hexagon_width_m: int | None = None


def read_zones(source: str, name_field: str | None, code_field: str | None) -> Zones:
    """Reads the user's zones. Without the fields, it takes those that look like names and codes."""
    layer = read_layer(source, list(filter(None, [name_field, code_field])), [EVERY_FIELD])
    texts = [
        name for name, values in layer.columns.items() if any(isinstance(n, str) for n in values)
    ]
    code_field = code_field or _most_detailed(layer, filter(_CODE_FIELD.search, layer.columns))
    others = [each for each in texts if not _CODE_FIELD.search(each)]
    name_field = (
        name_field
        or _most_detailed(layer, filter(_NAME_FIELD.search, others))
        or next(iter(others), code_field)
    )
    names, codes = (
        list(map(plain_text, layer.columns[each])) if each else [""] * len(layer.wkb)
        for each in (name_field, code_field)
    )
    names = [each or f"Zone {number}" for number, each in enumerate(names, start=1)]
    return Zones(layer.footprints(), names, codes, layer)


def _most_detailed(layer: Layer, fields: Iterable[str]) -> str | None:
    """Returns the field with the most different values. Boundaries also name the levels above."""

    def detail(field: str) -> tuple[int, str]:
        level = "".join(re.findall(r"\d", field)[:1])
        return len(set(map(plain_text, layer.columns[field])) - {""}), level

    return max(fields, key=detail, default=None)


@dataclass(frozen=True)
class Membership:
    """Pairs of a zone and a building in it. Where zones overlap, a building is in several."""

    zones: Indices
    buildings: Indices
    size: int  # the number of zones

    def only(self, is_wanted: Mask) -> Membership:
        """Returns the pairs of the wanted buildings."""
        pairs = is_wanted[self.buildings]
        return Membership(self.zones[pairs], self.buildings[pairs], self.size)

    def count(self, values: Indices, kinds: int) -> Indices:
        """Counts the buildings as (zone, value). Each building's value is less than `kinds`."""
        cells = self.zones * kinds + values[self.buildings]
        return np.bincount(cells, minlength=self.size * kinds).reshape(self.size, kinds)

    def sum(self, values: Indices, kinds: int, weights: Floats) -> Floats:
        """Adds up the buildings' weights as (zone, value)."""
        cells = self.zones * kinds + values[self.buildings]
        sums = np.bincount(cells, weights[self.buildings], self.size * kinds)
        return sums.astype(float).reshape(self.size, kinds)


def members(zones: Shapes, lon_lat: Floats) -> Membership:
    """Finds the zones of each building's point. A point on a border counts once."""
    shapes = zones.polygons(np.arange(len(zones)))
    shapes[zones.are_points(np.arange(len(zones)))] = None
    if shapely.is_missing(shapes).all():
        raise UserError(f"'{zones.title}' has no polygons. Give zones, or leave ZONES empty.")
    middle, pairs = shapely.total_bounds(shapes)[::2].mean(), []
    shapely.prepare(shapes)
    for chunk in in_chunks(np.flatnonzero(np.isfinite(lon_lat).all(axis=1))):
        points = shapely.points(zones.projection.near(lon_lat[chunk], middle))
        tree = shapely.STRtree(np.asarray(points))
        inside, touching = tree.query(shapes, "contains"), tree.query(shapes, "intersects")
        touching = touching[:, ~np.isin(touching[1], inside[1])]
        first = np.unique(touching[1], return_index=True)[1]
        zone, point = np.hstack([inside, touching[:, first]])
        pairs.append(np.stack([zone, chunk[point]]))
    zone, building = np.hstack(pairs)
    return Membership(zone, building, len(zones))


def percent_inside(zones: Shapes, area: Shapes, near_lon: float) -> list[int]:
    """Returns how much of each zone lies in the area. A small part counts as 1%."""
    polygons, parts = (
        repaired(each.polygons_in_degrees(np.arange(len(each)), near_lon)) for each in (zones, area)
    )
    inside = shapely.area(shapely.intersection(polygons, shapely.union_all(parts)))
    shares = np.nan_to_num(inside / shapely.area(polygons))
    return list(map(int, np.maximum(np.rint(100 * shares), shares > 1e-4)))


def hexagon_zones(buildings: Shapes, lon_lat: Floats) -> Zones:
    """Returns the hexagons that hold a building, numbered from the north-west.

    The width is the smallest at which there are not too many of them. The code of each is the
    latitude and longitude of its middle.
    """
    lon_lat, projection = lon_lat[np.isfinite(lon_lat).all(axis=1)], buildings.projection
    if not len(lon_lat):
        raise UserError(f"'{buildings.title}' has no polygons or points. Give a layer from assess.")
    to_map = projection.frames(lon_lat[len(lon_lat) // 2][None])
    on_map = projection.near(lon_lat, to_map.matrices[0, 0, 2])
    metres = np.c_[on_map, np.ones(len(on_map))] @ to_map.inverse().matrices[0, :2].T
    most = np.clip(len(metres) / _BUILDINGS_PER_HEXAGON, _FEW_HEXAGONS, _MAX_HEXAGONS)
    for width_m in _WIDTHS_M:
        if len(centres := _nearest_centres(metres, width_m)) <= most:
            break
    centres = centres[np.lexsort((centres[:, 0], -centres[:, 1]))]
    angles = np.radians(np.arange(30, 390, 60))
    corners = np.c_[np.cos(angles), np.sin(angles)] * width_m / math.sqrt(3)
    shapes = to_map.apply(shapely.polygons(centres[:, None] + corners))
    hexagons = Shapes(shapely.to_wkb(shapes), buildings.crs, "hexagons")
    names = [f"H{number + 1}" for number in range(len(shapes))]
    codes = [f"{lat:.4f}, {lon:.4f}" for lon, lat in hexagons.inner_points(np.arange(len(shapes)))]
    return Zones(hexagons, names, codes, hexagon_width_m=width_m)


def _nearest_centres(points: Floats, width: float) -> Floats:
    """Returns the centres of the hexagons that hold the points.

    The centres of a hexagon grid are two rectangular grids, one in the other's gaps.
    """
    half = np.array([width, width * math.sqrt(3)]) / 2
    first, second = 2 * np.round(points / half / 2), 2 * np.floor(points / half / 2) + 1
    distances = [np.square(points - each * half).sum(axis=1) for each in (first, second)]
    nearest = np.where((distances[0] <= distances[1])[:, None], first, second)
    cells = np.unique(nearest[:, 0] + 1j * nearest[:, 1])
    return np.asarray(np.c_[cells.real, cells.imag] * half)
