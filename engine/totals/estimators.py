"""Totals by grade with 95% intervals: the known verdicts, plus an estimate for the rest.

Only the checks estimate the rest. The grades that the model learned from them are never used.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...spec.grades import FOUR_CLASSES, GRADES, Classes
from ...spec.jobs.summarize import MIN_CHECKS, Verification
from ...spec.reviews import VERDICTS
from ..review.reviewed_layer import NO_VERDICT, UNCLEAR, ReviewHistory
from ..review.sampling import NO_SAMPLE
from ..types import Floats, Indices
from .checks import EACH_VERDICT, GroupChecks
from .zones import Membership

_TAIL, _DRAWS = 0.025, 2000
# As in an exact binomial interval, each end supposes that about one more check goes its way.
_IMAGINED_CHECKS, _NO_CHECKS, _MIN_WEIGHT = 1.0, 1e-3, 0.7
# A zone's estimate starts from the whole stratum's shares, with the weight of this many checks.
_BORROWED_CHECKS, _RAKING_ROUNDS = 6.0, 30


@dataclass(frozen=True)
class Totals:
    """Numbers of buildings. The last axis of each array is the class."""

    estimate: Floats
    low: Floats
    high: Floats


class Estimator:
    """Estimates the totals of the buildings that the model or a reviewer graded."""

    def __init__(
        self,
        history: ReviewHistory,
        base_grades: Indices,
        samples: Indices,
        strata: Indices,
        classes: Classes = FOUR_CLASSES,
    ) -> None:
        """`base_grades` is negative where the model gave none. The `classes` may overlap.

        `samples` and `strata` are those of a `SamplingDesign`.
        """
        # The verdicts that surely or possibly are of each class. "Can't tell" may hide any grade.
        self._surely = np.stack([EACH_VERDICT[list(each)].sum(axis=0) for each in classes], axis=1)
        self._possibly = self._surely + EACH_VERDICT[:, [UNCLEAR]]
        self._is_part = np.array([[set(a) <= set(b) for b in classes] for a in classes])
        self._history, self._base_grades = history, base_grades
        self._is_graded, verdicts = base_grades >= 0, history.verdicts
        self._is_open = self._is_graded & (verdicts == NO_VERDICT)
        self._is_known = (verdicts != NO_VERDICT) & (self._is_graded | (verdicts < len(GRADES)))
        self._known = np.bincount(verdicts[self._is_known], minlength=len(VERDICTS))
        # Buildings in no sample become the first sample and stratum, which have no checks.
        self._samples, self._strata = samples - NO_SAMPLE, strata - NO_SAMPLE
        graded, count = np.flatnonzero(self._is_graded), int(self._strata.max()) + 1
        self._by_stratum = GroupChecks.of(history, graded, self._strata[graded], count)
        self._open = int(self._is_open.sum())

    def verification(self, outdated: int = 0) -> Verification:
        """Returns what the totals rest on, and whether that is enough to give them.

        `outdated` of the checks were given on a part of the image that has changed since.
        """
        count, known = self._samples.max() + 1, int(self._known.sum())
        left = np.bincount(self._samples[self._is_open], minlength=count)
        by_sample = np.bincount(self._samples[self._history.is_check], minlength=count)
        # A small part of the layer needs no check: it can only widen the intervals a little.
        needed = MIN_CHECKS * left // max(known + self._open, 1)
        checks, unchecked = int(by_sample.sum()), int(left[by_sample < needed].sum())
        is_enough = checks >= MIN_CHECKS and not unchecked if self._open else known > 0
        verified = is_enough and outdated * MIN_CHECKS <= checks
        more = math.ceil(3 * checks * self._open / max(4 * checks + self._open, 1))
        return Verification(
            verified=verified,
            checks=checks,
            known=known,
            estimated=self._open,
            unchecked=unchecked,
            outdated=outdated,
            unclear=round(float(self._known[UNCLEAR] + self._expected[:, UNCLEAR].sum())),
            more_checks_to_halve=more if verified else None,
        )

    def whole(self) -> Totals:
        """Returns the totals of the whole layer."""
        strata, generator = self._by_stratum, np.random.default_rng(0)
        left, checks = strata.open[:, None], strata.checks[:, None]
        # The more buildings a check stands for, the more a grade that no check found may hide.
        weights = np.minimum(strata.pool, strata.open)[:, None] / checks.clip(1)
        imagined = _IMAGINED_CHECKS * weights / max(weights.sum(), 1e-9) + _NO_CHECKS
        # A beta distribution of n - 2 checks has the variance that n checks estimate.
        damping = (checks - 2).clip(_MIN_WEIGHT) / checks.clip(1)

        def drawn(kinds: Floats, more_hits: Floats | float, more_misses: Floats | float) -> Floats:
            hits, misses = strata.hits_and_misses(kinds)
            hits, misses = damping * (hits + more_hits), damping * (misses + more_misses)
            return strata.open_of(kinds, generator.beta(hits, misses, (_DRAWS, *hits.shape)))

        # Chance errors of the strata must still cancel where the truth is 0 or all. So a draw may
        # pass that limit as far as it may go the other way.
        fewest = drawn(self._surely, _NO_CHECKS, imagined).clip(-left, left)
        most = np.where(checks, drawn(self._possibly, imagined, _NO_CHECKS).clip(0, 2 * left), left)
        low = np.quantile(fewest.sum(axis=1), _TAIL, axis=0).clip(0)
        high = np.quantile(most.sum(axis=1), 1 - _TAIL, axis=0).clip(max=self._open)
        return self._totals(self._known, self._expected.sum(axis=0), low, high)

    def by_zone(self, zones: Membership) -> Totals:
        """Returns the totals as (zone, class).

        The interval of a zone rests on its own checks alone, as a model can be right everywhere
        else and wrong there. It is Clopper and Pearson's, for each sample in the zone.
        """
        from scipy.special import betaincinv

        graded, samples = zones.only(self._is_graded), int(self._samples.max()) + 1
        groups = graded.zones * samples + self._samples[graded.buildings]
        parts = GroupChecks.of(self._history, graded.buildings, groups, zones.size * samples)
        left = parts.open[:, None]
        hits, misses = parts.hits_and_misses(self._surely)
        shares = np.where(hits, betaincinv(hits, misses + _IMAGINED_CHECKS, _TAIL), 0)
        low = parts.open_of(self._surely, shares).clip(0, left)
        hits, misses = parts.hits_and_misses(self._possibly)
        shares = betaincinv(hits + _IMAGINED_CHECKS, misses, 1 - _TAIL)
        high = np.where(misses, parts.open_of(self._possibly, shares).clip(0, left), left)
        low, high = (each.reshape(zones.size, samples, -1).sum(axis=1) for each in (low, high))
        known = zones.only(self._is_known).count(self._history.verdicts, len(VERDICTS))
        return self._totals(known, self._expected_by_zone(zones), low, high)

    def _totals(self, known: Indices, expected: Floats, low: Floats, high: Floats) -> Totals:
        """Adds the known verdicts to the figures of the open buildings. The ends round outward."""
        estimate = ((known + expected) @ self._surely).round(1)
        ends = known @ self._surely + low, known @ self._possibly + high
        # By the chance of the draws, an end of a class could lie below that of one of its parts.
        low, high = ((each[..., None] * self._is_part).max(axis=-2) for each in ends)
        low, high = np.minimum(low, estimate) + 1e-6, np.maximum(high, estimate) - 1e-6
        return Totals(estimate, np.floor(low), np.ceil(high))

    @cached_property
    def _expected(self) -> Floats:
        """The verdicts expected of the open buildings, as (stratum, verdict)."""
        strata = self._by_stratum
        left = strata.open[:, None]
        counts = strata.open_of(EACH_VERDICT, strata.found / strata.checks[:, None].clip(1))
        counts = counts.clip(-left, 2 * left)
        unchecked = self._is_open & (strata.checks == 0)[self._strata]  # there the model stands
        np.add.at(counts, (self._strata[unchecked], self._base_grades[unchecked]), 1)
        totals = counts.sum(axis=0).clip(0)
        return _raked(counts.clip(1e-6), left, totals * self._open / max(totals.sum(), 1e-9))

    def _expected_by_zone(self, zones: Membership) -> Floats:
        """Returns the verdicts expected of each zone's open buildings, as (zone, verdict)."""
        history, (strata, verdicts) = self._history, self._expected.shape
        shares = self._expected / self._by_stratum.open[:, None].clip(1)
        left = zones.only(self._is_open).count(self._strata, strata)[..., None]
        cells = self._strata * verdicts + history.verdicts
        found = zones.only(history.is_check).count(cells, strata * verdicts)
        start = found.reshape(-1, strata, verdicts) + _BORROWED_CHECKS * shares
        return np.asarray(_raked(start, left, left.sum(axis=0) * shares).sum(axis=1))


def _raked(table: Floats, row_sums: Indices, column_sums: Floats) -> Floats:
    """Scales a table until its sums along the last and the first axis are these."""
    for _ in range(_RAKING_ROUNDS):
        table = table * (column_sums / table.sum(axis=0).clip(1e-12))
        table = table * (row_sums / table.sum(axis=-1, keepdims=True).clip(1e-12))
    return table
