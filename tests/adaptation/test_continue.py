"""`adapt` on a fine-tuned model: one more step of its training, judged on the newly labelled rows."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny

import morrow
from morrow.learners.finetune import learner, update
from morrow.learners.finetune.learner import FinetuneLearner
from morrow.settings import Settings
from morrow.strategies.base import Situation

ROWS = morrow.simulate(months=5, rows_per_month=120, drift=False)
HISTORY, MONTH, TEST = ROWS[:360], ROWS[360:480], ROWS[480:]
FAST = {"learning_rate": 0.005, "head_learning_rate": 0.01, "head_width": 64, "device": "cpu", "budget": 0}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """A saved model whose pretrained encoder is gone."""
    folder = tmp_path_factory.mktemp("continued")
    morrow.train(HISTORY, encoder=tiny.encoder(folder / "encoder"), epochs=15, out=folder / "model", **FAST)
    shutil.rmtree(folder / "encoder")
    return morrow.load(folder / "model")


@pytest.mark.parametrize(
    ("architecture", "task", "strategy"),
    [
        ("bert", "both", "month-token"),
        ("distilbert", "label", "pooled"),
        ("roberta", "spans", "pooled"),
        ("modernbert", "both", "weight-season"),
    ],
)
def test_a_step_starts_from_exactly_the_saved_model(architecture, task, strategy, tmp_path, monkeypatch):
    options = {"encoder": tiny.encoder(tmp_path / "encoder", architecture), "learner": "finetune", "task": task}
    morrow.train(HISTORY, strategy=strategy, epochs=3, out=tmp_path / "model", **options, **FAST)
    saved, rows = morrow.load(tmp_path / "model").predictor, morrow.read(TEST)
    monkeypatch.setattr(update, "train", lambda *_: None)
    situation = Situation(morrow.read(HISTORY, task=task).for_task(task), saved.target, Settings())
    fitted = FinetuneLearner.updater(saved, Settings(device="cpu"))(situation, np.arange(360) > 300)
    before, after = saved.scores(rows), fitted.predictor(np.ones(1)).scores(rows)
    np.testing.assert_allclose(after.logits, before.logits, atol=1e-4)
    np.testing.assert_allclose(after.span_log_odds, before.span_log_odds, atol=1e-3)
    assert str(tmp_path).encode() not in (tmp_path / "model" / "encoder.onnx").read_bytes()


def test_auto_continues_and_reports_the_real_models_scores_on_the_new_labels(old, monkeypatch):
    monkeypatch.setattr("morrow.workflows.adapt.Features", None)  # the history is never embedded
    new = morrow.adapt(old, MONTH, HISTORY)
    done = new.manifest["adaptation"]
    scores = {line["method"]: line["score"] for line in done["comparison"]}
    assert done["method"] == "continue" and new.manifest["network"] == old.manifest["network"]
    assert scores["keep"] == pytest.approx(old.evaluate(MONTH, all_periods=True)["scores"]["semer"])
    assert new.evaluate(TEST, against=old)["passed"]
    assert morrow.adapt(new, TEST[:5], HISTORY + MONTH).manifest["adaptation"]["method"] == "continue"


def test_auto_keeps_the_model_if_a_step_does_harm(old):
    kept = morrow.adapt(old, MONTH, HISTORY, learning_rate=0.2, head_learning_rate=0.1)
    assert (kept.manifest["adaptation"]["method"], kept.id) == ("keep", old.id)


def test_without_labels_only_a_later_history_is_a_reason_to_train(old):
    unlabelled = [{"text": row["text"], "time": row["time"]} for row in TEST]
    assert morrow.adapt(old, unlabelled, HISTORY).id == old.id
    assert morrow.adapt(old, unlabelled, HISTORY + MONTH).manifest["adaptation"]["method"] == "continue"
    with pytest.raises(morrow.InputError, match="rows that the model has not learned"):
        morrow.adapt(old, unlabelled, HISTORY, method="continue")


def test_without_torch_the_heads_are_refitted_with_a_crf_of_their_own(old, monkeypatch):
    monkeypatch.setattr(learner, "find_spec", lambda name: None)
    new = morrow.adapt(old, MONTH[:8], HISTORY)
    assert new.manifest["adaptation"]["method"] == "refit"
    assert new.predictor.network.taggers and new.predictor.network.spans.crf.end.any()


def test_a_model_that_cannot_be_continued_is_told_what_to_use(saved, traffic):
    with pytest.raises(morrow.InputError, match="Use --method refit"):
        morrow.adapt(saved, traffic[600:650], traffic[:600], method="continue")
    older = morrow.load(Path(__file__).parents[1] / "model" / "formats" / "3-finetune")
    assert FinetuneLearner.updater(older.predictor, Settings()) is None
