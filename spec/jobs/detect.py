"""Declares the job `detect`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..catalogue import BUILDING_MODELS
from ..checks import Check, checks_to_skip
from ..declaration import Job, LayerResults, argument
from ..parameters import Kind, Parameter
from ..shared_parameters import AREA, DEVICE, MODEL, RasterInput, raster
from .anomaly import IMAGE


@dataclass(frozen=True)
class DetectArguments:
    image: RasterInput = raster(
        replace(
            IMAGE,
            help="An image from before the disaster, with pixels of about 1 m or finer. On a "
            "later image, destroyed buildings cannot be found.",
        ),
        "pre",
    )
    area: str | None = argument(AREA)
    model: str = argument(
        replace(
            MODEL,
            help="A model file that you saved, or buildings, which comes with Aftermath.",
            default=BUILDING_MODELS[0],
            bundled=BUILDING_MODELS,
        )
    )
    skipped_checks: frozenset[Check] = checks_to_skip()
    device: str = argument(DEVICE)
    output: str = argument(
        Parameter("OUTPUT", Kind.OUTPUT_LAYER, "Detected buildings", "Polygons with a score.")
    )


@dataclass(frozen=True)
class DetectResults(LayerResults):
    buildings: int
    searched_km2: float


DETECT = Job(
    "detect",
    "Detect buildings",
    "Finds the outlines of buildings on an image, for places that have no footprints.\n\n"
    "Each outline has a score of up to 1, which says how sure the model is. Buildings that "
    "touch each other may get one outline, and buildings under trees may be missed. Use mapped "
    "footprints where there are good ones.",
    DetectArguments,
    DetectResults,
)
