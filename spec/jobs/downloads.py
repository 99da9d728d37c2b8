"""Declares the panel's steps for images on a web server: `estimate` and `clip`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..declaration import Job, Results, argument, group
from ..parameters import Kind, Parameter
from ..shared_parameters import ANY_MODEL, AREA, FOOTPRINTS, ImagePair, RasterInput, raster
from .anomaly import IMAGE


@dataclass(frozen=True)
class EstimateArguments:
    """The inputs of a job. Without footprints, all of the area is counted."""

    images: ImagePair = group(ImagePair)
    footprints: str | None = argument(replace(FOOTPRINTS, optional=True))
    area: str | None = argument(AREA)
    model: str = argument(ANY_MODEL)


@dataclass(frozen=True)
class EstimateResults(Results):
    missing_bytes: int  # about how much the job will download
    total_bytes: int  # the same, with what is on disk already


ESTIMATE = Job("estimate", "Count what must be downloaded", "", EstimateArguments, EstimateResults)


@dataclass(frozen=True)
class ClipArguments:
    """Without a size, the copy shows what earlier jobs downloaded, and an overview elsewhere."""

    image: RasterInput = raster(IMAGE)
    area: str | None = argument(AREA)
    max_size_px: int | None = argument(
        Parameter("MAX_SIZE", Kind.INTEGER, "Largest side (px)", "", optional=True, minimum=1)
    )
    output: str = argument(
        Parameter("OUTPUT", Kind.OUTPUT_FILE, "Local copy", "A GeoTIFF, or with MAX_SIZE a JPEG.")
    )


CLIP = Job("clip", "Copy the image of the area", "", ClipArguments, Results)
