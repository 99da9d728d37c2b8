"""The recipe for models that find buildings."""

from __future__ import annotations

from dataclasses import replace

from ..settings import MOBILENET, Augmentation, CropRule, Recipe, Schedule
from .settings import UNetArchitecture

_ON_MAPS = Augmentation(zoom=0.3, shift=0, hide_outline=0, colour=1.3, blur=0.3, conditions=0.5)
_WITH_FIELDS = replace(_ON_MAPS, drawn_fields=0.06)

BUILDING_RECIPES = {
    "buildings": Recipe(
        CropRule(size_px=192, scale=0, min_m=96),
        UNetArchitecture(MOBILENET),
        Schedule(10, 12, 3e-3, backbone_rate=0.5, patience=0, augmentation=_WITH_FIELDS),
    )
}
BUILDING_FINE_TUNING = Schedule(
    8, 16, 2e-4, fixed_statistics=True, patience=0, augmentation=_ON_MAPS
)
