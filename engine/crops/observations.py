"""What cutting the crops showed of each building."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...spec.fields import Status
from ..geometry.footprints import Footprints
from ..types import Mask
from .domain_shift import IMAGE_STATS
from .fingerprints import FINGERPRINT

# A building's status, how far its crops were moved, and the statistics of its post-event crop.
OBSERVATION = np.dtype(
    [
        ("status", "u1"),
        ("post_is_photograph", "?"),
        ("pre_is_photograph", "?"),
        ("is_empty", "?"),  # nothing stands on the footprint in the pre-event image
        ("footprint_shift_m", "<f2"),
        ("date_shift_m", "<f2"),
        ("image_stats", "<f2", len(IMAGE_STATS)),
        ("fingerprint", FINGERPRINT),
    ]
)
STATUS_CODES = {status: code for code, status in enumerate(Status)}


def blank_records(footprints: Footprints) -> NDArray[Any]:
    """Returns a record for each building, as it stands until the building is cut."""
    records = np.zeros(len(footprints), OBSERVATION)
    outside, unusable = STATUS_CODES[Status.OUTSIDE], STATUS_CODES[Status.BAD_GEOMETRY]
    records["status"] = np.where(footprints.is_usable, outside, unusable)
    records["status"][footprints.duplicates()] = STATUS_CODES[Status.DUPLICATE]
    return records


@dataclass(frozen=True)
class Observations:
    """One record of the type OBSERVATION for each footprint."""

    records: NDArray[Any]

    @property
    def status(self) -> NDArray[Any]:
        """The values of the field `dmg_status`."""
        return np.array([each.value for each in Status], object).take(self.records["status"])

    @property
    def is_seen(self) -> Mask:
        return self.has_status(Status.OK, Status.POST_ONLY)

    @property
    def stray_non_photographs(self) -> Mask:
        """The buildings on a part of a photograph that is no photograph, such as a pasted map.

        Where that is most of them, the image was refused, unless the user insisted on it.
        """
        is_other = self.is_seen & ~self.records["post_is_photograph"]
        return np.asarray(is_other & (2 * is_other.sum() < self.is_seen.sum()))

    def has_status(self, *statuses: Status) -> Mask:
        return np.isin(self.records["status"], [STATUS_CODES[each] for each in statuses])

    def with_status(self, rows: Mask, status: Status) -> Observations:
        records = self.records.copy()
        records["status"][rows] = STATUS_CODES[status]
        return Observations(records)

    def describe_shifts(self) -> dict[str, str]:
        """Says what co-registration moved, for the log and the layer's metadata."""
        seen, found = self.records[self.is_seen], {}
        for what, field_name, reference in (
            ("Footprints", "footprint_shift_m", "the imagery"),
            ("Post-event image", "date_shift_m", "the pre-event image"),
        ):
            shifts_m = seen[field_name].astype(float)
            if len(moved := shifts_m[shifts_m > 0]):
                found[f"{what} moved"] = (
                    f"to match {reference}, for {len(moved) / len(seen):.0%} of the buildings. "
                    f"The usual distance is {np.median(moved):.1f} m, and the largest "
                    f"{moved.max():.1f} m"
                )
        return found
