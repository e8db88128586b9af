"""A static first stage answers the texts that it is sure of, and the full model answers the rest."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import morrow
from morrow.backtesting import cascade
from morrow.features.onnx_session import OnnxSession

ROWS = morrow.simulate(months=5, rows_per_month=300, drift=False)
PAST, LATER = ROWS[:1200], ROWS[1200:]
TEXTS = [row["text"] for row in LATER]
OPTIONS = {
    "frozen": {"task": "label", "target_precision": 0.9},
    "finetune": {"strategy": "pooled", "epochs": 2, "learning_rate": 0.005},
}


@pytest.fixture(scope="module", autouse=True)
def tiny_encoders_count():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cascade, "MIN_ENCODER_BYTES", 0)
        patch.setattr(cascade, "TOLERANCE", 0.03)  # so few rows could not show a smaller loss
        patch.setattr(cascade, "MAX_SENT_ON", 1)  # a tiny fine-tuned model seldom agrees with the static one
        patch.setattr(cascade, "MAX_TAGGED_SENT_ON", 1)
        yield


@pytest.fixture(scope="module")
def models(encoder, tmp_path_factory):
    place = tmp_path_factory.mktemp("cascade")
    for name, options in OPTIONS.items():
        morrow.train(PAST, encoder=encoder, out=place / name, **options)
    return {name: morrow.load(place / name) for name in OPTIONS}


@pytest.mark.parametrize("learner", OPTIONS)
def test_only_unsure_texts_reach_the_encoder(learner, models, monkeypatch):
    predictor, rows = models[learner].predictor, morrow.read([{"text": text} for text in dict.fromkeys(TEXTS)])
    quick, full = predictor.first.predictor.scores(rows), predictor.exact().scores(rows)
    margin = float(np.median(quick.tempered_margins))
    predictor = replace(predictor, first=predictor.first._replace(margin=margin))
    unsure, encoded, batches = quick.tempered_margins < margin, [], OnnxSession.batches
    monkeypatch.setattr(OnnxSession, "batches", lambda self, ids: encoded.extend(ids) or batches(self, ids))
    both = predictor.scores(rows)
    assert 0 < len(encoded) == unsure.sum() < 0.8 * len(rows)
    np.testing.assert_allclose(both.logits, np.where(unsure[:, None], full.logits, quick.logits), atol=1e-4)
    expected = [theirs if sent else ours for ours, theirs, sent in zip(quick.spans, full.spans, unsure, strict=True)]
    assert [[span["text"] for span in row] for row in both.spans] == [
        [span["text"] for span in row] for row in expected
    ]


@pytest.mark.parametrize("learner", OPTIONS)
def test_it_costs_little_on_later_rows_whatever_the_batch(learner, models):
    model = models[learner]
    assert model.predictor.first
    ours, exact = (model.evaluate(LATER, all_periods=True, exact=each)["scores"] for each in (False, True))
    assert ours["accuracy"] >= exact["accuracy"] - 0.03
    together = model.predict_proba(TEXTS)
    np.testing.assert_allclose([model.predict_proba([text])[0] for text in TEXTS[:40]], together[:40], atol=1e-5)


def test_an_entity_list_reaches_both_stages(models):
    model = models["finetune"].with_entities([{"slot": "room", "value": "kitchen", "canonical": "K1"}])
    sure = replace(model.predictor, first=model.predictor.first._replace(margin=-np.inf))
    spans = sure.scores(morrow.read([{"text": text} for text in TEXTS if "kitchen" in text])).spans
    assert "K1" in {span["value"] for row in spans for span in row}


def test_a_repair_drops_the_first_stage_which_has_not_learned_it(models, tmp_path):
    for method in ("keep", "update", "label-shift", "refit"):
        morrow.adapt(models["frozen"], LATER[:80], PAST, method=method, abstain=0, out=tmp_path / method)
        repaired = morrow.load(tmp_path / method)
        assert bool(repaired.predictor.first) == bool(repaired.manifest["quick"]) == (method == "keep")
        assert (tmp_path / method / "static.safetensors").exists() == (method == "keep")


def test_data_without_times_is_checked_through_a_proxy(encoder):
    rows = [{"text": f"{row['text']} {place}", "label": row["label"]} for place, row in enumerate(ROWS)]
    assert morrow.train(rows, encoder=encoder).manifest["quick"]["rows"] > 200
    assert morrow.train(rows, encoder=encoder, exact=True).manifest["quick"] is None
    assert morrow.train(rows[:300], encoder=encoder).manifest["quick"] is None


def test_a_model_from_scratch_is_checked_on_its_validation_rows(encoder, tmp_path):
    rows, dev = ([{"text": row["text"], "label": row["label"]} for row in part] for part in (PAST, LATER))
    pd.DataFrame(dev).to_csv(path := tmp_path / "dev.csv", index=False)
    assert morrow.train(rows, dev=path, encoder=encoder, learner="finetune", epochs=1).manifest["quick"]["rows"] == 300


@pytest.mark.parametrize(("dated", "learner"), [(True, "frozen"), (False, "finetune")])
def test_spans_alone_are_routed_by_their_own_confidence(dated, learner, encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("morrow.learners.finetune.dataset.VALIDATION_SHARE", 0.3)
    rows = [
        {"text": f"{row['text']} {place}", "spans": row["spans"], **({"time": row["time"]} if dated else {})}
        for place, row in enumerate(ROWS[:900])
    ]
    model = morrow.train(rows, encoder=encoder, learner=learner, strategy="pooled", epochs=1, out=tmp_path / "model")
    later = morrow.read([{"text": f"{text} {place}"} for place, text in enumerate(TEXTS, 600)])
    sent_on = len(model.predictor.first.sends_on(model.predictor.first.predictor.scores(later))) / len(later)
    assert 0 < model.manifest["quick"]["redone"] == pytest.approx(sent_on, abs=0.25)


def test_a_new_precision_target_is_for_the_model_that_it_was_tested_on(models):
    repaired = morrow.adapt(models["frozen"], LATER[:80], PAST, method="keep", target_precision=0.85)
    assert repaired.predictor.first is None and repaired.manifest["quick"] is None


def test_a_first_stage_that_answers_too_few_texts_is_left_out(encoder, monkeypatch):
    monkeypatch.setattr(cascade, "_margin", lambda margins, *_: float(np.quantile(margins, 0.6)))
    for limit, is_kept in (0.65, True), (0.55, False):
        monkeypatch.setattr(cascade, "MAX_SENT_ON", limit)
        assert bool(morrow.train(PAST, encoder=encoder, task="label", strategy="pooled").manifest["quick"]) == is_kept


@given(st.integers(0, 99), st.integers(200, 3000), st.floats(0, 0.5), st.floats(-1, 1))
def test_the_margin_is_the_smallest_within_the_tolerance(seed, rows, share, cost):
    random = np.random.default_rng(seed)
    margins, changed = random.exponential(2, rows), random.random(rows) < share
    margin = cascade._margin(margins, changed, cost * changed.sum())
    each = max((cost * changed.sum() + 9) / (changed.sum() + 30), 0.1)

    def loss(limit):
        return each * (1 + (changed & (margins >= limit)).sum()) / rows

    assert margin == np.inf or loss(margin) <= cascade.TOLERANCE + 1e-12
    assert not (lower := margins[margins < margin]).size or loss(lower.max()) > cascade.TOLERANCE - 1e-12
