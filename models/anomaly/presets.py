"""The recipes for anomaly models."""

from __future__ import annotations

from dataclasses import replace

from ..settings import AUGMENTATIONS, MOBILENET, Augmentation, CropRule, Recipe, Schedule
from .settings import CNN27, AnomalyArchitecture

# Annotations must stay on their ground. Photos have an up, so they are only mirrored.
_ON_MAPS = Augmentation(shift=0, hide_outline=0, colour=1.3)
_ON_PHOTOS = Augmentation(
    turn=False, rotate=False, zoom=0.25, shift=0.1, colour=0.6, hide_outline=0
)
_WINDOW = CropRule(size_px=224, scale=0, min_m=112)
_COMPACT = AnomalyArchitecture(MOBILENET, hidden=(64, 64), deepest_stride=32)


def _deeper_fcdd(backbone: str) -> Recipe:
    architecture = replace(_COMPACT, backbone=backbone, hidden=(512, 512), deepest_stride=8)
    unchanged = AUGMENTATIONS["none"]
    schedule = Schedule(50, 32, 1e-4, weight_decay=0, patience=0, augmentation=unchanged)
    return Recipe(_WINDOW, architecture, schedule)


ANOMALY_RECIPES = {
    "fcdd": Recipe(_WINDOW, _COMPACT, Schedule(12, 32, patience=0, augmentation=_ON_MAPS)),
    "fcdd-cnn27": _deeper_fcdd(CNN27),
    "fcdd-vgg16": _deeper_fcdd("vgg16.tv_in1k"),
    "fcdd-resnet101": _deeper_fcdd("resnet101.tv_in1k"),
    "fcdd-inceptionv3": _deeper_fcdd("inception_v3.tv_in1k"),
    "overhead-anomaly": Recipe(
        _WINDOW,
        replace(_COMPACT, deepest_stride=16, score="peak"),
        Schedule(
            5,
            32,
            2e-3,
            backbone_rate=0.4,
            patience=0,
            imbalance="downsample",
            augmentation=_ON_MAPS,
        ),
    ),
    "drone-anomaly": Recipe(
        _WINDOW,
        _COMPACT,
        Schedule(
            12,
            32,
            2e-3,
            backbone_rate=0.04,
            fixed_statistics=True,
            patience=0,
            augmentation=_ON_PHOTOS,
        ),
    ),
}

ANOMALY_FINE_TUNING = Schedule(
    8, 16, 5e-4, backbone_rate=0.1, fixed_statistics=True, patience=0, augmentation=_ON_MAPS
)
