"""Declares the job `crops`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..declaration import Job, Results, argument, group
from ..parameters import Kind, Parameter
from ..shared_parameters import (
    BUILDINGS_AREA,
    FOOTPRINTS,
    MODEL,
    ImagePair,
    LabelOptions,
    labels_for,
)


@dataclass(frozen=True)
class CropsArguments:
    images: ImagePair = group(ImagePair)
    footprints: str = argument(FOOTPRINTS)
    area: str | None = argument(BUILDINGS_AREA)
    labels: LabelOptions = labels_for("FOOTPRINTS")
    model: str = argument(
        replace(
            MODEL,
            help="The crops show as much ground as this model sees. " + MODEL.help,
            advanced=True,
        )
    )
    output: str = argument(
        Parameter("OUTPUT", Kind.OUTPUT_FOLDER, "Crop set", "A new or empty folder.")
    )


@dataclass(frozen=True)
class CropsResults(Results):
    buildings: int
    cut: int
    labelled: int


CROPS = Job(
    "crops",
    "Cut building crops",
    "Cuts one image for each building and date, just as the model sees them.\n\n"
    "The result is a crop set: a folder of PNG images, with a table that lists them. With "
    "labels, it can train or evaluate a model.",
    CropsArguments,
    CropsResults,
)
