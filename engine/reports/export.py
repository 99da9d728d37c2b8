"""The fields and the style that the export adds to the damage layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...spec.dates import date_in
from ...spec.fields import COUNTED_GRADE, NOT_COUNTED
from ...spec.grades import GRADES, UNDAMAGED
from ...spec.jobs.summarize import SummarizeArguments
from ...spec.situation import Situation
from ...spec.style import damage_style
from ...spec.vocabularies import EXPORTED
from ..totals.buildings import KINDS, NOT_ASSESSED
from ..totals.summary import Summary
from ..totals.zones import Zones
from ..types import Columns

_SITE = "Building (General / Default)"


class Export:
    """The grade of each building as it was counted, in the words of another organisation."""

    def __init__(
        self, summary: Summary, situation: Situation, arguments: SummarizeArguments
    ) -> None:
        self._summary, self._situation, self._arguments = summary, situation, arguments
        self._classes, words = situation["whole"]["classes"], list(EXPORTED[arguments.vocabulary])
        if arguments.counting.classes == "two":
            for grade in self._classes[1]["grades"]:
                words[grade] = self._classes[1]["label"]
        self.words = words  # for each grade

    def style(self, for_points: bool) -> str:
        """Returns a style that draws the buildings as they were counted."""
        labels = {
            grades[0]: each["label"] if grades[1:] else self.words[grades[0]]
            for each in self._classes
            if (grades := each["grades"])
        }
        return damage_style(labels, for_points=for_points, field=COUNTED_GRADE)

    def columns(self, zones: Zones) -> Columns:
        """Returns the fields to add."""
        lowest: list[int | None] = [NOT_COUNTED] * KINDS
        lowest[: len(GRADES)] = [n["grades"][0] for n in self._classes for _ in n["grades"]]
        lowest[NOT_ASSESSED] = None
        columns = {"dmg_class": self._by_kind(self.words), COUNTED_GRADE: self._by_kind(lowest)}
        if self._arguments.vocabulary == "unosat":
            columns |= self._unosat_columns(zones)
        return columns

    def _unosat_columns(self, zones: Zones) -> Columns:
        summary, count = self._summary, len(self._summary.buildings.kinds)
        texts, typed = summary.buildings.image_dates, self._arguments.heading.post_date
        usual = date_in(self._situation["post_date"])
        dates = {text: typed or date_in(text) or usual for text in set(texts)}
        names = np.array(
            [*(zones.names if zones.layer else [None] * len(zones.names)), None], object
        )
        is_graded = summary.buildings.kinds < len(GRADES)
        notes = np.array([None, "Graded by a model", "Graded by a person"], object)
        groups = [None if n == UNDAMAGED else "Damaged Buildings" for n in range(len(GRADES))]
        return {
            "SensorDate": [dates[each] for each in texts],
            "EventCode": [self._situation["event_code"] or None] * count,
            "Settlement": names[summary.zone_of].tolist(),
            "SiteID": [_SITE] * count,
            "Main_Dmg": self._by_kind(self.words),
            "Grouped_Da": self._by_kind(groups),
            "ConfidenceID": self._by_kind(["To Be Evaluated"] * len(GRADES)),
            "FieldValid": ["Not yet field validated"] * count,
            "Notes": notes[is_graded.astype(int) + summary.buildings.is_checked].tolist(),
        }

    def _by_kind(self, values: Sequence[Any]) -> list[Any]:
        """Gives each building the value of its kind, or None where the values end."""
        padded = np.array([*values, *[None] * (KINDS - len(values))], object)
        return list(padded[self._summary.buildings.kinds])
