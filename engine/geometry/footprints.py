"""Where each building is, and its outline in metres."""

from __future__ import annotations

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from ..types import Floats, Geometries, Indices, Mask
from .affines import centres
from .duplicates import duplicate_pairs
from .shapes import Shapes, in_chunks

MAX_FOOTPRINT_M = 2000.0
MAX_VERTICES = 20_000
_MAX_LONGITUDE = 360


class Footprints(Shapes):
    """The outlines of buildings. One that is too large, too detailed or a duplicate is not usable.

    Of several footprints of one building, the first is usable, unless `keeps_duplicates` is set.
    """

    def __init__(
        self, wkb: NDArray[Any], crs: CRS, title: str, *, keeps_duplicates: bool = False
    ) -> None:
        super().__init__(wkb, crs, title)
        self._keeps_duplicates = keeps_duplicates

    @cached_property
    def _located(self) -> tuple[Floats, Indices]:
        """The middle of each footprint, and the pairs of footprints that show one building."""
        lon_lat, bounds = map(np.concatenate, zip(*map(self._locate, self._chunks())))
        if self._keeps_duplicates:
            return lon_lat, np.empty((2, 0), np.intp)
        pairs = duplicate_pairs(self, lon_lat, bounds)
        lon_lat[pairs[1]] = np.nan
        return lon_lat, pairs

    @property
    def lon_lat(self) -> Floats:
        """The middle of each footprint. It is not finite where the footprint is not usable."""
        return self._located[0]

    def duplicates(self, preferred: Mask | None = None) -> Mask:
        """Returns which footprints repeat another, and must not be counted.

        Of the footprints of one building, the first `preferred` one counts, or else the first.
        """
        first, second = self._located[1]
        if preferred is not None:
            second = np.where(preferred[second] & ~preferred[first], first, second)
        return np.bincount(second, minlength=len(self)) > 0

    def holding(self, lon_lat: Floats) -> Indices:
        """Returns the pairs (point, footprint) in which the footprint holds the point.

        A point on a duplicate is paired with the footprint that the duplicate repeats.
        """
        (point, held), near = self._holding_and_near(lon_lat)
        nearby = Footprints(self.wkb[near], self.crs, self.title)
        first, second = nearby._located[1]
        original = np.arange(len(near))
        np.minimum.at(original, second, first)
        while (original != original[original]).any():
            original = original[original]
        return np.unique(np.stack([point, near[original[near.searchsorted(held)]]]), axis=1)

    def digest(self) -> bytes:
        """Returns a hash that is the same for the same outlines, in any file format."""
        digest = hashlib.sha256()
        for chunk in self._chunks():
            xy, owners = shapely.get_coordinates(self._shapes(chunk), return_index=True)
            placed = self.projection.to_lon_lat(xy[:1]).round(7)
            digest.update(xy.tobytes() + owners.tobytes() + placed.tobytes())
        return digest.digest()

    @property
    def is_usable(self) -> Mask:
        return np.asarray(np.isfinite(self.lon_lat).all(axis=1))

    def _locate(self, indices: Indices) -> tuple[Floats, Floats]:
        polygons = self.polygons(indices)
        lon_lat = self.projection.to_lon_lat(centres(polygons))
        lon_lat[np.abs(lon_lat[:, 0]) > _MAX_LONGITUDE] = np.nan
        bounds = shapely.bounds(polygons)
        with np.errstate(invalid="ignore", divide="ignore"):
            metres_per_unit = self.projection.frames(lon_lat).inverse().side_lengths
            length_m = ((bounds[:, 2:] - bounds[:, :2]) * metres_per_unit).max(axis=1)
        is_too_fine = shapely.get_num_coordinates(polygons) > MAX_VERTICES
        lon_lat[is_too_fine | ~(length_m <= MAX_FOOTPRINT_M)] = np.nan
        return lon_lat, bounds

    def outlines_m(self, indices: Indices) -> Geometries:
        """Returns usable footprints in metres east and north of their `lon_lat`."""
        polygons = self.polygons(indices)
        frames = self.projection.frames(self.lon_lat[indices], centres(polygons)[:, 0])
        return frames.inverse().apply(polygons)

    def areas_m2(self) -> Floats:
        """Returns the areas, and NaN where a footprint is not usable."""
        areas = np.full(len(self), np.nan)
        for chunk in in_chunks(np.flatnonzero(self.is_usable)):
            areas[chunk] = shapely.area(self.outlines_m(chunk))
        return areas
