"""Grades every footprint, and writes the damage layer."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

from ...models.checkpoint import load_grader
from ...spec.errors import UserError
from ...spec.fields import Status
from ...spec.grades import class_label
from ...spec.style import damage_style
from ..devices import pick_device
from ..grading import damage_columns, grade_scene
from ..layer_output import layer_output
from ..progress import Progress
from ..scene import open_scene
from ..vectors import read_layer
from .inputs import Arguments, provenance_of, rasters


def run(arguments: Arguments, progress: Progress) -> dict[str, Any]:
    with layer_output(Path(arguments["OUTPUT"])) as output:
        footprints = read_layer(arguments["FOOTPRINTS"]).footprints()
        checkpoint = load_grader(arguments["MODEL"])
        device = pick_device(arguments["DEVICE"])
        post, pre = rasters(arguments)
        if pre and not checkpoint.network.uses_pre:
            progress.log("This model reads the post-event image alone, so PRE is not used.")
            pre = None
        if not pre and checkpoint.network.architecture.needs_pre:
            raise UserError(
                f"The model '{arguments['MODEL']}' needs a pre-event image. Give PRE, or choose "
                "a model that can do without, such as satellite."
            )
        progress.log(f"Assessing {len(footprints):,} buildings on {device.type}.")
        with open_scene(post, pre, footprints, checkpoint.crop_rule, device) as scene:
            probabilities = grade_scene(scene, checkpoint, device, progress.part(0, 0.97))
            provenance = provenance_of(arguments, scene.provenance())
        if pre and Status.OK.value not in scene.status:
            progress.warn(
                f"The pre-event image '{pre.title}' shows none of these buildings. Check that it "
                "is of the same place."
            )
        columns = damage_columns(probabilities, scene.status, checkpoint.classes)
        labels = {grades[0]: class_label(grades) for grades in checkpoint.classes}
        progress.check()
        output.write(arguments["FOOTPRINTS"], columns, damage_style(labels), provenance)
    counts = Counter(
        label or status for label, status in zip(columns["dmg_label"], columns["dmg_status"])
    )
    return {
        "OUTPUT": arguments["OUTPUT"],
        "labels": {str(grade): label for grade, label in labels.items()},
        "counts": {**dict.fromkeys(labels.values(), 0), **counts},
        "provenance": provenance,
    }
