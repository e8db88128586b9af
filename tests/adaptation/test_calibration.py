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
    assert result["abstention"]["coverage"] > (0.05 if method == "centroid" else 0.5)


def test_a_poor_repair_says_so_in_its_confidence(models):
    repaired = morrow.adapt(models["frozen"], NEW, HISTORY, method="centroid")
    accuracy = repaired.evaluate(LATER)["scores"]["accuracy"]
    assert accuracy < 0.6 and repaired.predict_proba(LATER).max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)
    assert np.mean([each["label"] is None for each in repaired.predict(LATER)]) > 0.7


@pytest.mark.parametrize("method", ["keep", "refit"])
def test_a_repair_takes_another_target_or_threshold(method, models):
    lower = morrow.adapt(models["frozen"], NEW, HISTORY, method=method, target_precision=0.88)
    assert lower.threshold < models["frozen"].threshold and lower.manifest["abstention"]["precision"] >= 0.88
    fixed = morrow.adapt(lower, NEW, HISTORY, method=method, abstain=0.4)
    assert fixed.threshold == 0.4 and "target_precision" not in fixed.manifest["settings"]
