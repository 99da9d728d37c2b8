"""Counts the buildings and people of a damage layer, in all and in groups, and corrects them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...spec.fields import GRADE_STEMS, PEOPLE_FIELDS
from ...spec.grades import DAMAGED, FOUR_CLASSES, GRADES, SEVERE, Classes, class_title
from ...spec.jobs.summarize import Verification
from ...spec.situation import Figures, Interval, People, Total
from ..types import Columns, Floats, Indices, Mask
from .buildings import KINDS, NOT_ASSESSED, CountedBuildings
from .estimators import Estimator, Totals
from .population import Population
from .zones import Membership

# All of these are always estimated, so that no option changes an interval.
_ESTIMATED: Classes = (*FOUR_CLASSES, DAMAGED, SEVERE, (0, 1), (1, 2), (0, 1, 2))
_SUM_LABELS = {DAMAGED: "All damaged", SEVERE: class_title(SEVERE)}


@dataclass(frozen=True)
class Counts:
    """The numbers of some groups of buildings, such as zones. The first axis is the group."""

    kinds: Indices  # (group, kind of row)
    totals: Totals | None  # (group, class of _ESTIMATED), if there are enough checks
    people: Floats | None  # (group, field of PEOPLE_FIELDS)

    @property
    def graded(self) -> Indices:
        """The number of buildings as (group, grade)."""
        return self.kinds[:, : len(GRADES)]

    def columns(self) -> Columns:
        """Returns the fields of the zone layer."""
        graded, is_assessed = self.graded, np.asarray(self.graded.any(axis=1))
        is_verified = is_assessed & (self.totals is not None)
        severe = graded[:, list(SEVERE)].sum(axis=1)
        shares = np.c_[graded, severe] / graded.sum(axis=1)[:, None].clip(1)
        totals = self.totals or Totals(*np.zeros((3, *graded.shape)))
        people = () if self.people is None else self.people.T.tolist()
        return {
            **{f"n_{stem}": each.tolist() for stem, each in zip(GRADE_STEMS, graded.T)},
            "n_unseen": self.kinds[:, NOT_ASSESSED].tolist(),
            **_fields("s", (*GRADE_STEMS, "severe"), shares.round(4), is_assessed),
            **_fields("e", GRADE_STEMS, totals.estimate, is_verified),
            **_fields("lo", GRADE_STEMS, totals.low, is_verified),
            **_fields("hi", GRADE_STEMS, totals.high, is_verified),
            "verified": is_verified.astype(int).tolist(),
            **{field.name: each for field, each in zip(PEOPLE_FIELDS, people)},
        }

    def figures(
        self, names: Sequence[str], codes: Sequence[str], classes: Classes
    ) -> list[Figures]:
        """Returns the whole numbers that the reports show of each group."""
        lowest = {each[0] for each in classes}
        sums = [each for each in _SUM_LABELS if each[0] in lowest and each not in classes]
        return [
            Figures(
                name=name,
                code=code,
                analysed_percent=None,
                assessed=int(self.graded[row].sum()),
                not_assessed=int(self.kinds[row, NOT_ASSESSED]),
                classes=[self._total(row, each, class_title(each)) for each in classes],
                sums=[self._total(row, each, _SUM_LABELS[each]) for each in sums],
                people=self._people(row, tells_severe=SEVERE[0] in lowest),
            )
            for row, (name, code) in enumerate(zip(names, codes))
        ]

    def _total(self, row: int, grades: tuple[int, ...], label: str) -> Total:
        graded, corrected = self.graded[row].tolist(), None
        if self.totals and any(graded):
            # Each grade is rounded first, so that a reader's own sum gives the same.
            estimate = sum(_whole(self.totals.estimate[row, each]) for each in grades)
            at = row, _ESTIMATED.index(grades)
            low, high = int(self.totals.low[at]), int(self.totals.high[at])
            corrected = Interval(
                estimate=estimate, low=min(low, estimate), high=max(high, estimate)
            )
        count = sum(graded[each] for each in grades)
        # The share is of the figures before rounding, which could make all of a small zone's 0.
        best = self.totals.estimate[row, : len(GRADES)].tolist() if self.totals else graded
        share = sum(best[each] for each in grades) / sum(best) if sum(best) else None
        return Total(
            label=label, grades=list(grades), count=count, corrected=corrected, share=share
        )

    def _people(self, row: int, tells_severe: bool) -> People | None:
        if self.people is None:
            return None
        total, undamaged, damaged, severe, unseen, others = map(_whole, self.people[row])
        return People(
            total=total,
            undamaged=undamaged,
            damaged=damaged,
            severe=severe if tells_severe else None,
            not_assessed=unseen,
            no_footprint=others,
        )


class Summary:
    """The one computation behind every output of `summarize`."""

    def __init__(
        self, buildings: CountedBuildings, inside: Membership, population: Population | None
    ) -> None:
        """`inside` pairs the zones with their buildings."""
        self.buildings, self._inside, self.population = buildings, inside, population
        design, count = buildings.reviewed.design, len(buildings.kinds)
        self._estimator = Estimator(
            *buildings.history_and_base_grades(), design.sample, design.strata(), _ESTIMATED
        )
        self.verification: Verification = self._estimator.verification(
            len(buildings.reviewed.outdated_checks)
        )
        totals = None
        if self.verification["verified"]:
            found = self._estimator.whole()
            totals = Totals(found.estimate[None], found.low[None], found.high[None])
        everything = Membership(np.zeros(count, np.intp), np.arange(count), 1)
        self.whole = self._counts(
            everything, totals, population.all_no_footprint if population else 0
        )
        self.zones = self.of_groups(inside, population.no_footprint if population else 0)

    def of_groups(self, groups: Membership, no_footprint: Floats | float = 0) -> Counts:
        """Counts any groups of buildings. `no_footprint` is their people outside buildings."""
        is_corrected = self.verification["verified"] and groups.size
        totals = self._estimator.by_zone(groups) if is_corrected else None
        return self._counts(groups, totals, no_footprint)

    @property
    def ungraded(self) -> dict[str, int]:
        """The number of buildings that were not assessed, by their status."""
        status = self.buildings.status[self.buildings.kinds == NOT_ASSESSED]
        return dict(Counter(str(each or "") for each in status))

    @cached_property
    def zone_of(self) -> Indices:
        """A zone of each building, or -1 if it is in none."""
        zones = np.full(len(self.buildings.kinds), -1)
        zones[self._inside.buildings] = self._inside.zones
        return zones

    @property
    def in_no_zone(self) -> int:
        """The number of counted buildings that lie outside all the zones."""
        return int((self.buildings.is_counted & (self.zone_of < 0)).sum())

    @property
    def in_several_zones(self) -> int:
        """The number of counted buildings that lie where zones overlap."""
        return int((np.bincount(self._inside.only(self.buildings.is_counted).buildings) > 1).sum())

    def _counts(
        self, groups: Membership, totals: Totals | None, no_footprint: Floats | float
    ) -> Counts:
        kinds, people = self.buildings.kinds, None
        if self.population:
            housed = groups.sum(kinds, KINDS, self.population.in_buildings)
            others = np.broadcast_to(no_footprint, groups.size)
            parts = [housed[:, list(n)].sum(axis=1) for n in ([0], DAMAGED, SEVERE, [NOT_ASSESSED])]
            people = np.column_stack([housed.sum(axis=1) + others, *parts, others]).round(2)
        return Counts(groups.count(kinds, KINDS), totals, people)


def _whole(number: float) -> int:
    """Rounds a half upward, as QGIS and spreadsheets do."""
    return int(number + 0.5)


def _fields(prefix: str, stems: Sequence[str], values: Floats, is_given: Mask) -> Columns:
    """Returns a field for each of the first columns, with NULL in the zones that are not given."""
    columns = np.where(is_given[:, None], values, np.array(None)).T.tolist()
    return {f"{prefix}_{stem}": each for stem, each in zip(stems, columns)}
