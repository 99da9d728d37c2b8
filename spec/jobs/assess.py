"""Declares the job `assess`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ..checks import Check, checks_to_skip
from ..credits import ImageryCredit
from ..declaration import Job, LayerResults, argument, group
from ..parameters import Kind, Parameter
from ..shared_parameters import (
    BUILDINGS_AREA,
    CARRY_OVER,
    DEVICE,
    FOOTPRINTS,
    MODEL,
    REVIEWS,
    ImagePair,
    LabelOptions,
    advanced,
    labels_for,
)
from ..tally import Tally, describe_tally


@dataclass(frozen=True)
class AssessArguments:
    images: ImagePair = group(ImagePair)
    footprints: str | None = argument(
        replace(
            FOOTPRINTS,
            help=FOOTPRINTS.help
            + " If you leave this empty, the buildings are detected on the pre-event "
            "image, and some will be missed.",
            optional=True,
        )
    )
    area: str | None = argument(BUILDINGS_AREA)
    model: str = argument(MODEL)
    reviews: str | None = argument(
        replace(
            REVIEWS,
            help=REVIEWS.help
            + " Its verdicts replace the model's grades, and improve those of similar buildings.",
        )
    )
    carry_over: str = argument(CARRY_OVER)
    labels: LabelOptions = labels_for("FOOTPRINTS")
    buildings: str = argument(
        advanced(
            "BUILDINGS",
            Kind.CHOICE,
            "Buildings to grade",
            "With unassessed, give an earlier damage layer as the footprints: its grades stay, and "
            "its gaps are filled from this image.",
            default="all",
            choices=("all", "unassessed"),
        )
    )
    add_detected: str = argument(
        advanced(
            "ADD_DETECTED",
            Kind.CHOICE,
            "Add the buildings that have no footprint",
            "With yes, buildings are detected on the pre-event image, and those that the "
            "footprints lack are graded too. This takes longer.",
            default="no",
            choices=("no", "yes"),
        )
    )
    imagery_credit: ImageryCredit = group(ImageryCredit)
    skipped_checks: frozenset[Check] = checks_to_skip()
    device: str = argument(DEVICE)
    output: str = argument(
        Parameter(
            "OUTPUT",
            Kind.OUTPUT_LAYER,
            "Building damage",
            "The styled damage layer.",
        )
    )


@dataclass(frozen=True)
class AssessResults(LayerResults):
    tally: Tally
    # With known grades: labels_used, and with enough of them the cross-validated figures of adapt.
    learning: dict[str, float]
    # Of the visible buildings, those without a footprint. It is None if they are few.
    missing_share: float | None

    def summary(self) -> dict[str, Any]:
        missing = {"missing_share": self.missing_share} if self.missing_share else {}
        return {"counts": describe_tally(self.tally), **missing, **self.learning}


ASSESS = Job(
    "assess",
    "Assess building damage",
    "Grades every building as no visible damage, minor damage, major damage or destroyed.\n\n"
    "The result keeps each footprint with its attributes, and adds the grade, the probability of "
    "each grade and a status. A building with over 10% of its footprint unseen is not graded, "
    "and dmg_status says why.\n\n"
    "A model that learned from past disasters is only roughly right on a new one. Compare a "
    "sample of the grades with the imagery before you pass the map on.\n\n"
    "If you know the grades of some buildings, give them as reviews or as labels. Those buildings "
    "keep your grades, and the model learns from them to grade the others better.",
    AssessArguments,
    AssessResults,
)
