"""Declares the panel's own steps, which are no algorithms or commands."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..declaration import Job, Results, argument, group
from ..parameters import Kind, Parameter
from ..shared_parameters import ImagePair


@dataclass(frozen=True)
class ViewsArguments:
    input: str = argument(Parameter("INPUT", Kind.TEXT, "Damage layer", ""))
    images: ImagePair = group(ImagePair)
    ids: list[int] = argument(Parameter("IDS", Kind.LIST, "Ids of the features", ""))
    min_width_m: float = argument(Parameter("MIN_WIDTH", Kind.NUMBER, "Ground in view (m)", ""))
    context: float = argument(Parameter("CONTEXT", Kind.NUMBER, "Factor for more ground", ""))
    max_size_px: int = argument(Parameter("MAX_SIZE", Kind.INTEGER, "Largest side (px)", ""))


@dataclass(frozen=True)
class ViewsResults(Results):
    # For each feature: `pre` and `post` as data URLs, their `width_m`, and the `outline` as rings
    # in shares of that width. It is empty for a feature that is far from the images.
    # With `has_gaps`, a server did not answer, so parts may be coarser or black.
    views: list[dict[str, Any]]


VIEWS = Job("views", "Fetch pictures", "", ViewsArguments, ViewsResults)
