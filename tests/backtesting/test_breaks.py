"""Each kind of break is planted in simulated traffic, so the right date and the right labels are known."""

from functools import cache

import numpy as np
import pytest

import morrow
from morrow.backtesting.relabelling import with_fewer_before

BREAK, END = "2023-08-12", "2023-09"  # the break falls in the middle of the last month of training
STILL = morrow.simulate(months=9, rows_per_month=300, drift=False)
CHANGES = {
    "renamed": lambda row: {"PlayMusic": "Music"}.get(row["label"]),
    "merged": lambda row: {"PlayMusic": "PlayVideo"}.get(row["label"]),
    "swapped": lambda row: {"PlayMusic": "GetWeather", "GetWeather": "PlayMusic"}.get(row["label"]),
    "split": lambda row: row["label"] == "PlayMusic" and ("Play" if "play" in row["text"] else "OtherMusic"),
    "replaced": lambda row: f"New{row['label']}",
}
STOPPED = {"renamed", "merged", "split", "replaced"}


def planted(kind, rows=STILL, since=BREAK):
    return [{**row, "label": CHANGES[kind](row) or row["label"]} if row["time"] >= since else row for row in rows]


def halves(rows, end=END):
    return [row for row in rows if row["time"] < end], [row for row in rows if row["time"] >= end]


def error(model, rows):
    predictions = model.predict([row["text"] for row in rows])
    return np.mean([each["label"] != row["label"] for each, row in zip(predictions, rows, strict=True)])


@pytest.fixture(scope="module")
def train(encoder):
    return lambda rows, **options: morrow.train(rows, encoder=encoder, **{"task": "label", "exact": True, **options})


@pytest.fixture(scope="module")
def after(train):
    return cache(lambda kind: train(halves(planted(kind))[0]))


@pytest.fixture(scope="module")
def usual_error(train):
    past, future = halves(STILL)
    model = train(past)
    assert model.manifest["label_break"] is None
    return error(model, future)


@pytest.mark.parametrize("kind", CHANGES)
def test_a_break_is_dated_and_costs_little_a_month_later(kind, after, train, usual_error):
    model, (past, future) = after(kind), halves(planted(kind))
    found = model.manifest["label_break"]
    assert abs(np.datetime64(found["date"]) - np.datetime64(BREAK)) <= np.timedelta64(2, "D")
    assert found["date"] in model.manifest["backtest"]["reason"]
    assert ("PlayMusic" in found["stopped"]) == ("PlayMusic" not in model.labels) == (kind in STOPPED)
    assert error(model, future) < usual_error + 0.05 < error(train(past, strategy="pooled"), future)
    expected = model.manifest["expected"]
    assert expected["low"] <= error(model, future) <= expected["high"] < usual_error + 0.25


def test_a_label_that_is_renamed_twice(train):
    rows = [
        {**row, "label": "Audio"} if row["label"] == "Music" and row["time"] >= BREAK else row
        for row in planted("renamed", since="2023-06-20")
    ]
    assert {"PlayMusic", "Music", "Audio"} & set(train(halves(rows)[0]).labels) == {"Audio"}


def test_old_rows_teach_the_new_labels(after, train):
    past, future = halves(planted("replaced"))
    alone = train([row for row in past if row["time"] >= BREAK], strategy="pooled")
    assert error(after("replaced"), future) < error(alone, future) - 0.02


def test_a_label_that_starts_is_learned_and_no_other_is_lost(train):
    past, future = halves([row for row in STILL if row["label"] != "GetWeather" or row["time"] >= BREAK])
    model = train(past)
    assert model.labels == sorted({row["label"] for row in STILL})
    assert error(model, [row for row in future if row["label"] == "GetWeather"]) < 0.2


def test_a_label_that_is_out_of_season_is_kept_even_after_a_break(train):
    summer = [row for row in STILL if row["label"] != "SetHeating" or row["time"] < "2023-05"]
    winter = [row for row in STILL if row["label"] == "SetHeating" and "heat" in row["text"]]
    calm, broken = (train(halves(rows)[0]) for rows in (summer, planted("renamed", summer)))
    assert calm.manifest["label_break"] is None
    assert broken.manifest["label_break"]["stopped"] == ["PlayMusic"]
    assert error(calm, winter) < 0.2 and error(broken, winter) < 0.2


@pytest.mark.parametrize("dials", [{"seasons": 2, "trends": 1.5}, {"seed": 1}])
def test_seasons_and_trends_are_no_break(dials, encoder):
    rows = morrow.simulate(months=14, **dials)
    summary = morrow.backtest(rows, encoder=encoder, task="label", strategies="auto", staleness="off").summary
    assert summary["label_breaks"] == []


def test_one_batch_of_confusing_rows_retires_no_label(train):
    past = [row for row in halves(STILL)[0] if row["label"] != "GetWeather" or row["time"] < "2023-03"]
    batch = [{**row, "label": "SetAlarm", "time": "2023-08-05"} for row in STILL if row["label"] == "GetWeather"]
    model = train(past + batch)
    assert model.manifest["label_break"] is None and "GetWeather" in model.labels


def test_a_break_is_found_in_a_month_that_has_just_begun(train):
    past, _ = halves(planted("replaced", since="2023-09-01"), "2023-09-11")
    assert train(past).manifest["label_break"]["date"] in ("2023-08-31", "2023-09-01")


def test_the_backtest_names_the_break_and_no_fold_knows_it_early(encoder, after):
    rows = planted("renamed")
    result = morrow.backtest(rows, encoder=encoder, task="label", strategies="auto", folds=3)
    date = after("renamed").manifest["label_break"]["date"]
    assert [period["after_break"] for period in result.summary["periods"]] == [None, None, date]
    assert f"The labels changed on {date}: 'PlayMusic' stopped" in result.verdict
    assert f"after the break of {date}" in result.html()
    table = result.predictions.query("strategy == 'auto' and period == @END")
    saved = after("renamed").predict([rows[row]["text"] for row in table.row])
    assert [each["label"] for each in saved] == list(table.predicted)


def test_a_break_in_the_last_fold_is_reported(encoder):
    past, _ = halves(planted("renamed"))
    summary = morrow.backtest(past, encoder=encoder, task="label", strategies="auto", folds=1, staleness="off").summary
    assert summary["periods"][0]["after_break"] is None and summary["label_breaks"][0]["stopped"] == ["PlayMusic"]


def test_the_threshold_holds_after_a_break(train):
    past, future = halves(planted("replaced"))
    predictions = train(past, target_precision=0.85).predict([row["text"] for row in future])
    right = [each["label"] == row["label"] for each, row in zip(predictions, future, strict=True) if each["label"]]
    assert len(right) > len(future) / 4 and np.mean(right) > 0.82


def test_a_repair_does_not_bring_a_stopped_label_back(after):
    past, future = halves(planted("renamed"))
    repaired = morrow.adapt(after("renamed"), future[:40], past, method="refit")
    assert repaired.labels == after("renamed").labels


def test_a_fine_tuned_model_follows_a_break_and_keeps_its_slots(train):
    past, _ = halves(planted("replaced", [row for row in STILL if row["time"] >= "2023-06"]))
    model = train(past, task=None, epochs=12, learning_rate=5e-3, head_learning_rate=1e-2, device="cpu")
    assert model.manifest["learner"] == "finetune" and model.manifest["label_break"]["date"][:7] == BREAK[:7]
    assert "NewPlayMusic" in model.labels and sum(label[:3] != "New" for label in model.labels) < 4
    assert set(model.predictor.slots) == set(morrow.read(past).slot_names)


def test_older_rows_lose_their_labels_and_keep_their_spans():
    rows, time = morrow.read(STILL), np.datetime64(BREAK)
    fewer, later = with_fewer_before(rows, time, 0.5), np.sum(rows.times >= time)
    assert len(fewer) == len(rows) and fewer.label_names == rows.label_names
    assert 1.5 * later - 1 <= fewer.labelled.sum() < 1.7 * later and fewer.labelled[-int(1.4 * later) :].all()
