"""With default flags, a repair keeps what the old model learned, whichever rows it is given."""

from pathlib import Path

import numpy as np
import pytest

import morrow

ROWS = morrow.simulate(months=6, rows_per_month=120, drift=False)
HISTORY, MONTH, NEXT, TEST = ROWS[:360], ROWS[360:480], ROWS[480:600], ROWS[600:]
LEARNERS = {
    "frozen": {"learner": "frozen", "strategy": "pooled"},
    "finetune": {"epochs": 12, "learning_rate": 0.01, "head_learning_rate": 0.01, "head_width": 64, "budget": 0},
}
WORDS = ["quokka", "zebra", "wombat", "xylophone", "marzipan", "fjord", "juniper", "obelisk"]


@pytest.fixture(scope="module")
def models(encoder):
    return {name: morrow.train(HISTORY, encoder=encoder, **options) for name, options in LEARNERS.items()}


@pytest.fixture(scope="module")
def corrected(models):
    """A frozen model that was repaired with a sheet of texts whose labels only that sheet can teach."""
    labels = models["frozen"].labels[: len(WORDS)]
    sheet = [
        {"text": f"{word} {word} please", "label": label, "spans": []}
        for word, label in zip(WORDS, labels, strict=True)
    ]
    return morrow.adapt(models["frozen"], unlabelled(MONTH), HISTORY, labels=sheet), sheet


def unlabelled(rows):
    return [{"text": row["text"], "time": row["time"]} for row in rows]


def right(model, rows):
    return sum(found["label"] == row["label"] for found, row in zip(model.predict(rows), rows, strict=True))


def method(model):
    return model.manifest["adaptation"]["method"]


def test_later_repairs_without_the_first_sheet_keep_its_rows_right(corrected, tmp_path):
    first, sheet = corrected
    second = morrow.adapt(first, unlabelled(NEXT), HISTORY, labels=NEXT[:30], out=tmp_path)
    third = morrow.adapt(tmp_path, unlabelled(TEST), HISTORY, labels=[NEXT[:30], TEST[:30]])
    retrained = morrow.adapt(first, unlabelled(NEXT), HISTORY, labels=NEXT[:30], method="refit")
    assert right(first, sheet) == right(second, sheet) == right(third, sheet) == len(sheet) > right(retrained, sheet)
    assert "lack 8 labelled texts from an earlier repair" in third.manifest["adaptation"]["reason"]
    assert right(third, NEXT[:30] + TEST[:30]) == 60
    assert morrow.load(tmp_path).predict(NEXT) == second.predict(NEXT)


def test_a_corrected_model_is_updated_even_if_its_sheet_is_given_again(corrected):
    first, sheet = corrected
    second = morrow.adapt(first, unlabelled(NEXT), HISTORY + MONTH, labels=sheet)
    assert method(second) == "update" and right(second, sheet) == len(sheet)


@pytest.mark.parametrize("history", [HISTORY[3:], [{**row, "spans": None} for row in HISTORY[:60]] + HISTORY[60:]])
def test_a_history_that_lacks_a_few_rows_or_some_spans_is_not_retrained_on(history, models):
    assert method(morrow.adapt(models["frozen"], unlabelled(MONTH), history, labels=MONTH[:5])) == "update"


def test_a_model_without_fingerprints_is_not_retrained_on_other_periods():
    old = morrow.load(Path(__file__).parents[1] / "model" / "formats" / "1-frozen")
    rows = [{"text": row["text"], "label": row["label"], "time": "2030-01"} for row in ROWS]
    new = morrow.adapt(old, [{**row, "time": "2030-02"} for row in unlabelled(rows[:5])], rows * 2)
    assert method(new) == "update" and new.learned is None


def test_a_new_label_and_slot_are_learned_from_two_rows_and_outlast_another_repair():
    """The correction is linear, so it needs a pretrained encoder's word vectors."""
    old = morrow.train(HISTORY, encoder="google/bert_uncased_L-2_H-128_A-2", **LEARNERS["frozen"])
    texts = [f"book a table for {number} at zorba" for number in ("two", "four", "six")]
    spans = ([{"start": len(text) - 5, "end": len(text), "label": "venue"}] for text in texts)
    sheet = [{"text": text, "label": "BookTable", "spans": next(spans)} for text in texts[:2]]
    first = morrow.adapt(old, unlabelled(MONTH), HISTORY[240:], labels=sheet, new_label=["BookTable", "venue"])
    second = morrow.adapt(first, unlabelled(NEXT), HISTORY, labels=NEXT[:10])
    assert method(first) == method(second) == "update"
    for found in (*first.predict(texts), *second.predict(texts)):
        assert found["label"] == "BookTable" and "venue" in [span["label"] for span in found["spans"]]
    assert "BookTable" not in [found["label"] for found in second.predict(TEST)]


def test_the_history_does_not_stand_in_for_a_sheet_that_corrected_it(models):
    rows = [row for row in HISTORY if [each["text"] for each in HISTORY].count(row["text"]) == 1][:4]
    sheet = [{**row, "label": next(name for name in models["frozen"].labels if name != row["label"])} for row in rows]
    first = morrow.adapt(models["frozen"], unlabelled(MONTH), HISTORY, labels=sheet, method="update")
    second = morrow.adapt(first, unlabelled(NEXT), HISTORY + MONTH)
    assert method(second) == "update" and right(first, sheet) == 4 and right(second, sheet) >= 3


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_history_with_few_rows_and_labels_loses_nothing(learner, models):
    old = models[learner]
    part = [row for row in HISTORY[240:] if row["label"] in old.labels[:4]]
    new = morrow.adapt(old, unlabelled(MONTH), part, labels=MONTH[:9])
    assert method(new) == "update" and new.names == old.names and right(new, MONTH[:9]) > right(old, MONTH[:9])
    others = [row for row in NEXT + TEST if row["label"] not in old.labels[:4]]
    assert right(new, others) > 0.9 * right(old, others)
    before, after = (each.evaluate(NEXT + TEST)["scores"]["span-f1"] for each in (old, new))
    assert after > 0.9 * before
    facts = new.manifest
    assert (facts["rows"], facts["trained_through"]) == (369, "2023-04")
    assert facts["periods"] == old.manifest["periods"] | {"2023-04": 9}
    assert np.isin(old.learned.texts, new.learned.texts).all()
    assert new.learned.one_off_share == old.learned.one_off_share


def test_a_history_of_later_rows_alone_is_learned(models):
    new = morrow.adapt(models["frozen"], unlabelled(NEXT), MONTH)
    assert method(new) == "update" and new.manifest["rows"] == 480
    assert right(new, MONTH) > right(models["frozen"], MONTH) and right(new, NEXT + TEST) >= right(
        models["frozen"], NEXT + TEST
    )


def test_a_partial_history_without_new_labels_keeps_the_model(models):
    assert morrow.adapt(models["frozen"], unlabelled(MONTH), HISTORY[300:]).id == models["frozen"].id
