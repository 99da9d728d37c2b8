"""Writes refined grades and verdicts into a stored damage layer.

A layer may have been filled from several images. The learner has features of only one, so it
refines only the rows that were graded from that image. The other rows keep their grades.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...spec.errors import UserError
from ...spec.fields import DOUBT, IMAGE_ID, OTHER_VERDICT, PROBABILITY_FIELDS, UNCONFIRMED, Status
from ...spec.grades import class_label
from ...spec.image_keys import key_in
from ...spec.reviews import reviewed_fields
from ..crops.fingerprints import image_ids
from ..damage.assessment import Assessment
from ..damage.columns import legend, model_columns
from ..types import Columns, Floats, Indices, Mask
from .acquisitions import is_same_acquisition
from .layer_update import LayerEdit, Row
from .teaching import KnownGrades

_COMPARED, _ROWS_PER_WRITE = 500, 20_000
_VERDICT_STATUSES = (Status.UNCLEAR.value, Status.NO_BUILDING.value)


@dataclass(frozen=True)
class StoredImage:
    """The rows of a damage layer that come from one image."""

    key: str  # empty in a layer of release 0.2.0, which recorded only the title
    title: str | None
    rows: Indices
    sampled_ids: dict[int, str | None]  # `dmg_img_id` of some of the rows

    @staticmethod
    def all_in(columns: Columns) -> list[StoredImage]:
        """Groups the rows of a layer by their image."""
        titles, groups = columns["dmg_image"], defaultdict(list)
        ids = columns.get(IMAGE_ID) or [None] * len(titles)
        for row, (image_id, title) in enumerate(zip(ids, titles)):
            groups[key_in(image_id), title].append(row)
        return [
            StoredImage(
                *image, np.array(rows), {n: ids[n] for n in rows[:: len(rows) // _COMPARED + 1]}
            )
            for image, rows in groups.items()
        ]

    def is_image_of(self, assessment: Assessment) -> bool:
        """Whether the assessment is of this acquisition, perhaps under another name."""
        if not self.key:
            return self.title == assessment.image
        found = assessment.observations.records["fingerprint"][list(self.sampled_ids)]
        return self.key == assessment.image_key or is_same_acquisition(
            list(self.sampled_ids.values()), image_ids("", found)
        )


def own_rows(images: Sequence[StoredImage], assessment: Assessment) -> Mask:
    """Returns which rows of a damage layer the assessment can refine. Refuses if there is none."""
    is_own = np.zeros(len(assessment.probabilities), bool)
    for each in images:
        is_own[each.rows] = each.is_image_of(assessment)
    is_own &= np.isfinite(assessment.probabilities[:, 0])
    if not is_own.any():
        titles = " and ".join(sorted({each.title for each in images if each.title}))
        raise UserError(
            f"This layer was graded from {titles}, and the chosen image {assessment.image} is "
            "another one. Choose that image again, or run Assess on this one."
        )
    return is_own


@dataclass(frozen=True)
class Regrading:
    """The features of a stored layer, and their assessment from one image."""

    ids: Indices
    assessment: Assessment
    is_own: Mask  # from `own_rows`

    def write(self, edit: LayerEdit, refined: Floats, known: KnownGrades) -> None:
        """Stores the refined grades, and the verdicts above them. Earlier verdicts are removed."""
        own = np.flatnonzero(self.is_own)
        for rows in np.split(own, range(_ROWS_PER_WRITE, len(own), _ROWS_PER_WRITE)):
            columns = model_columns(self.assessment, refined, rows)
            del columns["dmg_image"]  # the same image may have another name now
            edit.write(self.ids[rows].tolist(), columns)
        is_seen, statuses = (
            self.assessment.observations.is_seen,
            self.assessment.observations.status,
        )
        is_overruled = np.isin(self.ids, edit.overruled(_VERDICT_STATUSES))
        for row in np.flatnonzero(is_overruled & ~self.is_own):
            status = Status.NO_DATA.value if is_seen[row] else statuses[row]
            edit.change(int(self.ids[row]), partial(self._without_verdict, status))
        for building, verdict in known.verdicts().items():
            edit.change(int(self.ids[building]), partial(reviewed_fields, verdict))
        set_aside = known.matched.set_aside.items()
        edit.replace(OTHER_VERDICT, {int(self.ids[n]): each[-1].verdict for n, each in set_aside})

    def _without_verdict(self, ungraded_status: str, row: Row) -> Row:
        grade, status = row["dmg_model"], row["dmg_status"]
        if row.get(DOUBT) == UNCONFIRMED:
            return {}
        if grade is None:
            empty = dict.fromkeys(("damage", "dmg_review", "dmg_label", "confidence"))
            doubt = UNCONFIRMED if ungraded_status == Status.NO_BUILDING.value else None
            return {**empty, "dmg_status": ungraded_status, DOUBT: doubt}
        return {
            "damage": grade,
            "dmg_review": None,
            "dmg_label": legend(self.assessment.classes, class_label)[grade],
            "confidence": row[PROBABILITY_FIELDS[grade].name],
            "dmg_status": Status.OK.value if status in _VERDICT_STATUSES else status,
        }
