"""The geometries of a layer, held as WKB so that a million of them stay small."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from ..types import Floats, Geometries, Indices, Mask
from .affines import centres
from .projections import Projection, projection_of

_POINT_SIDE_M = 10.0
_CHUNK = 20_000
MAX_SELF_CROSSINGS = 500  # a repair takes 0.1 s at this many, and minutes at 30,000
_MIN_TANGLED_VERTICES = 34  # fewer cannot cross that often
_EDGES_PER_BATCH = 16
_MAX_NEAR_EDGES = 100  # on average, of the edges whose bounds meet those of one edge


class Shapes:
    """Polygons or points in one CRS, such as zones or annotated areas."""

    def __init__(self, wkb: NDArray[Any], crs: CRS, title: str) -> None:
        self.wkb, self.crs, self.title = wkb, crs, title

    def __len__(self) -> int:
        return len(self.wkb)

    @cached_property
    def projection(self) -> Projection:
        return projection_of(self.crs.to_wkt())

    def _chunks(self) -> list[Indices]:
        return in_chunks(np.arange(len(self)))

    def _shapes(self, indices: Indices) -> Geometries:
        with np.errstate(invalid="ignore"):
            shapes: Geometries = shapely.from_wkb(self.wkb[indices], on_invalid="ignore")
        return shapes

    def holding(self, lon_lat: Floats) -> Indices:
        """Returns the pairs (point, shape) in which the shape holds the point."""
        return self._holding_and_near(lon_lat)[0]

    def _holding_and_near(self, lon_lat: Floats) -> tuple[Indices, Indices]:
        """Returns the pairs of `holding`, and the shapes that lie close to any point, in order."""
        xy, pairs = self.projection.from_lon_lat(lon_lat), []
        points = np.asarray(shapely.points(xy))
        with np.errstate(invalid="ignore"):  # a point may lie far outside the CRS's area
            reach = np.nan_to_num(
                _POINT_SIDE_M * self.projection.frames(lon_lat).side_lengths, posinf=0
            )
        tree = shapely.STRtree(np.asarray(shapely.box(*(xy - reach).T, *(xy + reach).T)))
        for chunk in self._chunks():
            near, point = tree.query(self._shapes(chunk))
            holds = shapely.intersects(self.polygons(chunk[near]), points[point])
            pairs.append(np.stack([point, chunk[near], holds]))
        point, shape, holds = np.concatenate(pairs, axis=1)
        return np.stack([point, shape])[:, holds > 0], np.unique(shape)

    def inner_points(self, indices: Indices) -> Floats:
        """Returns the longitude and latitude of a point in each shape, or NaN without an area."""
        xy = [centres(shapely.point_on_surface(self.polygons(n))) for n in in_chunks(indices)]
        return self.projection.to_lon_lat(np.concatenate(xy))

    def are_points(self, indices: Indices) -> Mask:
        return np.asarray(shapely.get_dimensions(self._shapes(indices)) == 0)

    @property
    def is_layer_of_points(self) -> bool:
        return bool(self.are_points(np.arange(1)).all())

    def polygons(self, indices: Indices) -> Geometries:
        """Returns valid polygons, repaired where needed, and None where a feature encloses no area.

        A point stands for a small house.
        """
        shapes = self._shapes(indices)
        with np.errstate(invalid="ignore"):
            shapes[~np.isfinite(shapely.length(shapes)) | shapely.is_empty(shapes)] = None
            if period := self.projection.period:
                torn = np.diff(shapely.bounds(shapes)[:, ::2])[:, 0] > period / 2
                shapes[torn] = shapely.transform(
                    shapes[torn], lambda xy: np.c_[xy[:, 0] % period, xy[:, 1]]
                )
            if (points := shapely.get_dimensions(shapes) == 0).any():
                shapes[points] = self._squares(centres(shapes[points]))
        kinds = shapely.get_type_id(shapes)
        polygonal = (kinds == shapely.GeometryType.POLYGON) | (
            kinds == shapely.GeometryType.MULTIPOLYGON
        )
        odd = ~(polygonal & shapely.is_valid(shapes))
        # A buffer of nothing keeps just the areas of a mixed geometry.
        shapes[odd] = shapely.buffer(repaired(shapes[odd]), 0)
        shapes[shapely.is_empty(shapes)] = None
        return shapes

    def polygons_in_degrees(self, indices: Indices, near_lon: float = 0) -> Geometries:
        """Returns `polygons` in longitude and latitude, each within 180 degrees of `near_lon`.

        One that crosses the antimeridian stays whole, so its longitudes may pass 180.
        """
        polygons = self.polygons(indices)
        xy, owners = shapely.get_coordinates(polygons, return_index=True)
        lon_lat = self.projection.to_lon_lat(xy)
        with np.errstate(invalid="ignore"):
            first = lon_lat[owners.searchsorted(owners), 0]
            first += 360 * np.round((near_lon - first) / 360)
            lon_lat[:, 0] += 360 * np.round((first - lon_lat[:, 0]) / 360)
        is_placed = np.isfinite(lon_lat).all(axis=1)
        shapely.set_coordinates(polygons, np.where(is_placed[:, None], lon_lat, 0))
        polygons[owners[~is_placed]] = None
        return polygons

    def _squares(self, xy: Floats) -> Geometries:
        frames = self.projection.frames(self.projection.to_lon_lat(xy), xy[:, 0])
        half = np.full(len(xy), _POINT_SIDE_M / 2)
        squares = shapely.box(-half, -half, half, half)
        squares[~np.isfinite(frames.matrices).all(axis=(1, 2))] = None
        return frames.apply(squares)


def in_chunks(indices: Indices) -> list[Indices]:
    """Splits indices into parts whose geometries take little memory."""
    return np.split(indices, range(_CHUNK, len(indices), _CHUNK))


def repaired(shapes: Geometries) -> Geometries:
    """Returns valid shapes, and None for a polygon that crosses itself too often to repair."""
    shapes = shapes.copy()
    invalid = np.flatnonzero(~shapely.is_valid(shapes))
    detailed = invalid[shapely.get_num_coordinates(shapes[invalid]) >= _MIN_TANGLED_VERTICES]
    shapes[[each for each in detailed if _is_tangled(shapes[each])]] = None
    shapes[invalid] = shapely.make_valid(shapes[invalid])
    return shapes


def _is_tangled(shape: shapely.Geometry) -> bool:
    rings = shapely.get_rings(shapely.get_parts(shapely.get_parts(shape)))
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    if not np.isfinite(xy).all():
        return True
    edges = np.asarray(shapely.linestrings(np.stack([xy[:-1], xy[1:]], 1)[ring[:-1] == ring[1:]]))
    tree, near, crossings = shapely.STRtree(edges), 0, 0
    for start in range(0, len(edges), _EDGES_PER_BATCH):
        own, other = tree.query(edges[start : start + _EDGES_PER_BATCH])
        near += len(own)
        if near > _MAX_NEAR_EDGES * len(edges):
            return True
        is_later = other > own + start + 1
        crossings += shapely.crosses(edges[own[is_later] + start], edges[other[is_later]]).sum()
        if crossings > MAX_SELF_CROSSINGS:
            return True
    return False
