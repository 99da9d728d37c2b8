"""From a scene to the fields of the damage layer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..models.checkpoint import Checkpoint
from ..models.crops import Crops
from ..spec.fields import PROBABILITY_FIELDS, Status
from ..spec.grades import Classes, class_label
from .footprints import Indices
from .inference import Predictor
from .progress import Progress
from .scene import Cut, Scene
from .windows import Floats

_DECIMALS = 4


def grade_scene(
    scene: Scene, checkpoint: Checkpoint, device: torch.device, progress: Progress
) -> Floats:
    """Each building's class probabilities; NaN where it is not graded."""
    graded: list[Indices] = []

    def crops(cuts: Iterator[Cut]) -> Iterator[Crops]:
        for cut in cuts:
            graded.append(cut.indices)
            yield cut.crops

    with closing(scene.cuts(progress, "Assessing")) as cuts:
        in_block_order = Predictor(checkpoint, device, progress).probabilities(crops(cuts))
    probabilities = np.full((len(scene.footprints), len(checkpoint.classes)), np.nan)
    probabilities[np.concatenate(graded)] = in_block_order
    if checkpoint.network.architecture.needs_pre:
        unpaired = scene.status == Status.POST_ONLY.value
        probabilities[unpaired], scene.status[unpaired] = np.nan, Status.NO_DATA.value
    return probabilities


def damage_columns(
    probabilities: Floats, status: NDArray[Any], classes: Classes
) -> dict[str, list[Any]]:
    """The added fields by name. A class of several grades stands as its lowest."""
    graded, best = np.isfinite(probabilities[:, 0]), probabilities.argmax(axis=1)
    probabilities = probabilities.round(_DECIMALS)
    empty = [None] * len(status)

    def where_graded(values: NDArray[Any]) -> list[Any]:
        return list(np.where(graded, values, np.array(None)))

    grades = where_graded(np.array([each[0] for each in classes])[best])
    labels = np.array([class_label(each) for each in classes], dtype=object)
    of_grade = {each[0]: where_graded(column) for each, column in zip(classes, probabilities.T)}
    return {
        "damage": grades,
        "dmg_label": where_graded(labels[best]),
        **{each.name: of_grade.get(grade, empty) for grade, each in enumerate(PROBABILITY_FIELDS)},
        "confidence": where_graded(probabilities.max(axis=1)),
        "dmg_model": grades,
        "dmg_review": empty,
        "dmg_status": status.tolist(),
    }
