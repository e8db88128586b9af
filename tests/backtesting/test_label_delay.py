"""`backtest --label-delay` lets `online` see a label only once it has arrived."""

import numpy as np
import pandas as pd
import pytest

import morrow
from morrow.errors import InputError

# Times are whole days, so that many rows are tied.
ROWS = [{**row, "time": row["time"][:10]} for row in morrow.simulate(months=4, rows_per_month=150, drift=False)]
FINETUNE = {"learner": "finetune", "epochs": 1, "batch_size": 128, "device": "cpu", "strategies": "pooled"}


def backtest(rows, encoder, **options):
    usual = {"learner": "frozen", "folds": 2, "strategies": "auto", "staleness": "off", "epochs": 2}
    return morrow.backtest(rows, encoder=encoder, **usual | options)


def online(rows, encoder, **options):
    table = backtest(rows, encoder, **options).predictions.query("strategy == 'online'").set_index("row")
    spans = [[(span["start"], span["label"]) for span in row] for row in table.predicted_spans]
    return table.assign(spans=spans, time=[rows[row]["time"] for row in table.index])


def relabelled(since):
    changed = {"label": "AAA", "spans": [{"start": 0, "end": 2, "label": "unheard-of"}]}
    return [{**row, **changed} if row["time"] >= since else row for row in ROWS]


@pytest.mark.parametrize(
    ("since", "first_arrives", "options"),
    [
        ("2023-04-10", "2023-04-10", {"label_delay": 0}),
        ("2023-03-29", "2023-04-03", {"label_delay": "5d"}),  # the new month's model has to wait for these labels
        ("2023-04-10", "2023-04-11", {"label_delay": "1d", **FINETUNE}),
    ],
)
def test_no_prediction_moves_with_a_label_that_had_not_arrived(since, first_arrives, options, encoder):
    before, after = (online(rows, encoder, **options) for rows in (ROWS, relabelled(since)))
    early, columns = before.time <= first_arrives, ["predicted", "confidence", "spans"]
    assert (before.time == first_arrives).sum() > 1
    pd.testing.assert_frame_equal(after[early][columns], before[early][columns], atol=1e-4, rtol=0)
    following = before.time == before.time[~early].min()
    assert np.abs(after.confidence - before.confidence)[following].max() > 1e-3


def test_quick_labels_pay_after_a_break_and_auto_never_sees_them(encoder):
    rows = [{**row, "label": row["label"] + "2" * (row["time"] >= "2023-04-03")} for row in ROWS]
    without, result = (backtest(rows, encoder, task="label", **options) for options in ({}, {"label_delay": "4h"}))
    monthly = result.predictions[result.predictions.strategy != "online"]
    pd.testing.assert_frame_equal(monthly, without.predictions)
    last = result.summary["periods"][-1]["scores"]
    assert last["online"]["error"] < last["auto"]["error"] - 0.2
    assert result.summary["online"]["change"]["value"] < -0.1 and without.summary["online"] is None
    assert (
        "Learning from each label as it arrives gave" in result.verdict
        and "best strategy, online" not in result.verdict
    )


def test_a_fold_that_no_model_could_serve_is_left_out(encoder, capsys):
    result = backtest(ROWS, encoder, task="label", folds=3, label_delay="1d")
    assert [period["period"] for period in result.summary["periods"]] == ["2023-03", "2023-04"]
    assert "Not scored: 2023-02" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_delay": "soon"}, "such as 30m"),
        ({"label_delay": "-1d"}, "such as 30m"),
        ({"label_delay": "200d"}, "shorter delay"),
        ({"strategies": "online"}, "Give --label-delay"),
    ],
)
def test_bad_delays(options, message, encoder):
    with pytest.raises(InputError, match=message):
        backtest(ROWS, encoder, task="label", **options)
