"""Where on the ground each building's crop lies. Pure geometry, for many buildings at once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Geod, Transformer, network

from ..models.settings import CropRule

Floats = NDArray[np.float64]
Geometries = NDArray[Any]

LON_LAT = CRS.from_epsg(4326)
_EARTH = Geod(ellps="WGS84")
_STEP_M = 10.0
_WORLD_METHODS = ("Popular Visualisation Pseudo Mercator", "Mercator (variant A)")
_CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]], dtype=float)

# Some set-ups have PROJ download datum grids, and offline every coordinate then becomes infinite.
network.set_network_enabled(False)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Affines:
    """One affine map for each building."""

    matrices: Floats  # (building, 3, 3), acting on the column (x, y, 1)

    @staticmethod
    def of(transform: Iterable[float]) -> Affines:
        """A raster's single transform."""
        return Affines(np.reshape(tuple(transform), (1, 3, 3)))

    @staticmethod
    def moving(offsets: Floats) -> Affines:
        right, up = (np.broadcast_to(axis, offsets.shape) for axis in np.eye(2))
        return Affines.from_axes(right, up, offsets)

    @staticmethod
    def from_axes(x_axis: Floats, y_axis: Floats, origin: Floats) -> Affines:
        matrices = np.zeros((len(origin), 3, 3))
        matrices[:, :2] = np.stack([x_axis, y_axis, origin], axis=-1)
        matrices[:, 2, 2] = 1
        return Affines(matrices)

    def __len__(self) -> int:
        return len(self.matrices)

    def __getitem__(self, rows: NDArray[Any]) -> Affines:
        return Affines(self.matrices[rows])

    def __matmul__(self, first: Affines) -> Affines:
        return Affines(self.matrices @ first.matrices)

    def inverse(self) -> Affines:
        (a, b), (c, d) = self.matrices[:, :2, :2].transpose(1, 2, 0)
        x, y = self.matrices[:, :2, 2].T
        columns = np.array([[d, -c], [-b, a], [b * y - d * x, c * x - a * y]]) / (a * d - b * c)
        return Affines.from_axes(*columns.transpose(0, 2, 1))

    @property
    def corners(self) -> Floats:
        """Where the unit square's corners land, as (building, x or y, corner)."""
        return np.asarray(self.matrices @ _CORNERS)[:, :2]

    @property
    def side_lengths(self) -> Floats:
        """The lengths that the unit square's two sides get."""
        lengths: Floats = np.linalg.norm(self.matrices[:, :2, :2], axis=1)
        return lengths

    def apply(self, geometries: Geometries) -> Geometries:
        """Each map to its own geometry, or a single map to them all."""
        own = np.broadcast_to(self.matrices, (len(geometries), 3, 3))
        matrices = np.repeat(own, _vertex_counts(geometries), axis=0)
        moved: Geometries = shapely.transform(
            geometries,
            lambda xy: np.einsum("nij,nj->ni", matrices[:, :2, :2], xy) + matrices[:, :2, 2],
        )
        return moved


def _vertex_counts(geometries: Geometries) -> NDArray[np.intp]:
    return np.asarray(shapely.get_num_coordinates(geometries), dtype=np.intp)


class Projection:
    """A CRS, seen from the ground."""

    def __init__(self, crs: CRS) -> None:
        self._from_lon_lat = Transformer.from_crs(LON_LAT, crs, always_xy=True)
        # The width of a map of the whole world, on which x goes on past the antimeridian.
        (west, _), (east, _) = self.from_lon_lat(np.array([[-90.0, 0], [90, 0]]))
        operation = crs.coordinate_operation
        is_world = crs.is_geographic or (operation and operation.method_name in _WORLD_METHODS)
        self.period = float(2 * (east - west)) if is_world and east > west else 0.0

    def to_lon_lat(self, xy: Floats) -> Floats:
        return np.stack(
            self._from_lon_lat.transform(xy[:, 0], xy[:, 1], direction="INVERSE"), axis=-1
        )

    def from_lon_lat(self, lon_lat: Floats) -> Floats:
        return np.stack(self._from_lon_lat.transform(*lon_lat.T), axis=-1)

    def near(self, lon_lat: Floats, x: float | Floats | None) -> Floats:
        """The places in this CRS, on the same side of the antimeridian as `x`."""
        xy = self.from_lon_lat(lon_lat)
        if self.period and x is not None:
            xy[:, 0] += np.round((x - xy[:, 0]) / self.period) * self.period
        return xy

    def frames(self, lon_lat: Floats, near_x: float | Floats | None = None) -> Affines:
        """Maps from true metres east and north of each place to this CRS."""
        origin, axes = self.near(lon_lat, near_x), []
        for azimuth in (90.0, 0.0):
            azimuths, metres = (np.full(len(lon_lat), each) for each in (azimuth, _STEP_M))
            lon, lat, _ = _EARTH.fwd(lon_lat[:, 0], lon_lat[:, 1], azimuths, metres)
            axes.append((self.near(np.stack([lon, lat], -1), origin[:, 0]) - origin) / _STEP_M)
        return Affines.from_axes(axes[0], axes[1], origin)


@lru_cache(maxsize=32)
def projection_of(crs: str) -> Projection:
    """Finding a transformation takes far longer than using it."""
    return Projection(CRS(crs))


def centres(geometries: Geometries) -> Floats:
    bounds: Floats = shapely.bounds(geometries)
    return (bounds[:, :2] + bounds[:, 2:]) / 2


def crop_windows(outlines_m: Geometries, rule: CropRule) -> Affines:
    """Maps from a crop's unit square (right, down) to the metres that the outlines are in."""
    if rule.shape == "rectangle":
        rings = shapely.get_exterior_ring(shapely.oriented_envelope(outlines_m))
        corners = shapely.get_coordinates(rings).reshape(-1, 5, 2)
        first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 1]
        # Of the rectangle's four directions, the one nearest to east, whatever the vertex order.
        angle = np.arctan2(first[:, 1], first[:, 0])
        turns = np.round(angle / (np.pi / 2))
        angle -= turns * np.pi / 2
        sides = np.linalg.norm(np.stack([first, second], axis=1), axis=-1)
        sides = np.where(turns[:, None] % 2, sides[:, ::-1], sides)
        middle = corners[:, :4].mean(axis=1)
    else:
        bounds = shapely.bounds(outlines_m)
        angle, middle = np.zeros(len(bounds)), centres(outlines_m)
        sides = bounds[:, 2:] - bounds[:, :2]
    if rule.shape == "square":
        sides = sides.max(axis=1, keepdims=True).repeat(2, axis=1)
    sides = np.maximum(sides * rule.scale + 2 * rule.margin_m, rule.min_m)
    right = sides[:, :1] * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    down = sides[:, 1:] * np.stack([np.sin(angle), -np.cos(angle)], axis=-1)
    return Affines.from_axes(right, down, middle - (right + down) / 2)
