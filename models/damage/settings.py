"""The settings of a network that grades buildings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from ..settings import Architecture


@dataclass(frozen=True)
class DamageArchitecture(Architecture):
    network: ClassVar[str] = "classifier"

    # The pre image goes through the post image's backbone, through one of its own, or together
    # with the post image through a small network that compares them, at half the cost.
    pre: Literal["shared", "separate", "compared", "unused"] = "shared"
    outline: bool = True  # the footprint is a fourth input channel, and a pooling mask
    date_width: int = 512  # each date's features are reduced to this; 0 leaves them as they are
    batch_norm: bool = False
    dropout: float = 0.2
    head: Literal["softmax", "ordinal"] = "softmax"

    @property
    def uses_pre(self) -> bool:
        return self.pre != "unused"

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.date_width, *self.hidden)

    def fitted_to(self, *, has_pre: bool, has_masks: bool) -> DamageArchitecture:
        pre = self.pre if has_pre else "unused"
        return replace(self, pre=pre, outline=self.outline and has_masks)


@dataclass(frozen=True)
class SiameseArchitecture(DamageArchitecture):
    network: ClassVar[str] = "siamese"

    hidden: tuple[int, ...] = (256,)
    date_width: int = 320  # of the features into which both dates are mixed, before pooling
    # The joins also read whether there is a pre-event crop, and how alike the two dates are.
    similarity: bool = False
    join_widths: tuple[int, ...] = (32, 64, 96)  # at strides 4, 8 and 16
    residual_blocks: int = 0  # after the last join

    @property
    def widths(self) -> tuple[int, ...]:
        return (*super().widths, *self.join_widths)
