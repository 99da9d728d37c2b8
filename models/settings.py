"""What describes a model apart from its weights. It travels in the checkpoint."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import timm


@dataclass(frozen=True)
class CropRule:
    """The ground that a crop shows.

    Each side is the footprint's times `scale`, plus `margin_m` at both ends, and at least `min_m`.
    A `square` is north-up and keeps proportions. A `box` (north-up) and a `rectangle` (the
    smallest, at any angle) follow the footprint's proportions and are stretched to the crop.
    """

    size_px: int
    scale: float = 1.0
    margin_m: float = 0.0
    min_m: float = 1.0
    shape: Literal["square", "box", "rectangle"] = "square"

    def shows_same_ground(self, other: CropRule) -> bool:
        return replace(other, size_px=self.size_px) == self


@dataclass(frozen=True)
class Architecture:
    """The settings that every network has. Each kind of network adds its own in a subclass."""

    network: ClassVar[str]  # the name under which the registry finds the network

    backbone: str  # a timm name
    input_px: int = 0  # crops are resized to this for the backbone; 0 leaves them as they are
    hidden: tuple[int, ...] = (512,)
    needs_pre: bool = False  # it never learned to do without a pre-event image
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    @property
    def uses_pre(self) -> bool:
        return False

    @property
    def widths(self) -> tuple[int, ...]:
        """The widths of the layers that these settings choose."""
        return self.hidden

    def has_known_backbone(self) -> bool:
        """Whether timm defines the backbone, with pretrained weights."""
        # A prefix such as "hf-hub:" would start a download.
        if ":" in self.backbone or not timm.is_model(self.backbone):
            return False
        try:
            return bool(timm.get_pretrained_cfg_value(self.backbone, "has_weights"))
        except RuntimeError:  # an unknown tag
            return False

    def fitted_to(self, *, has_pre: bool, has_masks: bool) -> Architecture:
        """Returns the settings without any input that the training data lacks."""
        raise NotImplementedError


@dataclass(frozen=True)
class Augmentation:
    """Random changes to the training crops. A strength of 0 turns its change off."""

    mirror: bool = True
    turn: bool = True  # by quarter turns
    rotate: bool = True  # by any angle
    zoom: float = 0.15  # the largest change of scale, as a natural logarithm
    shift: float = 0.05  # of each date on its own, as a share of the crop
    colour: float = 1.0
    blur: float = 0.25  # the share of crops that are blurred
    mixup: float = 0.0  # the share of buildings that are blended with another
    hide_outline: float = 0.1  # so that the model also grades plain pictures
    conditions: float = 0.0  # other light, weather, seasons and sensors; 1 changes half the crops
    # The shares of the intact buildings that get a drawn flood, rubble, and a stripped roof.
    drawn_damage: tuple[float, float, float] = (0, 0, 0)
    drawn_fields: float = 0.0  # the share that get drawn farmland, on a mask's open ground
    repainted: float = 0.0  # the share of the intact buildings that get another, plainer roof
    unchanged: float = 0.0  # the share that get their post-event crop as both dates
    hide_surroundings: float = 0.0  # the share that are shown alone on black, as in some data sets


@dataclass(frozen=True)
class Schedule:
    """How long and how fast one network is trained."""

    epochs: int = 20
    batch_size: int = 64
    learning_rate: float = 1e-3
    backbone_rate: float = 1.0  # the pretrained layers' share of the learning rate; 0 freezes them
    # The backbone's normalisation keeps its statistics. Few labels or small batches spoil them.
    fixed_statistics: bool = False
    optimiser: Literal["adamw", "muon"] = "adamw"
    weight_decay: float = 0.05
    max_gradient_norm: float | None = None
    drop_path: float = 0.0
    patience: int = 8  # epochs without a better validation loss before stopping; 0 never stops
    imbalance: Literal["none", "resample", "downsample", "cost", "temper"] = "none"
    intact_pre: float = 0.2  # the weight of a twin's pre-event crops as examples of no damage
    teacher_share: float = 0.8  # of the target, where there are teachers; the label has the rest
    augmentation: Augmentation = Augmentation()


@dataclass(frozen=True)
class Recipe:
    """All that a preset of `train` decides."""

    crop_rule: CropRule
    architecture: Architecture
    schedule: Schedule
    # Larger networks that are trained first. The model then learns their probabilities.
    teachers: tuple[tuple[Architecture, Schedule], ...] = ()
    finish: Schedule | None = None  # a short, last training of the model, with milder changes
    backbone_from: str = ""  # a model whose backbone it starts with, if that is the same

    @property
    def stages(self) -> list[tuple[Architecture, Schedule]]:
        """The networks to train, in order."""
        return [*self.teachers, (self.architecture, self.schedule)]


_GEOMETRIC = Augmentation(zoom=0, colour=0, blur=0, hide_outline=0)
AUGMENTATIONS = {
    "none": replace(_GEOMETRIC, mirror=False, turn=False, rotate=False, shift=0),
    "geometric": _GEOMETRIC,
    "standard": Augmentation(),
    "strong": Augmentation(zoom=0.25, colour=2.2, blur=0.5),
    "drawn-damage": Augmentation(
        zoom=0.2,
        shift=0.04,
        blur=0.2,
        hide_outline=0.06,
        conditions=0.8,
        drawn_damage=(0.06, 0.08, 0.08),
        repainted=0.06,
        unchanged=0.05,
        hide_surroundings=0.06,
    ),
}
MOBILENET = "mobilenetv3_large_100.ra_in1k"
# Floods and debris show around a building, not on its roof.
WITH_CONTEXT = CropRule(size_px=96, scale=1.2, margin_m=17, min_m=46)
