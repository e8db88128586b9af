"""A frozen encoder runs in int8, for training and for prediction alike, unless that changes its outputs too much."""

import numpy as np
import pytest
import tiny

import morrow
from morrow.features import onnx_session, quantise

ROWS = morrow.simulate(months=5, rows_per_month=100, drift=False)
TEXTS = [row["text"] for row in ROWS[400:]]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    place = tmp_path_factory.mktemp("int8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantise, "MIN_WIDTH", 8)
        options = {"encoder": tiny.encoder(place / "encoder", seed=5), "task": "label"}
        morrow.train(ROWS[:400], strategy="pooled", out=place / "frozen", **options)
    return place, options


def test_int8_is_near_fp32_whatever_the_batch(folders):
    model = morrow.load(folders[0] / "frozen")
    together = model.predict_proba(TEXTS)
    assert 1e-5 < np.abs(together - model.predict_proba(TEXTS, exact=True)).max() < 0.1
    np.testing.assert_allclose([model.predict_proba([text])[0] for text in TEXTS[:40]], together[:40], atol=1e-5)


def test_a_backtest_scores_the_int8_model(folders):
    table = morrow.backtest(ROWS, strategies="pooled", folds=1, staleness="off", **folders[1]).predictions
    found = morrow.load(folders[0] / "frozen").predict([ROWS[row] for row in table.row])
    np.testing.assert_allclose([each["confidence"] for each in found], table.confidence, atol=1e-5)


def test_an_exact_model_has_no_int8_graph_and_a_repair_keeps_it(folders):
    assert "quick.onnx" not in morrow.train(ROWS[:400], exact=True, **folders[1]).manifest["files"]
    for exact in (False, True):
        repaired = morrow.adapt(folders[0] / "frozen", ROWS[400:], ROWS[:400], method="refit", exact=exact)
        assert ("quick.onnx" in repaired.manifest["files"]) != exact


def test_a_graph_that_changes_the_vectors_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(quantise, "MIN_WIDTH", 8)
    monkeypatch.setattr(quantise, "MAX_WEIGHT", 0.4)  # which rounds every weight to zero
    encoder = tiny.encoder(tmp_path / "encoder", seed=6, initializer_range=0.3)
    assert "quick.onnx" not in morrow.train(ROWS[:100], encoder=encoder, task="label").manifest["files"]


def test_a_gpu_build_of_the_runtime_is_asked_for_the_gpu_and_fp32(folders, monkeypatch):
    import onnxruntime

    asked, session = [], onnxruntime.InferenceSession

    def on_the_cpu(model, options, providers, **_):
        asked.append((model, providers[0]))
        return session(model, options)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [onnx_session.GPU])
    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    monkeypatch.setattr("morrow.features.encoder_files._IN_USE", {})  # or an open model would share its session
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    onnx_session.has_gpu.cache_clear()
    try:
        morrow.load(folders[0] / "frozen").predict(TEXTS)
    finally:
        onnx_session.has_gpu.cache_clear()
    assert asked == [((folders[0] / "frozen" / "encoder.onnx").read_bytes(), (onnx_session.GPU, {"use_tf32": 0}))]
