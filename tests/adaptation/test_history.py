"""Histories and sheets as people really give them."""

import numpy as np
import pytest

import morrow
from morrow.data.select import history
from morrow.settings import Settings

ROWS = [
    {key: row[key] for key in ("text", "label", "time")}
    for row in morrow.simulate(months=6, rows_per_month=100, new_intents=False)
]
HISTORY, JUNE = ROWS[:500], ROWS[500:]


def unlabelled(rows, keys=("text", "time")):
    return [{key: row[key] for key in keys} for row in rows]


@pytest.fixture(scope="module")
def model(encoder):
    return morrow.train(HISTORY, encoder=encoder, strategy="pooled")


@pytest.mark.parametrize("keys", [("text", "time"), ("text",)])
def test_a_log_that_holds_the_new_rows_does_not_leak_them(keys, model):
    whole, before = (morrow.adapt(model, unlabelled(JUNE, keys), each, method="refit") for each in (ROWS, HISTORY))
    assert whole.id == before.id
    moved = [{**row, "text": f"zebra {row['text']}"} for row in JUNE]
    assert morrow.drift(model, unlabelled(moved, keys), [*HISTORY, *moved[:85]]).drifted


def test_periods_after_the_new_rows_are_left_out(model):
    assert morrow.adapt(model, unlabelled(ROWS[400:500]), ROWS, method="refit").manifest["rows"] == 400


def test_a_history_that_is_short_or_is_cut_short_is_not_retrained_on(model):
    with pytest.raises(morrow.InputError, match=r"100 labelled rows to use, and the model learned from 500\. Give all"):
        morrow.adapt(model, unlabelled(JUNE), HISTORY[400:], labels=JUNE[:20], method="refit")
    with pytest.raises(morrow.InputError, match=r"100 labelled rows to use.* other 400 are among the new rows"):
        morrow.adapt(model, unlabelled(ROWS[100:]), HISTORY, labels=JUNE[:20], method="refit")


def test_old_rows_on_a_sheet_do_not_date_the_new_ones(model):
    sheet = [{**row, "text": f"zebra {row['text']}"} for row in HISTORY[100:110]]
    facts = morrow.adapt(model, unlabelled(JUNE, ["text"]), HISTORY, labels=sheet, method="refit").manifest
    assert (facts["rows"], facts["target"]) == (510, "2023-06")


def test_a_missing_sheet_is_noticed(model, capsys):
    sheet = [{"text": f"frobnicate {number}", "label": "GetWeather"} for number in range(8)]
    first = morrow.adapt(model, [row["text"] for row in JUNE], HISTORY, labels=sheet, method="refit")
    for kept in (8, 6):
        capsys.readouterr()
        morrow.adapt(first, unlabelled(JUNE), HISTORY, labels=[sheet[:kept], JUNE[:20]], method="refit")
        assert ("lack 2 labelled texts from an earlier repair" in capsys.readouterr().err) == (kept == 6)


@pytest.mark.parametrize(("rows", "method"), [(10, "refit"), (90, "keep")])
def test_a_period_of_which_the_model_saw_little_is_news_to_it(rows, method, encoder):
    model = morrow.train(ROWS[: 100 + rows], encoder=encoder, strategy="pooled")
    repaired = morrow.adapt(model, unlabelled(ROWS[200:300]), ROWS[:200], min_rows=150)  # so nothing is backtested
    assert repaired.manifest["adaptation"]["method"] == method


def test_a_table_from_predict_is_read_by_the_models_columns(encoder):
    titled = [{"title": "urgent", **row} for row in ROWS]
    model = morrow.train(titled[:500], encoder=encoder, strategy="pooled", text_col=["title", "text"])
    new, checked = unlabelled(titled[500:], ["title", "text", "time"]), titled[500:520]
    predicted = [{**row, "predicted_label": "SetAlarm", "confidence": 0.5} for row in checked]
    plain, routed = (
        morrow.adapt(model, new, titled[:500], labels=each, method="refit") for each in (checked, predicted)
    )
    assert routed.id == plain.id


def test_the_latest_rows_are_not_those_last_in_the_alphabet():
    rows = history(morrow.read(morrow.simulate(months=2, rows_per_month=600)), Settings())
    latest = rows.latest(700)
    assert list(latest.period_sizes.values()) == [100, 600]
    assert np.mean(latest.texts[:100] < rows.texts[300]) == pytest.approx(0.5, abs=0.15)


def test_a_sheet_corrects_every_copy_and_is_not_mapped_again(encoder):
    swapped = {"GetWeather": "SetAlarm", "SetAlarm": "GetWeather"}
    model = morrow.train(HISTORY, encoder=encoder, strategy="pooled", label_map=swapped)
    new = [{"text": "frobnicate  it", "label": "PlayMusic", "time": "2023-06"}] * 3
    sheet = [{"text": "frobnicate it", "predicted_label": "PlayMusic", "label": "SetAlarm"}]
    assert (
        morrow.adapt(model, new, HISTORY, labels=sheet, method="refit").predict("frobnicate it")["label"] == "SetAlarm"
    )


def test_a_named_period_that_was_adapted_to_counts_as_trained_on(encoder):
    rows = [
        {"text": row["text"], "label": row["label"], "period": f"event {place // 100}"}
        for place, row in enumerate(ROWS)
    ]
    repaired = morrow.adapt(morrow.train(rows[:500], encoder=encoder), rows[500:], rows, method="refit")
    assert repaired.manifest["rows"] == 600
    assert repaired.evaluate(rows[500:], all_periods=True)["trained_on_periods"] == ["event 5"]


def test_words_that_differ_in_a_vowel_sign_are_not_duplicates(model):
    assert len(morrow.suggest(model, ["दिल", "दाल", "दल", "👍 ok", "👎 ok", "👎  OK!"])) == 5
