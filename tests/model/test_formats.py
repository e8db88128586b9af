"""A model of each released format still opens and predicts what it did. Never regenerate these folders."""

import json
from pathlib import Path

import pytest

import morrow
from morrow.model.folder import NETWORKS, VERSION

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("learner", NETWORKS)
@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_pinned_predictions(version, learner):
    pinned = FORMATS / f"{version}-{learner}.jsonl"
    expected = [json.loads(line) for line in pinned.read_text("utf-8").splitlines()]
    for row in expected:
        del row["time"]
        for part in (row, *row["spans"]):
            part["confidence"] = pytest.approx(part["confidence"], abs=1e-4)
    model = morrow.load(FORMATS / f"{version}-{learner}")
    assert model.predict(pinned, exact=True) == expected
    # Rounding to 8 bits magnifies what differs between processors, so there the labels are pinned alone.
    assert [row["label"] for row in model.predict(pinned)] == [row["label"] for row in expected]
    assert (model.predictor.quick is not None) == (version > 1)
