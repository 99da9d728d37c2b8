"""Detects buildings for `assess`: all of them, or those that the footprints lack."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import shapely

from ...spec.catalogue import BUILDING_MODELS
from ...spec.errors import UserError
from ...spec.fields import DETECTION_SCORE
from ...spec.jobs.assess import AssessArguments
from ...spec.jobs.detect import DetectArguments
from ..buildings.missing import without_footprint
from ..io.rasters.imagery import open_imagery
from ..io.scenes import raster_sources
from ..io.vectors.layers import Layer, read_layer
from ..runtime.progress import Progress
from . import detect


@contextmanager
def detected_buildings(arguments: AssessArguments, progress: Progress) -> Iterator[str | None]:
    """Gives a temporary file of the buildings on the pre-event image, or None if there are none."""
    if not arguments.images.pre:
        remedy = "Set ADD_DETECTED to no" if arguments.footprints else "Give FOOTPRINTS"
        raise UserError(
            f"{remedy}, or give a pre-event image as PRE to detect the buildings on. Destroyed "
            "buildings cannot be found on the post-event image, so the totals would be too low. "
            "The job footprints downloads mapped buildings, and heatmap needs none."
        )
    with tempfile.TemporaryDirectory() as folder:
        path, model = str(Path(folder, "buildings.gpkg")), BUILDING_MODELS[0]
        skipped, device = arguments.skipped_checks, arguments.device
        asked = DetectArguments(arguments.images.pre, arguments.area, model, skipped, device, path)
        yield path if detect.run(asked, progress).buildings else None


def with_detected(layer: Layer, arguments: AssessArguments, progress: Progress) -> Layer:
    """Returns the footprints, followed by the detected buildings that they lack."""
    with detected_buildings(arguments, progress) as path:
        if not path:
            return layer
        detected = read_layer(path, ["score"])
    footprints = layer.footprints()
    post_source, pre_source = raster_sources(arguments.images.post, arguments.images.pre)
    with open_imagery(post_source) as post, open_imagery(pre_source or post_source) as pre:
        rows, shapes = without_footprint(detected.footprints(), footprints, post, pre)
    if footprints.is_layer_of_points:
        shapes = shapely.point_on_surface(shapes)
    scores = [detected.columns["score"][row] for row in rows]
    return layer.extended(shapely.to_wkb(shapes), {DETECTION_SCORE: scores})
