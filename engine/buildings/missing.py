"""Picks the detected buildings that have no footprint."""

from __future__ import annotations

import numpy as np
import shapely

from ..crops.registration import Registration
from ..geometry.affines import Affines
from ..geometry.footprints import Footprints
from ..geometry.shapes import Shapes
from ..io.rasters.imagery import Imagery
from ..types import Geometries, Indices
from .coverage import NEAR_M

_MAX_COVER = 0.3  # of a detected building, by footprints and the ground near them
_SHARED_OFFSET_M = 1000.0


def without_footprint(
    detected: Shapes, footprints: Footprints, post: Imagery, pre: Imagery
) -> tuple[Indices, Geometries]:
    """Returns the rows of the buildings detected on `pre` that have no footprint, and their shapes.

    The shapes are in the footprints' CRS, and are as far off the image as their neighbours are.
    """
    usable, rows = np.flatnonzero(footprints.is_usable), np.arange(len(detected))
    # All is compared in metres along the image's axes.
    to_metres = Affines.of(np.diag([*pre.pixel_sides_m, 1]).ravel())
    frames = to_metres @ pre.frames(footprints.lon_lat[usable])
    shifts = Registration(post, pre, footprints).shifts(usable)[0]
    given = (frames @ Affines.moving(shifts)).apply(footprints.outlines_m(usable))
    tree = shapely.STRtree(np.where(np.isfinite(shapely.length(given)), given, np.array(None)))
    found = (to_metres @ Affines.of(~pre.transform)).apply(detected.polygons(rows))

    own, near = tree.query(found, "dwithin", NEAR_M)
    margins = shapely.buffer(given[near], NEAR_M, quad_segs=1)
    covered = np.bincount(own, shapely.area(shapely.intersection(found[own], margins)), len(rows))
    rows = rows[covered <= _MAX_COVER * shapely.area(found)]

    own, nearest = tree.query_nearest(found[rows], _SHARED_OFFSET_M, all_matches=False)
    back = np.zeros((len(rows), 2))
    back[own] = -shifts[nearest]
    lon_lat = detected.inner_points(rows)
    to_layer = footprints.projection.frames(lon_lat) @ Affines.moving(back)
    from_image = (to_metres @ pre.frames(lon_lat)).inverse()
    return rows, (to_layer @ from_image).apply(found[rows])
