"""Building outlines, held as WKB so that a million of them stay small."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from .windows import Floats, Geometries, Projection, centres, projection_of

LONGEST_FOOTPRINT_M = 2000.0
_CHUNK = 20_000

Indices = NDArray[np.intp]


class Footprints:
    def __init__(self, wkb: NDArray[Any], crs: CRS, title: str) -> None:
        self.wkb, self.crs, self.title = wkb, crs, title

    def __len__(self) -> int:
        return len(self.wkb)

    @cached_property
    def projection(self) -> Projection:
        return projection_of(self.crs.to_wkt())

    @cached_property
    def lon_lat(self) -> Floats:
        """The middle of each footprint; not finite where it has no usable polygon."""
        chunks = np.split(np.arange(len(self)), range(_CHUNK, len(self), _CHUNK))
        return np.concatenate([self._locate(chunk) for chunk in chunks])

    @property
    def is_usable(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.lon_lat).all(axis=1))

    def _locate(self, indices: Indices) -> Floats:
        polygons = self.polygons(indices)
        lon_lat = self.projection.to_lon_lat(centres(polygons))
        bounds = shapely.bounds(polygons)
        with np.errstate(invalid="ignore", divide="ignore"):
            metres_per_unit = self.projection.frames(lon_lat).inverse().side_lengths
            length_m = ((bounds[:, 2:] - bounds[:, :2]) * metres_per_unit).max(axis=1)
        lon_lat[~(length_m <= LONGEST_FOOTPRINT_M)] = np.nan
        return lon_lat

    def polygons(self, indices: Indices) -> Geometries:
        """Valid polygons, repaired where needed; None where a feature encloses no area."""
        with np.errstate(invalid="ignore"):
            shapes: Geometries = shapely.from_wkb(self.wkb[indices], on_invalid="ignore")
            shapes[~np.isfinite(shapely.length(shapes))] = None
        kinds = shapely.get_type_id(shapes)
        polygonal = (kinds == shapely.GeometryType.POLYGON) | (
            kinds == shapely.GeometryType.MULTIPOLYGON
        )
        odd = ~(polygonal & shapely.is_valid(shapes))
        # A buffer of nothing keeps just the areas of a mixed geometry.
        shapes[odd] = shapely.buffer(shapely.make_valid(shapes[odd]), 0)
        shapes[shapely.is_empty(shapes)] = None
        return shapes

    def outlines_m(self, indices: Indices) -> Geometries:
        """Usable footprints in metres east and north of their `lon_lat`."""
        return self.projection.frames(self.lon_lat[indices]).inverse().apply(self.polygons(indices))

    def areas_m2(self) -> Floats:
        """NaN where a footprint is not usable."""
        areas = np.full(len(self), np.nan)
        usable = np.flatnonzero(self.is_usable)
        areas[usable] = shapely.area(self.outlines_m(usable))
        return areas
