"""Every listed method is enrolled, for a frozen model and for a fine-tuned one, with labels and spans."""

from dataclasses import replace

import numpy as np
import pytest

import morrow
from morrow.adaptation import METHODS
from morrow.adaptation.combined import Combined
from morrow.adaptation.label_shift import estimate_shift
from morrow.backtesting import labelling
from morrow.backtesting.shots import Shots
from morrow.settings import Settings
from morrow.workflows.setup import open_backtesters

ROWS = morrow.simulate(months=5, rows_per_month=120, drift=False)
HISTORY, MONTH, TEST = ROWS[:360], ROWS[360:480], ROWS[480:]
NEW = [{"text": row["text"], "time": row["time"]} for row in MONTH]
BOOKINGS = [f"book a table for {number} at zorba" for number in ("two", "four", "six")]
SHEET = [
    {"text": text, "label": "BookTable", "spans": [{"start": len(text) - 5, "end": len(text), "label": "venue"}]}
    for text in BOOKINGS[:2]
]
ADDING = {"labels": SHEET, "new_label": ["BookTable", "venue"]}
LEARNERS = {
    "frozen": {"learner": "frozen", "strategy": "pooled"},
    "finetune": {
        "strategy": "month-token",
        "epochs": 25,
        "from_scratch": True,
        "seed": 2,  # whether so small a network can learn a slot from two rows depends on its start
        "learning_rate": 0.01,
        "head_learning_rate": 0.01,
        "head_width": 64,
    },
}


@pytest.fixture(scope="module")
def models(encoder):
    return {name: morrow.train(HISTORY, encoder=encoder, **options) for name, options in LEARNERS.items()}


def scores(model):
    return model.evaluate(TEST)["scores"]


def test_the_frozen_learner_finds_spans(models, tmp_path):
    models["frozen"].save(tmp_path)
    assert scores(morrow.load(tmp_path)) == scores(models["frozen"])
    assert scores(models["frozen"])["span-f1"] > 0.4 and scores(models["frozen"])["accuracy"] > 0.6
    assert [each["spans"] for each in models["frozen"].predict(["", " "])] == [[], []]


def test_a_frozen_model_predicts_the_spans_that_its_backtest_did(models, encoder):
    table = morrow.backtest(
        ROWS[:480], encoder=encoder, learner="frozen", strategies="pooled", folds=1, staleness="off"
    ).predictions
    found = models["frozen"].predict(NEW)
    assert [[span["text"] for span in row] for row in table.predicted_spans] == [
        [span["text"] for span in row["spans"]] for row in found
    ]


def test_a_fine_tuned_model_as_heads_over_its_encoder_predicts_the_same(models):
    rows, old = morrow.read(TEST), models["finetune"].predictor
    before, after = old.predict(rows), old.as_frozen().predict(rows)
    np.testing.assert_allclose(after.confidences, before.confidences, atol=1e-5)
    assert [[span["text"] for span in row] for row in after.spans] == [
        [span["text"] for span in row] for row in before.spans
    ]


@pytest.mark.parametrize(
    ("learner", "method"),
    [
        (learner, method)
        for learner in LEARNERS
        for method in [*METHODS, "auto"]
        if (learner, method) != ("frozen", "continue")
    ],
)
def test_a_method_takes_new_labels_and_forgets_no_old_one(learner, method, models, tmp_path):
    old = models[learner]
    morrow.adapt(old, [*NEW, *({"text": text} for text in BOOKINGS)], HISTORY, method=method, out=tmp_path, **ADDING)
    new, learns = morrow.load(tmp_path), method == "auto" or METHODS[method].learns_labels
    assert set(new.labels) == {*old.labels, *["BookTable"] * learns}
    assert set(new.manifest["slots"]) == {*old.manifest["slots"], *["venue"] * learns}
    assert new.manifest["adaptation"]["from"] == old.id and (new.id == old.id) == (method == "keep")
    found = scores(new)
    assert found["accuracy"] > 0.2 and found["span-f1"] > 0.1
    if method in ("refit", "class-shift", "continue", "auto"):
        assert found["semer"] < scores(old)["semer"] + 0.05
        predicted = new.predict(BOOKINGS[2])
        assert predicted["label"] == "BookTable" and "venue" in [span["label"] for span in predicted["spans"]]


@pytest.mark.parametrize("method", ["refit", "subspace-unbounded-unsupervised"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_a_label_that_only_the_old_model_knows_is_carried_over(learner, method, models):
    first = morrow.adapt(models[learner], NEW, HISTORY, method="refit", **ADDING)
    second = morrow.adapt(first, NEW, HISTORY, method=method)
    predicted = second.predict(BOOKINGS[0])
    assert predicted["label"] == "BookTable" and "venue" in [span["label"] for span in predicted["spans"]]
    assert np.mean([each["label"] == "BookTable" for each in second.predict(TEST)]) < 0.05


def test_no_labels_at_all(models):
    done = morrow.adapt(models["frozen"], NEW, HISTORY).manifest["adaptation"]
    compared = {line["method"] for line in done["comparison"]}
    assert done["method"] == "keep" and compared == {"keep", "label-shift", "refit", "class-shift", "combined"}
    assert done["passed"] and done["test"] is None
    with pytest.raises(morrow.InputError, match="needs labels"):
        morrow.adapt(models["frozen"], NEW, HISTORY, method="centroid")


def test_em_moves_toward_the_true_priors_and_rests_at_them():
    random = np.random.default_rng(0)
    for priors in ([0.5, 0.5], [0.9, 0.1]):
        points = random.normal(np.where(random.random(5000) < priors[0], 2, -2))
        first = 1 / (1 + np.exp(-4 * points))
        found = 0.5 * np.exp(estimate_shift(np.c_[first, 1 - first], np.ones(2)))
        assert found == pytest.approx((np.array(priors) + 0.5) / 2, abs=0.02)


def test_hidden_labels_and_the_scored_half_change_no_prediction(encoder):
    options = {"encoder": encoder, "task": "label", "strategies": "pooled", "folds": 1, "staleness": "off"}

    def predictions(relabelled):
        """The draw is made from the true labels, and only then are some rows' labels changed."""
        truth, draw = morrow.read(ROWS).labels, labelling.few_labelled
        rows = [{**row, "label": "Other"} if place in relabelled else row for place, row in enumerate(ROWS)]

        def same_draw(own, quota, seed):
            return own.with_labels_on(draw(replace(own, labels=truth[own.rows]), quota, seed).annotated)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("morrow.backtesting.shots.few_labelled", same_draw)
            table = morrow.backtest(rows, shots=2, draws=1, **options).predictions
        return table[table.method.notna()].set_index(["method", "row"]).confidence

    first = {row["text"]: place for place, row in enumerate(ROWS)}  # a repeated text's label orders its rows
    alone = {place for text, place in first.items() if place >= 480 and sum(row["text"] == text for row in TEST) == 1}
    before, shown = predictions(set()), set()
    with pytest.MonkeyPatch.context() as patch:
        draw = labelling.few_labelled
        patch.setattr(
            "morrow.backtesting.shots.few_labelled",
            lambda *given: shown.update((new := draw(*given)).rows[new.annotated]) or new,
        )
        morrow.backtest(ROWS, shots=2, draws=1, methods="keep", **options)
    assert set(before.index.levels[0]) == {*METHODS, "auto"} - {"continue"} and not shown & set(before.index.levels[1])
    np.testing.assert_allclose(predictions(alone - shown), before, atol=1e-6)
    assert np.abs(predictions(alone & shown) - before)["refit"].max() > 0.01


def test_more_labels_repair_more(encoder):
    rows = morrow.simulate(months=8, rows_per_month=300, trends=3)
    result = morrow.backtest(
        rows, encoder=encoder, task="label", strategies="pooled", folds=2, shots="0,10", draws=1, methods="refit,auto"
    )
    error = {(line["method"], line["shots"]): line["scores"]["error"] for line in result.summary["adaptation"]["lines"]}
    assert (
        error["keep", 0] == error["keep", 10] and max(error["refit", 10], error["auto", 10]) < error["keep", 0] - 0.03
    )
    own = result.predictions.query("method == 'auto' and shots == 10")
    assert (own.label != own.predicted).mean() == pytest.approx(error["auto", 10])
    assert "labels for each class" in result.html()


def test_combined_by_name_is_the_repair_that_auto_selects(encoder, traffic):
    history, new = traffic[:500], traffic[500:560]
    old, options = morrow.train(history, encoder=encoder), {"new_label": [row["label"] for row in new]}
    auto, named, refit = (
        morrow.adapt(old, new, history, method=name, **options) for name in ("auto", "combined", "refit")
    )
    assert auto.manifest["adaptation"]["method"] == named.manifest["adaptation"]["method"] == "combined"
    np.testing.assert_allclose(named.predict_proba(traffic[560:]), auto.predict_proba(traffic[560:]), atol=1e-4)
    assert np.abs(named.predict_proba(traffic[560:]) - refit.predict_proba(traffic[560:])).max() > 0.01


def test_combined_is_scored_as_it_is_saved(encoder, traffic):
    backtesters = open_backtesters(traffic, Settings(encoder=encoder, folds=1))
    backtesters.prepare(["pooled"], folds := backtesters.folds)
    case, rows = Shots(backtesters, folds, "pooled").case_of(folds[0])
    method = Combined(np.array([0.8, 0.5, 0.1, 0.3, 0.2, 0.25]))
    scored, saved = method.scores(case, rows).weighted(method.weights), method.repair(case).scores(rows)
    np.testing.assert_allclose(saved.probabilities, scored.probabilities, atol=1e-4)


def test_combined_shifts_the_priors_only_toward_labels_that_the_old_model_did_not_expect(encoder, traffic):
    backtesters = open_backtesters(traffic, Settings(encoder=encoder, folds=1))
    backtesters.prepare(["pooled"], folds := backtesters.folds)
    case, rows = Shots(backtesters, folds, "pooled").case_of(folds[0])
    sure = case.history.take(np.argsort(-case.scores(case.old, case.history).probabilities[:, 0])[:15])

    def offset(label):
        sheet = replace(sure, labels=np.full(len(sure), case.old.labels[label], object))
        return Combined().scores(replace(case, new=sheet), rows).forecasts[1]

    assert np.abs(offset(0)).max() < 0.5
    assert offset(1)[1] > 3 and offset(1)[0] < -3


def test_auto_does_not_stack_if_a_window_has_no_labels(encoder):
    history = [row if row["time"] > "2023-03" else {**row, "label": None} for row in HISTORY]
    old = morrow.train(history, encoder=encoder, epochs=1, **LEARNERS["frozen"])
    done = morrow.adapt(old, MONTH[:30], history, new_label=[row["label"] for row in MONTH]).manifest["adaptation"]
    assert "refit" in (compared := [line["method"] for line in done["comparison"]]) and "combined" not in compared
