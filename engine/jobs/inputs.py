"""Turns the arguments that several jobs share into the engine's objects."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ...spec.errors import UserError
from ...spec.grades import parse_grade, parse_mark
from ..data.discovery import read_folders
from ..data.examples import Example
from ..data.marks import Marks, window_examples
from ..data.scenes import SceneSource, scene_examples
from ..imagery import RasterSource
from ..labels import read_labelled
from ..progress import Progress

Arguments = Mapping[str, Any]


def rasters(arguments: Arguments) -> tuple[RasterSource, RasterSource | None]:
    """The post-event image, and the pre-event one if it is given."""
    post, pre = (
        RasterSource(arguments[name], arguments.get(f"{name}_CRS")) for name in ("POST", "PRE")
    )
    return post, pre if arguments["PRE"] else None


def hazard_arguments(arguments: Arguments) -> tuple[str | None, str | None, str | None]:
    return arguments["HAZARD"], arguments.get("HAZARD_CRS"), arguments["HAZARD_FIELD"]


def provenance_of(arguments: Arguments, inputs: Mapping[str, str]) -> dict[str, str]:
    """What a result records of how it was made."""
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    return {**inputs, "Model": Path(arguments["MODEL"]).name, "Assessed": now}


def labelled_examples(
    arguments: Arguments, window_m: float | None, progress: Progress, *, overlapping: bool = True
) -> list[Example]:
    """Those in the DATA folders, and those of labelled imagery. A detector gives its `window_m`."""
    examples = read_folders(arguments["DATA"] or (), window_m)
    shapes = "LABELS" if window_m and not arguments.get("FOOTPRINTS") else "FOOTPRINTS"
    needed = ("POST", shapes, "LABEL_FIELD")
    if examples and not any(arguments[name] for name in (*needed, "PRE", "LABELS")):
        return examples
    if missing := [name for name in needed if not arguments[name]]:
        raise UserError(
            f"Give the labelled data as DATA, or as POST, {shapes} and LABEL_FIELD. "
            f"Missing: {', '.join(missing)}."
        )
    layer, grades = read_labelled(
        arguments[shapes],
        None if shapes == "LABELS" else arguments["LABELS"],
        arguments["LABEL_FIELD"],
        progress,
        parse_mark if window_m else parse_grade,
    )
    post, pre = rasters(arguments)
    event = Path(post.title).stem
    if window_m:
        marks = Marks.drawn(layer.footprints(), grades)
        return examples + window_examples(post, marks, window_m, event, overlapping=overlapping)
    return examples + scene_examples(SceneSource(post, pre, layer.footprints()), grades, event, {})
