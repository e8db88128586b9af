"""A model uses int8 only if a check allows it, and predictions with a small margin run again in fp32."""

from dataclasses import replace

import numpy as np
import pytest
import tiny

import morrow
from morrow.features import onnx_session, quantise
from morrow.model import int8

ROWS = morrow.simulate(months=5, rows_per_month=400, drift=False)
TEXTS = [row["text"] for row in ROWS[1600:]]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    place = tmp_path_factory.mktemp("int8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantise, "MIN_WIDTH", 8)
        options = {"encoder": tiny.encoder(place / "encoder", seed=5), "strategy": "pooled"}
        morrow.train(ROWS[:1600], task="label", out=place / "frozen", **options)
        patch.setattr(int8, "MAX_RERUN", 0.9)  # so small a network is seldom sure
        patch.setattr("morrow.learners.finetune.dataset.VALIDATION_SHARE", 0.2)
        rates = {"learning_rate": 0.005, "head_learning_rate": 0.01}
        morrow.train(ROWS[:1600], epochs=4, from_scratch=True, out=place / "finetune", **rates, **options)
    return place, options


@pytest.mark.parametrize("learner", ["frozen", "finetune"])
def test_int8_keeps_the_predictions_whatever_the_batch(learner, folders):
    model = morrow.load(folders[0] / learner)
    assert model.manifest["quick"]["agreement"] >= 0.995 and "quick.onnx" in model.manifest["files"]
    ours, exact = model.predict(TEXTS), model.predict(TEXTS, exact=True)

    def answers(found):
        return [
            (each["label"], [(span["start"], span["end"], span["label"]) for span in each["spans"]]) for each in found
        ]

    assert np.mean([a == b for a, b in zip(answers(ours), answers(exact), strict=True)]) >= 0.995
    together = model.predict_proba(TEXTS)
    assert 1e-4 < np.abs(together - model.predict_proba(TEXTS, exact=True)).max() < 0.2
    np.testing.assert_allclose([model.predict_proba([text])[0] for text in TEXTS[:40]], together[:40], atol=1e-5)


def test_only_close_calls_are_redone(folders):
    predictor, times = morrow.load(folders[0] / "frozen").predictor, np.full(len(TEXTS), "NaT", "datetime64[us]")
    rough, mixed, exact = (replace(predictor, margin=margin).score_texts(TEXTS, times) for margin in (0.0, 1.0, None))
    close = rough.margins < 1
    assert 0 < close.sum() < len(close)
    np.testing.assert_allclose(mixed.logits, np.where(close[:, None], exact.logits, rough.logits), atol=1e-5)


def test_a_graph_that_changes_answers_is_not_saved(folders, tmp_path, monkeypatch):
    monkeypatch.setattr(quantise, "MIN_WIDTH", 8)
    monkeypatch.setattr(int8, "DEVIATIONS", 0)
    encoder = tiny.encoder(tmp_path / "encoder", seed=6)
    monkeypatch.setattr(onnx_session.OnnxSession, "int8", property(lambda self: Scrambled(self.folder)))
    model = morrow.train(ROWS[:1600], encoder=encoder, task="label", strategy="pooled", out=tmp_path / "model")
    assert model.manifest["quick"] is None and not (tmp_path / "model" / "quick.onnx").exists()
    assert morrow.train(ROWS[:1600], task="label", exact=True, **folders[1]).manifest["quick"] is None


class Scrambled(onnx_session.OnnxSession):
    def embed(self, texts):
        return super().embed(texts)[::-1]


def test_a_gpu_build_of_the_runtime_is_asked_for_the_gpu_and_fp32(folders, monkeypatch):
    import onnxruntime

    asked, session = [], onnxruntime.InferenceSession

    def on_the_cpu(model, options, providers, **_):
        asked.append((model, providers[0]))
        return session(model, options)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [onnx_session.GPU])
    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    monkeypatch.setattr("morrow.features.onnx_session._IN_USE", {})  # or an open model would share its session
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    onnx_session.has_gpu.cache_clear()
    try:
        morrow.load(folders[0] / "frozen").predict(TEXTS)
    finally:
        onnx_session.has_gpu.cache_clear()
    assert asked == [((folders[0] / "frozen" / "encoder.onnx").read_bytes(), (onnx_session.GPU, {"use_tf32": 0}))]
