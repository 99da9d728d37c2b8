"""Turns the arguments that several jobs share into the engine's objects."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...spec.errors import UserError
from ..data.discovery import read_folders
from ..data.examples import Example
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


def labelled_examples(arguments: Arguments, progress: Progress) -> list[Example]:
    """Those in the DATA folders, and those of the imagery with labelled footprints."""
    examples = read_folders(arguments["DATA"] or ())
    needed = ("POST", "FOOTPRINTS", "LABEL_FIELD")
    if examples and not any(arguments[name] for name in (*needed, "PRE", "LABELS")):
        return examples
    if missing := [name for name in needed if not arguments[name]]:
        raise UserError(
            "Give the labelled data as DATA, or as POST, FOOTPRINTS and LABEL_FIELD. "
            f"Missing: {', '.join(missing)}."
        )
    layer, grades = read_labelled(
        arguments["FOOTPRINTS"], arguments["LABELS"], arguments["LABEL_FIELD"], progress
    )
    source = SceneSource(*rasters(arguments), layer.footprints())
    return examples + scene_examples(source, grades, Path(source.post.title).stem, {})
