"""A figure about the future rests on similar models that were tested on later rows, or it is not given."""

import numpy as np
import pandas as pd
import pytest

import morrow
from morrow.learners.finetune.fitted import ChainedModel

STEADY = morrow.simulate(months=3, rows_per_month=1140, drift=False)
PILOT, AFTER = STEADY[:1140:19] + STEADY[1140:2280], STEADY[2280:]
FAST = {"epochs": 6, "learning_rate": 0.01, "head_learning_rate": 0.01, "budget": 0, "task": "label"}


def test_a_thin_pilot_does_not_set_the_forecast_or_the_coverage(encoder):
    model = morrow.train(PILOT, encoder=encoder, task="label", target_precision=0.92)
    expected, promised, result = model.manifest["expected"], model.manifest["abstention"], model.evaluate(AFTER)
    assert expected["low"] < result["scores"]["error"] < expected["high"] < expected["low"] + 0.2
    assert promised["coverage"] == pytest.approx(result["abstention"]["coverage"], abs=0.1)
    assert result["abstention"]["precision"] > 0.9


@pytest.mark.parametrize(
    "rows",
    [
        [{"text": row["text"], "label": row["label"]} for row in PILOT],
        [{**row, "time": row["time"][:7]} for row in PILOT],
        [{**row, "time": f"2023-02-{1 + place // 300:02}"} for place, row in enumerate(PILOT)],
    ],
    ids=["no times", "one time a month", "a few batches"],
)
def test_without_a_forward_test_nothing_is_promised(rows, encoder, tmp_path, run):
    pd.DataFrame(rows).to_json(data := tmp_path / "a.jsonl", orient="records", lines=True)
    train = ["train", data, "--encoder", encoder, "--task", "label", "--out", tmp_path / "model"]
    status, _, said = run(*train, "--target-precision", 0.9)
    assert status == 2 and "--abstain" in said
    status, out, said = run(*train, "--abstain", 0.5)
    assert status == 0 and "no forecast" in said and "%" not in out and "abstains below a confidence of 0.5" in out
    assert morrow.drift(tmp_path / "model", AFTER[:100], rows).summary["error"] is None


def test_fine_tuning_makes_no_forecast_from_its_validation_rows(encoder, capsys):
    model = morrow.train(STEADY[::10], encoder=encoder, learner="finetune", **FAST)
    assert model.manifest["expected"] is None and "no forecast" in capsys.readouterr().err


def test_fine_tuning_runs_earlier_folds_for_a_precision_target(encoder, monkeypatch):
    scored, original = [], ChainedModel.scores
    monkeypatch.setattr(ChainedModel, "scores", lambda *given: scored.append(1) or original(*given))
    rows = morrow.simulate(months=6, rows_per_month=200, drift=False)
    model = morrow.train(rows[:1000], encoder=encoder, learner="finetune", target_precision=0.85, **FAST)
    assert [line["period"] for line in model.manifest["record"]] == ["2023-04", "2023-05"] and len(scored) == 2
    assert model.evaluate(rows)["abstention"]["precision"] > 0.8


def test_named_periods_that_overlap_never_learn_from_their_future(encoder):
    """Each campaign runs for two months, and the next one starts after the first of them."""
    rows = [
        {**row, "period": f"campaign {max(0, int(row['time'][5:7]) - 1 - place % 2)}"}
        for place, row in enumerate(morrow.simulate(months=6, rows_per_month=100))
    ]
    start = min(row["time"] for row in rows if row["period"] == "campaign 5")

    def last_fold(rows):
        options = {"encoder": encoder, "task": "label", "period_col": "period", "folds": 1, "strategies": "auto"}
        return morrow.backtest(rows, **options).predictions[["predicted", "confidence"]]

    changed = [
        {**row, "label": "Other"} if row["time"] > start and row["period"] != "campaign 5" else row for row in rows
    ]
    assert changed != rows
    pd.testing.assert_frame_equal(last_fold(rows), last_fold(changed))


def test_periods_that_run_side_by_side_are_refused(encoder, traffic):
    in_order = sorted(traffic, key=lambda row: row["time"])
    rows = [{**row, "period": "ab"[place % 2]} for place, row in enumerate(in_order)]
    with pytest.raises(morrow.InputError, match="overlap in time"):
        morrow.backtest(rows, encoder=encoder, period_col="period")


@pytest.mark.parametrize("time", ["2099-01-05", "2024-09-15", "1970-01-01"])
def test_one_stray_date_moves_neither_the_model_nor_drift(time, traffic, encoder):
    stray, later = {**traffic[700], "time": time}, morrow.simulate(months=16, rows_per_month=50)[750:]
    clean, model = (morrow.train(rows, encoder=encoder, strategy="blend") for rows in (traffic, [*traffic, stray]))
    assert model.manifest["target"] == "2024-04" and model.manifest["rows"] == 751
    assert f"dated '{time[:7]}' as having no time" in model.manifest["notes"][0]
    assert np.abs(model.predict_proba(later) - clean.predict_proba(later)).mean() < 0.003
    texts = [{"text": row["text"]} for row in later]
    for new, history in ((texts, [*traffic, stray]), ([*later, stray], traffic)):
        found = morrow.drift(clean, new, history).summary
        assert found["compared"]["now"]["periods"] == "2024-04" and not found["drifted"]
        assert found["compared"]["before"] == morrow.drift(clean, later, traffic).summary["compared"]["before"]


def test_an_early_stray_hides_no_late_one_and_orders_no_named_period(traffic, encoder):
    strays = [{**traffic[0], "time": time} for time in ("2022-01-05", "2023-12-05")]
    assert morrow.train([*traffic[:300], *strays], encoder=encoder).manifest["target"] == "2023-07"
    rows = [{**row, "period": row["time"][:7]} for row in traffic[:150]]
    corpus = morrow.read([*rows, {**rows[-1], "time": "1970-01-01"}], period_col="period")
    assert corpus.calendar.names == ("2023-01", "2023-02", "2023-03")


def test_a_real_period_after_a_pause_is_no_stray(traffic):
    resumed = [{**row, "time": "2024-09-15"} for row in traffic[:20]]
    assert morrow.check([*traffic, *resumed])["periods"][-1]["usable"] == 20


@pytest.mark.parametrize(
    "options", [{}, {"strategy": "blend"}, {"learner": "finetune", "strategy": "month-token", "epochs": 1}]
)
def test_rows_without_a_time_are_learned_from(options, encoder):
    rows = morrow.simulate(months=7, rows_per_month=200, drift=False)
    history = [row if place % 20 == 0 else {**row, "time": None} for place, row in enumerate(rows[:1200])]
    model = morrow.train(history, encoder=encoder, task="label", **options)
    assert (model.manifest["rows"], model.manifest["target"], model.manifest["expected"]) == (1200, "2023-07", None)
    assert sum(model.manifest["periods"].values()) == 60
    if not options:
        whole = morrow.train(rows[:1200], encoder=encoder, task="label")
        assert model.evaluate(rows[1200:], against=whole, tolerance=3)["passed"]
        assert morrow.adapt(model, rows[1200:1250], history).manifest["rows"] == 1250
        assert not morrow.drift(model, rows[1200:], history).drifted


def test_no_fold_learns_from_rows_without_a_time(encoder, traffic):
    copies = [{**row, "time": None} for row in traffic] * 2
    clean, result = (
        morrow.backtest(rows, encoder=encoder, strategies="pooled") for rows in (traffic, traffic + copies)
    )
    pd.testing.assert_frame_equal(result.predictions, clean.predictions)
    assert "not for the model that train makes of all 2,250" in result.verdict


def test_folds_of_small_models_widen_the_interval_but_do_not_move_the_forecast(encoder):
    rows = morrow.simulate(months=4, rows_per_month=900, drift=False)
    model = morrow.train([*rows[:1800:25], *rows[1800:]], encoder=encoder, task="label")
    expected, (only_similar,) = model.manifest["expected"], model.manifest["record"]
    assert expected["value"] == pytest.approx(only_similar["error"]) and expected["high"] > expected["value"] + 0.1
