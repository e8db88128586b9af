import numpy as np
import pytest

from morrow.metrics.intervals import paired_changes
from morrow.metrics.scores import METRICS, Outcomes

ERROR = METRICS["error"]
PERIODS = np.repeat(np.arange(6), 100)


def wrong_where(mask):
    return Outcomes.of({"label": ["a"] * len(mask), "predicted": np.where(mask, "b", "a").tolist()})


def test_seven_equal_strategies_seldom_yield_a_winner():
    alarms = 0
    for seed in range(60):
        baseline, *others = map(wrong_where, np.random.default_rng(seed).random((8, len(PERIODS))) < 0.3)
        changes = paired_changes(ERROR, baseline, dict(enumerate(others)), PERIODS, seed)
        alarms += any(change.verdict(ERROR) != "noise" for change in changes.values())
    assert alarms <= 3


def test_a_steady_gain_counts_and_the_same_gain_from_one_period_does_not():
    rows, baseline = np.arange(len(PERIODS)), wrong_where(np.ones(len(PERIODS), bool))
    candidates = {"steady": wrong_where(rows % 10 > 0), "burst": wrong_where(rows >= 60), "same": baseline}
    changes = paired_changes(ERROR, baseline, candidates, PERIODS, 0)
    assert changes["steady"].value == changes["burst"].value == pytest.approx(-0.1)
    assert [change.verdict(ERROR) for change in changes.values()] == ["better", "noise", "noise"]
    assert changes["same"] == (0, 0, 0)


def test_one_period_gives_the_binomial_interval():
    baseline, candidate = wrong_where(np.zeros(400, bool)), wrong_where(np.arange(400) < 100)
    value, low, high = paired_changes(ERROR, baseline, {"a": candidate}, np.zeros(400), 0)["a"]
    assert (value, (high - low) / 2) == pytest.approx((0.25, 1.96 * np.sqrt(0.25 * 0.75 / 400)), rel=0.1)
