import numpy as np
import pytest

import morrow
from morrow.backtesting.timeline import Timeline
from morrow.data.select import history
from morrow.settings import Settings
from morrow.strategies import STRATEGIES


def timeline(months, stub=None, **options):
    """Four rows in each month, and one on the first day of the month `stub`."""
    times = [f"{month}-{day:02}" for month in months for day in (5, 12, 19, 26)] + ([f"{stub}-01"] if stub else [])
    settings = Settings(min_rows=1, **options)
    rows = [{"text": time, "label": "ab"[place % 2], "time": time} for place, time in enumerate(times)]
    return Timeline(history(morrow.read(rows), settings), settings)


def weights(line, strategy, target):
    situation = line.situation(line.corpus.calendar.find(target, ""))
    return STRATEGIES[strategy].plan(situation).weights[::4].tolist()


MONTHS = ["2023-04", "2023-11", "2024-01", "2024-03"]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("pooled", [1, 1, 1, 1]),
        ("weight-previous", [1, 1, 1, 5]),
        ("weight-season", [5, 1, 1, 1]),
        ("weight-both", [5, 1, 1, 5]),
        ("decay", [0.5**5.5, 0.25, 0.5, 1]),
        ("window", [0, 0, 1, 1]),
    ],
)
def test_weights_follow_the_calendar_across_empty_months(strategy, expected):
    assert weights(timeline(MONTHS, weight=5, half_life=2, window=4), strategy, "2024-04") == pytest.approx(expected)


def test_previous_is_the_latest_period_with_labels():
    assert weights(timeline(MONTHS, gap=1), "weight-previous", "2024-04") == [1, 1, 2]


def test_a_stub_is_neither_scored_nor_trusted_as_the_previous_period():
    line = timeline(MONTHS, stub="2024-04")
    assert [line.corpus.calendar.name(fold) for fold in line.folds()] == MONTHS[1:]
    assert "'2024-04' (1 row)" in line.remarks(line.folds())[-1]
    assert weights(line, "weight-previous", "2024-05") == [1, 1, 1, 2, 2]


def test_a_logit_adjustment_for_level_fades_with_age(traffic):
    settings = Settings()
    corpus = history(morrow.read(traffic), settings)
    situation = Timeline(corpus, settings).situation(target := int(corpus.periods[-1]) + 1)
    fast, _, season = STRATEGIES["label-forecast"].plan(situation).forecasts
    now, later = fast.at(np.array([target, target + 12]), target, corpus.calendar)
    assert np.abs(now).max() > 0.3 and later == pytest.approx(now / 16)
    now, later = season.at(np.array([target, target + 12]), target, corpus.calendar)
    assert now.any() and later == pytest.approx(now)


@pytest.mark.parametrize("strategy", ["decay", "window", "weight-previous"])
def test_one_row_in_the_next_month_does_not_age_the_rest(strategy, traffic):
    def weights(rows):
        corpus = history(morrow.read(rows), Settings())
        return STRATEGIES[strategy].plan(Timeline(corpus, Settings()).situation(int(corpus.periods[-1]) + 1)).weights

    assert weights([*traffic, {**traffic[0], "time": "2024-04-25"}])[:-1] == pytest.approx(weights(traffic))


def test_auto_passes_over_a_window_that_a_pause_has_emptied(encoder, traffic, monkeypatch):
    monkeypatch.setattr("morrow.backtesting.backtester.contenders", lambda *_: ["pooled", "window", "label-forecast"])
    rows = [*traffic, *({**row, "time": "2026-03-25"} for row in traffic[:40])]
    compared = {line["strategy"] for line in morrow.train(rows, encoder=encoder).manifest["backtest"]["comparison"]}
    assert compared == {"pooled", "label-forecast"}


def test_new_labels_are_errors_and_are_reported(encoder, traffic):
    rows = [{**row, "label": "Novel"} if row["time"] > "2024-03-20" else row for row in traffic]
    result = morrow.backtest(rows, encoder=encoder, folds=1, strategies="pooled")
    assert "Novel" in result.summary["periods"][0]["new_labels"]
    assert "Novel" in set(result.predictions.label) - set(result.predictions.predicted)


def test_the_verdict_says_when_one_period_dominates(encoder, traffic):
    rows = traffic + [row for row in traffic if row["time"].startswith("2024-02")] * 5
    assert "2024-02 dominates the score, with 75%" in morrow.backtest(rows, encoder=encoder, folds=3).verdict


@pytest.mark.parametrize("options", [{"period": "year"}, {"period_col": "release"}])
def test_years_and_named_periods_have_no_season(options, encoder, traffic):
    rows = [{**row, "release": f"r{place // 150}"} for place, row in enumerate(traffic)]
    scored = set(morrow.backtest(rows, encoder=encoder, **options).predictions.strategy)
    assert scored == {"pooled", "weight-previous", "decay", "window", "label-forecast", "blend", "auto"}
    with pytest.raises(morrow.InputError, match="needs a season"):
        morrow.train(rows, encoder=encoder, strategy="weight-season", **options)


@pytest.mark.parametrize(("period", "last"), [("day", "2024-03-3"), ("week", "2024-W13"), ("quarter", "2024-Q1")])
def test_other_lengths_of_period(period, last, encoder, traffic):
    summary = morrow.backtest(traffic, encoder=encoder, period=period, folds=2).summary
    assert summary["periods"][-1]["period"].startswith(last)
