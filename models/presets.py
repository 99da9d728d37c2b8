"""The recipes that `train` offers. The bundled checkpoints come from those of the same name."""

from __future__ import annotations

from .settings import Architecture, CropRule, Recipe, Schedule

_WITH_CONTEXT = CropRule(size_px=96, scale=1.2, margin_m=10, min_m=32)
_MOBILENET = "mobilenetv3_large_100.ra_in1k"

RECIPES = {
    "compact": Recipe(_WITH_CONTEXT, Architecture(_MOBILENET), Schedule()),
    "satellite": Recipe(_WITH_CONTEXT, Architecture(_MOBILENET), Schedule()),
}
