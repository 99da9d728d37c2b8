"""The recipes for models that grade buildings."""

from __future__ import annotations

from dataclasses import replace

from ..settings import (
    AUGMENTATIONS,
    MOBILENET,
    WITH_CONTEXT,
    Augmentation,
    CropRule,
    Recipe,
    Schedule,
)
from .settings import DamageArchitecture, SiameseArchitecture

_LUDIAN_WINDOW = CropRule(size_px=88, scale=0, min_m=17.6)
_CONVNEXT = "convnext_tiny.fb_in22k_ft_in1k"
_DINO = "vit_small_patch14_dinov2.lvd142m"


def _distilled(
    rule: CropRule,
    student: DamageArchitecture,
    augmentation: Augmentation,
    teacher_epochs: int,
    epochs: int,
) -> Recipe:
    """A small network learns from two large ones of different kinds, which err differently."""
    teaching = Schedule(teacher_epochs, 128, 1e-3, patience=0, augmentation=augmentation)
    teacher = replace(student, date_width=256, hidden=(256,))
    return Recipe(
        rule,
        student,
        Schedule(epochs, 256, 2.5e-3, patience=0, augmentation=replace(augmentation, mixup=0.5)),
        teachers=(
            (
                replace(teacher, backbone=_CONVNEXT, input_px=192),
                replace(teaching, backbone_rate=0.15, drop_path=0.15),
            ),
            (
                replace(teacher, backbone=_DINO, input_px=168),
                replace(teaching, backbone_rate=0.04, drop_path=0.1),
            ),
        ),
    )


_COMPACT = Recipe(
    WITH_CONTEXT,
    SiameseArchitecture(MOBILENET, similarity=True, join_widths=(32, 64, 128), residual_blocks=1),
    Schedule(
        12,
        48,
        3e-3,
        backbone_rate=0.5,
        optimiser="muon",
        max_gradient_norm=2,
        patience=6,
        imbalance="temper",
        intact_pre=0.25,
        augmentation=AUGMENTATIONS["drawn-damage"],
    ),
)
_SATELLITE = replace(_COMPACT.schedule, epochs=10, patience=0)
_MILD = replace(
    _SATELLITE.augmentation,
    zoom=0.1,
    shift=0.03,
    colour=0.6,
    blur=0.1,
    conditions=0.35,
    drawn_damage=(0.02, 0.03, 0.03),
    repainted=0.1,
    unchanged=0.03,
    hide_surroundings=0.02,
)
_POST_ONLY = DamageArchitecture(MOBILENET, pre="unused", outline=False, date_width=0, hidden=())
_AS_PAPERS = Schedule(
    100, 32, 1e-4, weight_decay=0, patience=10, augmentation=AUGMENTATIONS["geometric"]
)
DAMAGE_RECIPES = {
    "compact": _COMPACT,
    "valentijn": Recipe(
        CropRule(size_px=299, scale=1.2, shape="box"),
        DamageArchitecture(
            "inception_v3.tv_in1k",
            pre="separate",
            needs_pre=True,
            outline=False,
            hidden=(512, 512),
            batch_norm=True,
            dropout=0.5,
        ),
        replace(_AS_PAPERS, learning_rate=1e-3),
    ),
    "yang": Recipe(
        CropRule(size_px=100, scale=1.4, shape="rectangle"),
        replace(_POST_ONLY, backbone="densenet121.tv_in1k", hidden=(1024, 256), dropout=0.5),
        replace(_AS_PAPERS, imbalance="downsample"),
    ),
    "lin": Recipe(
        _LUDIAN_WINDOW,
        replace(_POST_ONLY, backbone="vgg16.tv_in1k", hidden=(512,), dropout=0.5, head="ordinal"),
        _AS_PAPERS,
    ),
    "satellite": replace(
        _COMPACT,
        schedule=_SATELLITE,
        finish=replace(
            _SATELLITE, epochs=1, learning_rate=7e-4, intact_pre=0.1, augmentation=_MILD
        ),
    ),
    "earthquake-aerial": _distilled(
        _LUDIAN_WINDOW,
        replace(_POST_ONLY, input_px=128, head="ordinal"),
        AUGMENTATIONS["strong"],
        12,
        50,
    ),
}
DAMAGE_FINE_TUNING = Schedule(
    20,
    32,
    3e-4,
    fixed_statistics=True,
    patience=0,
    intact_pre=0,
    augmentation=AUGMENTATIONS["strong"],
)
