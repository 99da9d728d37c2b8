"""Cuts a crop set."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ...models.checkpoint import load_grader
from ...spec.errors import UserError
from ..data.crop_set import write_crop_set
from ..labels import read_labelled
from ..outputs import staged
from ..progress import Progress
from ..scene import open_scene
from .inputs import Arguments, rasters


def run(arguments: Arguments, progress: Progress) -> dict[str, Any]:
    destination = Path(arguments["OUTPUT"]).absolute()
    if destination.exists() and (destination.is_file() or any(destination.iterdir())):
        raise UserError(f"'{destination}' is in use already. Choose a new or empty folder.")
    with staged(destination) as folder:
        layer, grades = read_labelled(
            arguments["FOOTPRINTS"], arguments["LABELS"], arguments["LABEL_FIELD"], progress
        )
        rule = load_grader(arguments["MODEL"]).crop_rule
        with open_scene(*rasters(arguments), layer.footprints(), rule) as scene:
            cut = write_crop_set(folder, scene, rule, grades, progress)
    labelled = sum(grade is not None for grade in grades)
    return {
        "OUTPUT": arguments["OUTPUT"],
        "buildings": len(grades),
        "cut": cut,
        "labelled": labelled,
    }
