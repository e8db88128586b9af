"""The preset `fast` has no transformer in its model, and works with every command and task."""

import numpy as np
import pandas as pd
import pytest

import morrow
from morrow.adaptation import METHODS
from morrow.learners.frozen import vectoriser

ROWS = morrow.simulate(months=6, rows_per_month=60, drift=False)
PAST, NEW = ROWS[:300], ROWS[300:]


@pytest.fixture(scope="module")
def options(encoder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("morrow.learners.frozen.spans.MIN_STEPS", 40)
        patch.setattr("morrow.learners.frozen.spans.MAX_EPOCHS", 4)
        yield {"preset": "fast", "encoder": encoder}


@pytest.fixture(scope="module")
def folder(options, tmp_path_factory):
    morrow.train(PAST, out=(folder := tmp_path_factory.mktemp("fast") / "model"), **options)
    return folder


def test_it_predicts_without_a_runtime_for_transformers(folder, python):
    script = "import sys, morrow; print(morrow.load(sys.argv[1]).predict('play some jazz')['label'], *sys.modules)"
    label, *modules = python("-c", script, folder).stdout.split()
    assert label == "PlayMusic" and not {"onnxruntime", "torch", "numba"} & set(modules)
    assert not list(folder.glob("*.onnx*"))


@pytest.mark.parametrize("task", ["label", "spans", "both"])
def test_a_backtest_scores_the_model_that_train_saves(task, options, tmp_path):
    options = {"task": task, **options}
    table = morrow.backtest(ROWS, strategies="decay", folds=1, staleness="off", **options).predictions
    table = table[table.strategy == "decay"]
    morrow.train(PAST, strategy="decay", out=tmp_path / "model", **options)
    found = morrow.load(tmp_path / "model").predict([ROWS[row] for row in table.row])
    if task != "spans":
        np.testing.assert_allclose([each["confidence"] for each in found], table.confidence, atol=2e-4)
    if task != "label":
        texts = [[span["text"] for span in each["spans"]] for each in found]
        assert any(texts) and texts == [[span["text"] for span in row] for row in table.predicted_spans]


@pytest.mark.parametrize("method", [name for name, each in METHODS.items() if not each.trains_encoder])
def test_it_can_be_repaired(method, folder, tmp_path):
    repaired = morrow.adapt(folder, NEW, PAST, method=method, out=tmp_path / "repaired")
    texts = [row["text"] for row in NEW]
    assert morrow.load(tmp_path / "repaired").predict(texts) == repaired.predict(texts)
    assert (
        np.mean([each["label"] == row["label"] for each, row in zip(repaired.predict(texts), NEW, strict=True)]) > 0.4
    )


def test_a_refit_keeps_a_slot_that_its_rows_lack(folder, tmp_path):
    def has_room(row):
        return any(span["label"] == "room" for span in row["spans"])

    past, new = ([row for row in rows if not has_room(row)] for rows in (PAST, NEW))
    morrow.adapt(folder, new, past, method="refit", out=tmp_path / "repaired")
    repaired = morrow.load(tmp_path / "repaired")
    assert len(repaired.predictor.network.taggers) == 2
    assert np.mean([*map(has_room, repaired.predict([row["text"] for row in NEW if has_room(row)]))]) > 0.5


def test_drift_suggest_and_online_learning(folder, options):
    unlabelled = [{"text": row["text"], "time": row["time"]} for row in NEW]
    assert not morrow.drift(folder, unlabelled, PAST).summary["drifted"]
    assert len(morrow.suggest(folder, unlabelled, 10)) == 10
    result = morrow.backtest(ROWS, strategies="pooled", folds=1, label_delay="1h", staleness="off", **options)
    assert set(result.predictions.strategy) == {"pooled", "online"}


def test_the_command_takes_it_and_a_named_learner_overrides_it(options, run, tmp_path):
    pd.DataFrame(PAST).to_json(data := tmp_path / "rows.jsonl", orient="records", lines=True)
    words = ["train", data, "--out", tmp_path / "model", "--encoder", options["encoder"], "--strategy", "pooled"]
    for flags, has_graph in ([], False), (["--learner", "finetune", "--epochs", 1, "--from-scratch"], True):
        assert run(*words, "--preset", "fast", *flags)[0] == 0
        assert (tmp_path / "model" / "encoder.onnx").exists() == has_graph
    assert run(*words, "--preset", "fastest")[0] == 2


def test_rare_ngrams_are_dropped_to_keep_the_model_small(options, tmp_path, monkeypatch):
    monkeypatch.setattr(vectoriser, "MIN_STATIC_GRAMS", 0)
    monkeypatch.setattr(vectoriser, "STATIC_BYTES", 25_000)
    network = morrow.train(PAST, task="label", **options).predictor.network
    used = sum(each.nbytes for each in (network.head.grams, network.head.idf, network.head.gram_weights))
    assert 24_000 < used + network.encoder.session.size <= 25_000
