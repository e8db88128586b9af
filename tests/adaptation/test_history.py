"""Histories and sheets as people really give them."""

import pytest

import morrow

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
def test_a_log_that_holds_the_new_rows_teaches_nothing_of_them(keys, model):
    whole, before = (morrow.adapt(model, unlabelled(JUNE, keys), each, method="refit") for each in (ROWS, HISTORY))
    assert whole.id == before.id
    moved = [{**row, "text": f"zebra {row['text']}"} for row in JUNE]
    assert morrow.drift(model, unlabelled(moved, keys), [*HISTORY, *moved[:85]]).drifted


def test_periods_after_the_new_rows_are_left_out(model):
    assert morrow.adapt(model, unlabelled(ROWS[400:500]), ROWS, method="refit").manifest["rows"] == 400


def test_a_short_history_is_refused_and_a_missing_sheet_is_noticed(model, capsys):
    with pytest.raises(morrow.InputError, match="100 labelled rows, and the model learned from 500"):
        morrow.adapt(model, unlabelled(JUNE), HISTORY[400:], labels=JUNE[:20])
    sheet = [{"text": f"frobnicate {number}", "label": "GetWeather"} for number in range(8)]
    first = morrow.adapt(model, [row["text"] for row in JUNE], HISTORY, labels=sheet, method="refit")
    for sheets, lacking in [([sheet, JUNE[:20]], False), ([JUNE[:20]], True)]:
        capsys.readouterr()
        morrow.adapt(first, unlabelled(JUNE), HISTORY, labels=sheets, method="refit")
        assert ("8 labelled texts that this one lacks" in capsys.readouterr().err) == lacking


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
    assert repaired.manifest["rows"] == 600 and repaired.evaluate(rows[500:])["trained_on_periods"] == ["event 5"]


def test_words_that_differ_in_a_vowel_sign_are_not_duplicates(model):
    assert len(morrow.suggest(model, ["दिल", "दाल", "दल", "👍 ok", "👎 ok", "👎  OK!"])) == 5


def test_the_gate_counts_an_abstention_as_an_error(model, encoder):
    silent = morrow.train(HISTORY, encoder=encoder, strategy="pooled", abstain=0.9)
    result = silent.evaluate(JUNE, against=model)
    assert not result["passed"] and "abstained on" in result["verdict"]
    assert silent.evaluate(JUNE, against=model, abstain=0)["passed"]
