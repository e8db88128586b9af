"""A model of each released format still opens and predicts what it did. Never regenerate these folders."""

import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import morrow
from morrow.model.learned import fingerprints
from morrow.model.manifest import VERSION
from morrow.model.model import Model
from morrow.model.network import NETWORKS

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize(("version", "learner"), [*product(range(1, VERSION + 1), NETWORKS), (5, "fast")])
def test_pinned_predictions(version, learner):
    pinned = FORMATS / f"{version}-{learner}.jsonl"
    expected = [json.loads(line) for line in pinned.read_text("utf-8").splitlines()]
    model = morrow.load(FORMATS / f"{version}-{learner}")
    for row in expected:
        time = row.pop("time")
        for part in (row, *row["spans"]):
            part["confidence"] = pytest.approx(part["confidence"], abs=1e-4)
        if not row["text"] and version < 3:  # the scores are the same, but an empty text no longer gets a label
            assert model.predict_proba("", time=time, exact=True).max() == row["confidence"]
            row.update(label=None, confidence=0, abstained=True)
    assert model.predict(pinned, exact=True) == expected
    # Rounding to int8 magnifies what differs between processors, so there the labels are pinned alone.
    assert [row["label"] for row in model.predict(pinned)] == [row["label"] for row in expected]
    assert (model.predictor.first is not None) == (version > 1 and learner != "fast")


@pytest.mark.parametrize("learner", NETWORKS)
def test_pinned_first_stage(learner):
    expected = json.loads((FORMATS / "5-first-stages.json").read_text("utf-8"))[learner]
    rows = morrow.read([{"text": text} for text in expected])
    found = morrow.load(FORMATS / f"5-{learner}").predictor.first.predictor.scores(rows).tempered_margins
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-3)


def test_an_older_int8_model_keeps_its_fallback_when_it_is_saved_again(tmp_path):
    old = morrow.load(FORMATS / "4-frozen")
    new = Model.of(old.predictor, old.manifest, old.learned).save(tmp_path / "model")
    texts, again = (
        [row["text"] for row in morrow.simulate(months=1, rows_per_month=60)],
        morrow.load(tmp_path / "model"),
    )
    assert new.manifest["format_version"] == VERSION and again.predictor.first.margin == old.predictor.first.margin
    np.testing.assert_array_equal(again.predict_proba(texts), old.predict_proba(texts))
    assert "quick.onnx" in old.predictor.as_frozen().network.encoder.session.names


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_graph_that_does_not_name_its_hidden_states_is_migrated(version):
    """`suggest` and `adapt` put new heads on those states."""
    old, rows = morrow.load(FORMATS / f"{version}-finetune").predictor.exact(), morrow.read([{"text": "play jazz"}])
    new = old.as_frozen()
    np.testing.assert_allclose(new.scores(rows).logits, old.scores(rows).logits, atol=1e-5)
    vectors, (words,), _ = new.network.encoder.encode(["play jazz"], [0])
    width = vectors.shape[1] - len(old.labels)
    assert width > 0 and (vectors[0, :width] >= words[:, :width] - 1e-6).all()  # the text's vector is max-pooled


@pytest.mark.parametrize("learner", NETWORKS)
def test_pinned_fingerprints(learner):
    """Texts that these models learned are still known as such, and others are not."""
    found = fingerprints(["Make  it 21", "call 555 0100 at 播放 Straße", "make it twenty-one"])
    learned = morrow.load(FORMATS / f"3-{learner}").learned
    assert np.isin(found, learned.dated).tolist() == [True, True, False]


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_writing_over_the_files_of_an_open_model_changes_nothing(version, tmp_path, python):
    """In a process of its own, since a mapped file that is cut short ends the process that reads it."""
    folder = shutil.copytree(FORMATS / f"{version}-frozen", tmp_path / "model")
    script = """
import sys, morrow
from pathlib import Path
model = morrow.load(folder := Path(sys.argv[1]))
before = model.predict("play some jazz", exact=True)
for content in (lambda size: bytes(size), lambda size: b""):
    for path in folder.iterdir():
        path.write_bytes(content(path.stat().st_size))
    assert model.predict("play some jazz", exact=True) == before
model.save(folder.with_name("copy"))
assert morrow.load(folder.with_name("copy")).predict("play some jazz", exact=True) == before
"""
    done = python("-c", script, folder)
    assert done.returncode == 0, done.stderr
