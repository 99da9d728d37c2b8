"""Turns the arguments that several jobs share into the engine's objects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..imagery import RasterSource

Arguments = Mapping[str, Any]


def rasters(arguments: Arguments) -> tuple[RasterSource, RasterSource | None]:
    """The post-event image, and the pre-event one if it is given."""
    post, pre = (
        RasterSource(arguments[name], arguments.get(f"{name}_CRS")) for name in ("POST", "PRE")
    )
    return post, pre if arguments["PRE"] else None
