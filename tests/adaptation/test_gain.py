"""`adapt` tests its repair on labelled rows that neither model learned, and says so first."""

import json

import pandas as pd
import pytest

import morrow
from morrow.adaptation.combined import Combined
from morrow.adaptation.update import Update

ROWS = [
    {key: row[key] for key in ("text", "label", "time")}
    for row in morrow.simulate(months=5, rows_per_month=120, drift=False)
]
HISTORY, MONTH, NEXT = ROWS[:360], ROWS[360:480], ROWS[480:]


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    morrow.train(HISTORY, encoder=encoder, strategy="pooled", out=(folder := tmp_path_factory.mktemp("gain") / "model"))
    return folder


@pytest.fixture
def adapt(model, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(HISTORY).to_csv("history.csv", index=False)
    pd.DataFrame(MONTH).to_csv("new.csv", index=False)
    return lambda *more: run("adapt", model, "new.csv", "--history", "history.csv", "--out", "repaired", *more)


def result(model):
    return model.manifest["adaptation"]["test"]


@pytest.mark.parametrize("method", ["update", "refit"])
def test_labels_that_cannot_be_predicted_show_no_gain_although_they_are_learned(method, model):
    labels, words = morrow.load(model).labels, [row["text"].split()[-1] for row in HISTORY]
    sheet = [{"text": " ".join(words[at::120]), "label": labels[at % len(labels)]} for at in range(45)]
    sheet += [{**row, "text": row["text"].upper()} for row in sheet]  # a copy must be held out with its original
    new = [row["text"] for row in sheet + MONTH]
    repaired = morrow.adapt(
        model, new, HISTORY + [{**row, "time": "2023-03"} for row in sheet[:20]], labels=sheet, method=method
    )
    assert result(repaired)["rows"] == 90 and result(repaired)["score"] > 0.7
    assert sum(found["label"] == row["label"] for found, row in zip(repaired.predict(sheet), sheet, strict=True)) > 80


def test_a_label_that_changed_its_meaning_is_a_gain_once_and_not_again(model):
    first, second = morrow.load(model).labels[:2]
    sheet = [{**row, "label": second} for row in MONTH + NEXT if row["label"] == first]
    repaired = morrow.adapt(model, sheet, HISTORY, method="update")
    old_error = morrow.load(model).evaluate(sheet)["scores"]["error"]
    assert result(repaired)["verdict"] == "better" and result(repaired)["old_score"] == pytest.approx(old_error)
    assert result(morrow.adapt(repaired, sheet, HISTORY, method="update")) is None


def test_a_later_history_is_tested_on_its_latest_rows(model):
    found = result(morrow.adapt(model, [row["text"] for row in NEXT], HISTORY + MONTH))
    latest = sorted(MONTH, key=lambda row: row["time"])[-40:]
    assert (found["rows"], found["cross_validated"]) == (40, False)
    assert found["old_score"] == pytest.approx(morrow.load(model).evaluate(latest)["scores"]["error"])


def test_new_labels_can_set_a_precision_target_for_a_model_that_is_kept(encoder):
    old = morrow.train(HISTORY[:120], encoder=encoder)
    kept = morrow.adapt(old, ROWS[120:], HISTORY[:120], method="keep", target_precision=0.8)
    assert kept.threshold and kept.manifest["adaptation"]["test"] is None


def test_the_output_leads_with_the_decision_and_then_the_gain(adapt):
    status, out, _ = adapt()
    decision, gain, *_ = out.splitlines()
    assert status == 0 and decision.startswith("Repaired morrow-") and gain.startswith("On 120 newly labelled rows")


@pytest.mark.parametrize("method", ["auto", "update"])
def test_a_worse_repair_exits_with_one_and_auto_keeps_the_old_model(method, model, adapt, monkeypatch):
    for kind in (Update, Combined):
        monkeypatch.setattr(kind, "repair", lambda _, case: case.old.scaled(-1))
    status, out, _ = adapt("--method", method, "--json")
    done = json.loads(out)["adaptation"]
    assert status == 1 and not done["passed"] and done["test"]["verdict"] == "worse"
    assert (morrow.load("repaired").id == morrow.load(model).id) == (method == "auto")
    assert "worse" in adapt("--method", method)[1].splitlines()[0]
