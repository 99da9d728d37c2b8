"""What describes a model apart from its weights. It travels in the checkpoint."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal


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
    backbone: str  # a timm name
    input_px: int = 0  # crops are resized to this for the backbone; 0 leaves them as they are
    # The pre image goes through the post image's backbone, through one of its own, or together
    # with the post image through a small network that compares them, at half the cost.
    pre: Literal["shared", "separate", "compared", "unused"] = "shared"
    needs_pre: bool = False  # it never learned to do without
    outline: bool = True  # the footprint is a fourth input channel, and a pooling mask
    date_width: int = 512  # each date's features are reduced to this; 0 leaves them as they are
    hidden: tuple[int, ...] = (512,)
    batch_norm: bool = False
    dropout: float = 0.2
    head: Literal["softmax", "ordinal", "fcdd"] = "softmax"
    # Of a detector (fcdd): how much of the backbone it keeps, and what scores a picture: the mean
    # of its field, or for the windows of a map, where one ruin is enough, its peak heat.
    deepest_stride: int = 8
    score: Literal["mean", "peak"] = "mean"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    @property
    def is_detector(self) -> bool:
        return self.head == "fcdd"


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
    # The shares of the buildings that are shown as they were before, and of the intact ones that
    # get a drawn flood and a drawn broken roof.
    simulation: tuple[float, float, float] = (0, 0, 0)


@dataclass(frozen=True)
class Schedule:
    epochs: int = 20
    batch_size: int = 64
    learning_rate: float = 1e-3
    backbone_rate: float = 1.0  # the pretrained layers' share of the learning rate; 0 freezes them
    # The backbone's normalisation keeps its statistics. Few labels or small batches spoil them.
    fixed_statistics: bool = False
    weight_decay: float = 0.05
    drop_path: float = 0.0
    patience: int = 8  # epochs without a better validation loss before stopping; 0 never stops
    imbalance: Literal["none", "resample", "downsample", "cost"] = "none"
    intact_pre: float = 0.2  # the weight of a twin's pre-event crops as examples of no damage
    teacher_share: float = 0.8  # of the target, where there are teachers; the label has the rest
    augmentation: Augmentation = Augmentation()


@dataclass(frozen=True)
class Recipe:
    crop_rule: CropRule
    architecture: Architecture
    schedule: Schedule
    # Larger networks that are trained first. The model then learns their probabilities.
    teachers: tuple[tuple[Architecture, Schedule], ...] = ()
    # A network that learns from those first. The model starts as it ends, and has it as teacher.
    parent: tuple[Architecture, Schedule] | None = None
    parent_share: float = 0.0  # of the final weights, which are a mean of the start's and its own
    backbone_from: str = ""  # a bundled model whose backbone it starts with, if that is the same

    @property
    def stages(self) -> list[tuple[Architecture, Schedule]]:
        parents = [self.parent] if self.parent else []
        return [*self.teachers, *parents, (self.architecture, self.schedule)]
