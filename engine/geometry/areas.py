"""The area that limits a job."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ..types import Floats, Mask
from .shapes import Shapes, repaired

_STEPS_PER_EXTENT = 100  # a straight side is curved in another CRS
# The recorded outline is off by no more than this share of its length, or about a metre.
_TOLERANCE_SHARE, _MIN_TOLERANCE_DEGREES, _DECIMALS = 1 / 20_000, 1e-5, 6


class Area(Shapes):
    """Polygons in any CRS that together are one area."""

    @cached_property
    def in_degrees(self) -> BaseGeometry:
        """One valid shape in longitude and latitude. Across the antimeridian it goes past 180."""
        polygons = self.polygons(np.flatnonzero(~self.are_points(np.arange(len(self)))))
        west, south, east, north = shapely.total_bounds(polygons)
        if np.isnan(west):
            return shapely.Polygon()
        polygons = shapely.segmentize(polygons, (east - west + north - south) / _STEPS_PER_EXTENT)
        middle = self.projection.to_lon_lat(np.array([[west + east, south + north]]) / 2)[0, 0]
        with np.errstate(invalid="ignore"):
            placed = shapely.transform(
                polygons, lambda xy: _near(self.projection.to_lon_lat(xy), middle), include_z=False
            )
            placed = repaired(placed[np.isfinite(shapely.length(placed))])
        return shapely.union_all(shapely.buffer(placed, 0))

    def contains(self, shapes: Shapes) -> Mask:
        """Returns which of the shapes have their middle in the area."""
        shapely.prepare(self.in_degrees)
        west, _, east, _ = self.in_degrees.bounds
        with np.errstate(invalid="ignore"):
            lon_lat = _near(shapes.inner_points(np.arange(len(shapes))), (west + east) / 2)
        return np.asarray(shapely.intersects_xy(self.in_degrees, lon_lat))

    @property
    def wkt(self) -> str:
        """Its outline in longitude and latitude, simplified for a result's metadata."""
        tolerance = max(self.in_degrees.envelope.length * _TOLERANCE_SHARE, _MIN_TOLERANCE_DEGREES)
        outline = shapely.set_precision(self.in_degrees.simplify(tolerance), 10.0**-_DECIMALS)
        return shapely.to_wkt(outline, _DECIMALS)


def _near(lon_lat: Floats, longitude: float) -> Floats:
    """Returns the places on the same side of the antimeridian as this longitude."""
    lon, lat = lon_lat.T
    return np.stack([lon + np.round((longitude - lon) / 360) * 360, lat], axis=-1)
