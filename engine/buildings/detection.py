"""Finds the buildings on a whole raster, block by block."""

from __future__ import annotations

import math
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import rasterio
import shapely
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...models.buildings.network import CORE, BuildingNetwork
from ...models.checkpoint import Checkpoint
from ...models.crops import Crops
from ...spec.errors import UserError
from ..geometry.affines import Affines
from ..geometry.areas import Area
from ..inference.predictor import Predictor
from ..inference.regions import regions_of
from ..inference.sliding_window import SlidingWindow
from ..io.rasters.imagery import Imagery
from ..runtime.progress import Progress
from ..types import Floats
from .outlines import CORE_THRESHOLD, MIN_AREA_M2, MIN_SCORE, outlines_of

_OVERLAP = 1 / 6  # of a window: the network needs some metres of context, not more
_REACH_M = 50.0  # a building inside the area may reach this far out of it


@dataclass(frozen=True)
class DetectedBuildings:
    wkb: NDArray[Any]  # polygons in the image's CRS
    scores: Floats
    searched_km2: float


def detect_buildings(
    imagery: Imagery,
    checkpoint: Checkpoint[BuildingNetwork],
    device: torch.device,
    progress: Progress,
    area: Area | None = None,
) -> DetectedBuildings:
    """Returns the buildings of the image, or those whose middle lies in the area."""
    predictor = Predictor(checkpoint, device, progress)

    def cores(pictures: Tensor) -> Tensor:
        """A second look, in a mirror, makes other mistakes, and the mean has fewer."""
        straight, mirrored = (
            predictor.embed(Crops.of_pictures(each))[:, CORE]
            for each in (pictures, _mirrored(pictures))
        )
        return (straight + _mirrored(mirrored)) / 2

    rule, batch_size = checkpoint.crop_rule, predictor.batch_size
    grid = SlidingWindow(imagery, rule, cores, 1, batch_size, _OVERLAP, area, _REACH_M)
    pixel_m = math.sqrt(grid.pixel_m2)
    to_map = Affines.of(grid.transform * rasterio.Affine.scale(1 / pixel_m))
    shapely.prepare(grid.inside)
    wkb, scores = [], []
    with closing(grid.blocks(progress)) as blocks:
        for regions in regions_of(blocks, CORE_THRESHOLD):
            is_inside = shapely.intersects(grid.inside, shapely.point_on_surface(regions.shapes))
            kept = regions[is_inside & (regions.means >= MIN_SCORE)]
            outlines = outlines_of(shapely.transform(kept.shapes, lambda xy: xy * pixel_m))
            is_building = shapely.area(outlines) >= MIN_AREA_M2
            wkb.append(shapely.to_wkb(to_map.apply(outlines[is_building])))
            scores.append(kept.means[is_building])
    if not grid.seen_m2:
        where = " in AREA" if area else ""
        raise UserError(
            f"The image '{imagery.title}' shows no ground{where}. Choose a clearer image."
        )
    return DetectedBuildings(np.concatenate(wkb), np.concatenate(scores), grid.seen_m2 / 1e6)


def _mirrored(pictures: Tensor) -> Tensor:
    """Mirrors square pictures in a diagonal. Doing it twice gives them back."""
    return pictures.flip(-2, -1).transpose(-2, -1)
