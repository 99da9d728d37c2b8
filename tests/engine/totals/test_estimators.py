import numpy as np
import pytest

from aftermath.benchmarks.totals import ORDERS, Event, simulate
from aftermath.engine.review.reviewed_layer import NO_VERDICT, UNCLEAR, ReviewHistory
from aftermath.engine.totals.estimators import Estimator
from aftermath.engine.totals.zones import Membership


@pytest.fixture(scope="module")
def event():
    """The model misses every major, and all the damage in the north."""
    random = np.random.default_rng(0)
    lon_lat = random.random((900, 2)) / 100
    truth = random.choice(4, 900, p=[0.7, 0.12, 0.02, 0.16])
    given = np.where((truth == 2) | (lon_lat[:, 1] > 0.008), 0, truth)
    given = np.where(random.random(900) < 0.1, 3, given)
    return Event(truth, np.eye(4)[given] + random.random((900, 4)) / 2, lon_lat)


@pytest.mark.parametrize(
    "order", ["check, queue", "queue, check", "check, all severe", "check, mistakes", "in turns"]
)
def test_intervals_hold_in_any_order_of_work(event, order):
    found = simulate(event, ORDERS[order], runs=20)
    assert min(found.whole.mean(), found.districts.min(), found.blocks.min()) >= 0.92
    assert np.abs(found.bias).max() < 0.015
    assert found.width < 1


def test_intervals_hold_when_only_damage_is_hard_to_tell(event):
    found = simulate(event, ORDERS["check"], runs=20, unclear=0.5)
    assert min(found.whole.min(), found.districts.min()) >= 0.92


def estimator(verdicts, checks, **options):
    """The first buildings have these verdicts, in this order. The model saw no damage in 100."""
    given = np.r_[verdicts, [NO_VERDICT] * (100 - len(verdicts))].astype(int)
    history = ReviewHistory(given, np.arange(100) + 1, np.isin(np.arange(100), checks))
    return Estimator(history, *np.zeros((3, 100), int), **options)


def test_checks_do_not_stand_for_errors_that_were_fixed_since():
    checks = [3, 0, 0, 0] * 5
    before = estimator(checks, range(20)).whole()
    after = estimator(checks + [3] * 15, range(20)).whole()
    assert before.estimate[3] == after.estimate[3] == pytest.approx(25, abs=0.5)
    assert before.low[3] < 20 <= after.low[3]


def test_verdicts_given_before_the_checks_are_added_to_the_estimate():
    totals = estimator([3] * 20 + [3, 0, 0, 0] * 5, range(20, 40)).whole()
    assert totals.estimate[3] == pytest.approx(20 + 80 / 4, abs=0.5)


def test_a_fully_reviewed_layer_is_exact_but_for_what_nobody_could_tell():
    found = estimator([0] * 90 + [3] * 7 + [UNCLEAR] * 3, [])
    assert found.verification()["verified"]
    totals = found.whole()
    assert (totals.low.tolist(), totals.high.tolist()) == ([90, 0, 0, 7], [93, 3, 3, 10])


def test_the_interval_of_a_sum_of_grades_is_its_own_and_holds_those_of_its_parts():
    totals = estimator([2, 3, 0, 0] * 5, range(20), classes=((2,), (3,), (2, 3), (1, 2, 3))).whole()
    assert totals.estimate[2] == pytest.approx(totals.estimate[:2].sum(), abs=0.1)
    assert totals.low[:2].sum() < totals.low[2] <= totals.low[3]
    assert totals.high[:2].sum() > totals.high[3] >= totals.high[2]


def test_zones_add_up_to_the_whole_and_follow_their_own_checks():
    found = estimator([3, 0, 3, 0, 0, 0] * 5, range(30))
    zones = found.by_zone(Membership(np.arange(100) % 2, np.arange(100), 2))
    assert zones.estimate.sum(axis=0) == pytest.approx(found.whole().estimate, abs=0.2)
    assert zones.estimate[0, 3] > 25 > 8 > zones.estimate[1, 3]
    assert ((zones.low <= zones.estimate) & (zones.estimate <= zones.high)).all()
