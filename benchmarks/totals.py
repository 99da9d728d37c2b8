"""How often the intervals of `summarize` hold the true totals, in each order of work.

True labels stand in for the reviewer, with models that never saw the event. The group `million`
times the command on an invented country instead.
"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ..engine.geometry.grids import spatial_blocks
from ..engine.review.reviewed_layer import NO_VERDICT, UNCLEAR, ReviewHistory
from ..engine.review.sampling import CheckSample, stratify
from ..engine.totals.estimators import Estimator, Totals
from ..engine.totals.zones import Membership
from ..engine.types import Floats, Indices, Mask
from ..spec.grades import GRADES
from . import review
from .common import in_own_process, parser, print_table, run_groups, run_job
from .country import write_country

_CHECKS, _QUEUED, _MAJOR = 200, 300, 2
_NEIGHBOURS, _DISTRICTS, _Z = 40, 8, 1.96
_UNCLEAR_SHARE = 0.2


@dataclass(frozen=True)
class Event:
    """The buildings of one disaster, with their true grades and a model's probabilities."""

    truth: Indices
    probabilities: Floats
    lon_lat: Floats


class Reviewer:
    """Reviews one event. Her verdicts teach the map, and the map chooses what she sees next."""

    def __init__(self, event: Event, neighbours: Indices, order: Indices, answers: Indices) -> None:
        self._event, self._neighbours, self._order, self._answers = (
            event,
            neighbours,
            order,
            answers,
        )
        count = len(order)
        self.history = ReviewHistory(
            np.full(count, NO_VERDICT), np.zeros(count, np.intp), np.zeros(count, bool)
        )

    def check(self, count: int = _CHECKS) -> None:
        self.history.is_check[self._review(self._order, count)] = True

    def queue(self, count: int = _QUEUED) -> None:
        """Reviews the closest calls of the map as it stands."""
        margins = np.diff(np.sort(self._map())[:, -2:])[:, 0]
        self._review(margins.argsort(), count)

    def mistakes(self) -> None:
        """Reviews only buildings that the model got wrong, as no real queue could."""
        is_wrong = self._event.probabilities.argmax(axis=1) != self._event.truth
        self._review(np.flatnonzero(is_wrong), _QUEUED)

    def severe(self) -> None:
        self._review(np.flatnonzero(self._map().argmax(axis=1) >= _MAJOR), None)

    def _map(self) -> Floats:
        """A quick stand-in for the learner: each verdict is a vote at the buildings around it."""
        votes = self.history.verdicts[self._neighbours][..., None] == np.arange(len(GRADES))
        scores = self._event.probabilities + 0.5 * votes.sum(axis=1)
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))

    def _review(self, wanted: Indices, count: int | None) -> Indices:
        history = self.history
        chosen = wanted[history.verdicts[wanted] == NO_VERDICT][:count]
        history.verdicts[chosen] = self._answers[chosen]
        history.steps[chosen] = history.steps.max() + 1 + np.arange(len(chosen))
        return np.asarray(chosen)


def _in_turns(reviewer: Reviewer) -> None:
    for _ in range(4):
        reviewer.check(_CHECKS // 4)
        reviewer.queue(_QUEUED // 4)


Step = Callable[[Reviewer], None]
ORDERS: dict[str, tuple[Step, ...]] = {
    "check": (Reviewer.check,),
    "check, queue": (Reviewer.check, Reviewer.queue),
    "queue, check": (Reviewer.queue, Reviewer.check),
    "check, all severe": (Reviewer.check, Reviewer.severe),
    "check, mistakes": (Reviewer.check, Reviewer.mistakes),
    "in turns": (_in_turns,),
}


@dataclass(frozen=True)
class Coverage:
    """For each grade that occurs, the share of the intervals that held the true total."""

    whole: Floats
    districts: Floats
    blocks: Floats
    width: float  # of the whole area's, over that of a simple random sample of the checks
    bias: Floats  # the mean error of the estimates, as a share of all the buildings


def simulate(event: Event, steps: tuple[Step, ...], runs: int, unclear: float = 0.0) -> Coverage:
    """Repeats one order of work. She cannot tell the share `unclear` of the damaged buildings."""
    truth, base, count = event.truth, event.probabilities.argmax(axis=1), len(event.truth)
    strata, neighbours = (
        stratify(event.lon_lat, base),
        KDTree(event.lon_lat).query(event.lon_lat, _NEIGHBOURS)[1],
    )
    zones, is_district = _zones(event.lon_lat)
    true_zones, true_whole = (
        zones.count(truth, len(GRADES)),
        np.bincount(truth, minlength=len(GRADES)),
    )
    is_hidden = (truth > 0) & (np.random.default_rng(0).random(count) < unclear)
    wholes, zones_held = [], np.zeros(true_zones.shape)
    for seed in range(runs):
        order = CheckSample.draw(event.lon_lat, strata, seed).ranks().argsort()
        reviewer = Reviewer(event, neighbours, order, np.where(is_hidden, UNCLEAR, truth))
        for step in steps:
            step(reviewer)
        estimator = Estimator(reviewer.history, base, np.zeros_like(strata), strata)
        wholes.append(estimator.whole())
        zones_held += _holds(estimator.by_zone(zones), true_zones) / runs
    occurs = true_whole > 0
    districts, blocks = (
        np.average(zones_held[rows][:, occurs], axis=0, weights=true_zones[rows][:, occurs] > 0)
        for rows in (is_district, ~is_district)
    )
    return Coverage(
        np.mean([_holds(each, true_whole) for each in wholes], axis=0)[occurs],
        districts,
        blocks,
        float(np.mean([each.high - each.low for each in wholes]) / _wilson_width(true_whole)),
        (np.mean([each.estimate for each in wholes], axis=0) - true_whole) / count,
    )


def _holds(totals: Totals, true: Indices) -> Floats:
    return np.asarray((totals.low <= true) & (true <= totals.high), float)


def _zones(lon_lat: Floats) -> tuple[Membership, Mask]:
    """Returns a few districts from south to north and many blocks, and which are districts."""
    count = len(lon_lat)
    districts = lon_lat[:, 1].argsort().argsort() * _DISTRICTS // count
    blocks = _DISTRICTS + np.unique(spatial_blocks(lon_lat), return_inverse=True)[1]
    zones = Membership(
        np.r_[districts, blocks], np.tile(np.arange(count), 2), int(blocks.max()) + 1
    )
    return zones, np.arange(zones.size) < _DISTRICTS


def _wilson_width(true: Indices) -> float:
    count, shares = true.sum(), true / true.sum()
    size = _CHECKS * (count - 1) / (count - _CHECKS)
    half = _Z * np.sqrt(shares * (1 - shares) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return float(2 * count * half.mean())


def _report(_: str, given: Namespace, __: Path, events: Iterable[tuple[str, review.Event]]) -> None:
    trials = {name: (steps, 0.0) for name, steps in ORDERS.items()}
    trials["check, queue, can't tell"] = ORDERS["check, queue"], _UNCLEAR_SHARE
    for name, loaded in events:
        event, rows = Event(loaded.truth, loaded.probabilities, loaded.lon_lat), []
        for order, (steps, unclear) in trials.items():
            found = simulate(event, steps, given.runs, unclear)
            lowest = (each.min() for each in (found.whole, found.districts, found.blocks))
            rows.append([order, *lowest, found.width, np.abs(found.bias).max()])
        print_table([name, "whole area", "districts", "blocks", "width", "bias"], rows)


def million(given: Namespace, scratch: Path) -> list[tuple[str, review.Event]]:
    """Times `summarize` with more and more of its outputs. There is no event to simulate."""
    inputs = in_own_process(write_country, scratch, given.buildings, given.zones)
    totals = {**inputs, "output": scratch / "zones.gpkg", "min_area": 20}
    files = {"report": "report.html", "workbook": "totals.xlsx", "kmz": "damage.kmz"}
    reports = totals | {option: scratch / name for option, name in files.items()}
    runs = {
        "totals and people": totals,
        "with the report, workbook and KMZ": reports,
        "with the export too": reports | {"export": scratch / "unosat.gpkg"},
    }
    timings = {title: run_job("summarize", **values) for title, values in runs.items()}
    print_table(
        [f"{given.buildings:,} buildings, {given.zones:,} zones", "seconds", "CPU", "peak GiB"],
        [
            [title, f"{each.seconds:.0f}", f"{each.cpu_seconds:.0f}", f"{each.peak_gib:.2f}"]
            for title, each in timings.items()
        ],
    )
    return []


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", default="satellite", help="for seen and turkey")
    options.add_argument("--runs", type=int, default=500)
    options.add_argument("--buildings", type=int, default=1_000_000)
    options.add_argument("--zones", type=int, default=5000)
    run_groups(options, review.unseen, review.seen, review.turkey, million, report=_report)


if __name__ == "__main__":
    main()
