"""A repaired model's confidence matches its accuracy, and it keeps its precision target."""

import numpy as np
import pytest

import morrow

ROWS = morrow.simulate(months=7, rows_per_month=600, drift=False)
HISTORY, MONTH, LATER = ROWS[:2400], ROWS[2400:3000], ROWS[3000:]
NEW = [row if place < 100 else {"text": row["text"], "time": row["time"]} for place, row in enumerate(MONTH)]
LEARNERS = {
    "frozen": {},
    "finetune": {"epochs": 8, "learning_rate": 0.01, "head_learning_rate": 0.01, "head_width": 64, "budget": 0},
}


@pytest.fixture(scope="module")
def models(encoder):
    shared = {"encoder": encoder, "task": "label", "strategy": "pooled", "target_precision": 0.92}
    return {name: morrow.train(HISTORY, learner=name, **shared, **options) for name, options in LEARNERS.items()}


@pytest.mark.parametrize(
    ("learner", "method"),
    [
        ("frozen", "auto"),
        ("frozen", "class-shift"),
        ("finetune", "auto"),
        ("finetune", "refit"),
        ("finetune", "centroid"),
    ],
)
def test_confidence_and_precision_hold_after_a_repair(learner, method, models):
    repaired = morrow.adapt(models[learner], NEW, HISTORY, method=method)
    result = repaired.evaluate(LATER)
    accuracy = result["scores"]["accuracy"]
    noise = np.sqrt(accuracy * (1 - accuracy) / 100)  # of the 100 new labels
    assert repaired.predict_proba(LATER).max(axis=1).mean() == pytest.approx(accuracy, abs=1.5 * noise)
    assert repaired.manifest["settings"]["target_precision"] == 0.92
    assert result["abstention"]["precision"] > 0.9
    before = models[learner].evaluate(LATER)["abstention"]["coverage"]
    assert result["abstention"]["coverage"] > (0.2 if method == "centroid" else 0.8) * before


def test_a_poor_repair_says_so_in_its_confidence(models):
    repaired = morrow.adapt(models["frozen"], NEW, HISTORY, method="centroid", abstain=0)
    accuracy = repaired.evaluate(LATER)["scores"]["accuracy"]
    assert accuracy < 0.6 and repaired.predict_proba(LATER).max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)
    with pytest.raises(morrow.InputError, match="could answer almost no new row with a precision of 92"):
        morrow.adapt(models["frozen"], NEW, HISTORY, method="centroid")


def test_a_new_target_needs_a_forward_test(models, encoder):
    history, month = ([{"text": row["text"], "label": row["label"]} for row in rows] for rows in (HISTORY[:600], MONTH))
    for model, new, past in [
        (models["finetune"], NEW, HISTORY),
        (morrow.train(history, encoder=encoder), month, history),
    ]:
        with pytest.raises(morrow.InputError, match="A new precision target"):
            morrow.adapt(model, new, past, method="refit", target_precision=0.8)


@pytest.mark.parametrize("method", ["keep", "refit"])
def test_a_repair_takes_another_target_or_threshold(method, models):
    lower = morrow.adapt(models["frozen"], NEW, HISTORY, method=method, target_precision=0.88)
    assert lower.threshold < models["frozen"].threshold and lower.manifest["abstention"]["precision"] >= 0.88
    fixed = morrow.adapt(lower, NEW, HISTORY, method=method, abstain=0.4)
    assert fixed.threshold == 0.4 and "target_precision" not in fixed.manifest["settings"]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("size", [2, 12])
def test_correcting_only_unfamiliar_texts_keeps_the_confidence_on_others(learner, size, models):
    old, label = models[learner], HISTORY[0]["label"]
    sheet = [{"text": f"zyx{'q' * at} wvuk jjopf xqzzy grmblx vlorp", "label": label} for at in range(size)]
    assert old.predict_proba(sheet).max() < 0.5
    repaired = morrow.adapt(old, sheet, HISTORY, method="refit" if learner == "frozen" else "continue", abstain=0)
    before, after = (each.predict_proba(LATER).max(axis=1).mean() for each in (old, repaired))
    assert after == pytest.approx(before, abs=0.08)
