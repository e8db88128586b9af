"""From `suggest` through a person's edits to `adapt`, by command."""

import json
from pathlib import Path

import journals
import pandas as pd
import pytest

import morrow

FORMATS = Path(__file__).parents[1] / "model" / "formats"
ODD = ["=SUM(A1) quokka", "-zebra xylophone", "@wombat übermorgen"]


@pytest.fixture
def files(traffic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(traffic[:600]).to_csv("history.csv", index=False)
    texts = [row["text"] for row in traffic[600:]]
    pd.DataFrame({"text": [*texts, *ODD, *(text.upper() + "!" for text in texts), ""], "time": "2024-01-15"}).to_csv(
        "new.csv", index=False
    )


def sheet():
    return pd.read_csv("sheet.csv", dtype=str, keep_default_na=False)


def adapt(run, model, *more):
    return run(
        "adapt", model, "new.csv", "--history", "history.csv", "--labels", "sheet.csv", "--out", "repaired", *more
    )


def test_suggestions_are_doubtful_new_and_distinct(saved, files, run):
    assert run("suggest", saved, "new.csv", "-n", 30, "--out", "sheet.csv")[0] == 0
    rows, every = sheet(), morrow.load(saved).predict(Path("new.csv"))
    assert list(rows) == ["row", "time", "text", "predicted_label", "confidence", "label"]
    assert set(rows.label) == {""} and set(rows.time) == {"2024-01-15T00:00:00Z"}
    assert rows.text.str.lower().str.strip("!").nunique() == 30 and rows.predicted_label.nunique() > 5
    assert rows.confidence.astype(float).mean() < pd.DataFrame(every).confidence.mean() - 0.075
    assert [every[int(row)]["label"] for row in rows.row] == list(rows.predicted_label)
    known = set(pd.read_csv("history.csv").text)
    assert not known & set(morrow.suggest(saved, "new.csv", 2000, history="history.csv").text)


def test_a_prediction_is_never_read_as_a_label_and_a_typo_makes_no_class(saved, files, run):
    run("suggest", saved, "new.csv", "-n", 500, "--out", "sheet.csv")
    assert "has no labels yet" in adapt(run, saved)[2]
    rows = sheet()
    rows.loc[rows.text == "'" + ODD[0], "label"] = "playmusik"
    rows.to_csv("sheet.csv", index=False, sep=";")
    status, _, message = adapt(run, saved)
    assert status == 2 and "no label 'playmusik'" in message and "'PlayMusic'?" in message and "--new-label" in message
    for name in ("sheet.csv", "history.csv"):
        assert "was left alone" in run("suggest", saved, "new.csv", "--out", name)[2]

    before = {path.name: path.read_bytes() for path in saved.iterdir()}
    status, out, _ = adapt(run, saved, "--new-label", "playmusik", "--json")
    done = json.loads(out)["adaptation"]
    assert status == 0 and (done["labelled_rows"], done["new_labels"]) == (1, ["playmusik"])
    assert [line["method"] for line in done["comparison"]] == ["keep", "update", "refit", "class-shift", "combined"]
    assert morrow.load("repaired").predict([ODD[0]])[0]["label"] == "playmusik"
    assert before == {path.name: path.read_bytes() for path in saved.iterdir()}
    assert "is the old model" in adapt(run, "repaired")[2]


def test_predictions_are_refused_as_new_labels(saved, files, run):
    run("predict", saved, "new.csv", "--out", "predictions.jsonl")
    assert "used as labels" in run("adapt", saved, "predictions.jsonl", "--history", "history.csv", "--out", "m")[2]


def test_slots_go_through_the_sheet_as_markup(files, run):
    model = FORMATS / "1-finetune"
    history = [
        row for row in morrow.simulate(months=12, rows_per_month=120) if row["label"] in morrow.load(model).labels
    ]
    rows = morrow.suggest(model, ["heat the attic to 18 degrees", "play qux", "hello"], 3).set_index("text", drop=False)
    assert "](" in rows.predicted_markup["heat the attic to 18 degrees"] and rows.markup.isna().all()
    rows.loc["play qux", "markup"] = "play [quux](band)"
    with pytest.raises(morrow.InputError, match="without its markup the cell reads 'play quux'"):
        morrow.adapt(model, "new.csv", history, labels=rows.reset_index(drop=True))
    rows.loc["play qux", "markup"] = "play [qux](band)"
    new = morrow.adapt(model, "new.csv", history, labels=rows.reset_index(drop=True), new_label="band", method="refit")
    assert new.manifest["adaptation"]["labelled_rows"] == 1
    assert "band" in new.manifest["adaptation"]["new_slots"]


def test_a_model_of_the_first_format_is_repaired(files, traffic):
    new = morrow.adapt(FORMATS / "1-frozen", [{**row, "time": "2024-01-09"} for row in traffic[550:600]], "history.csv")
    assert len(new.labels) > 10 and new.manifest["format_version"] > 1


def test_a_journals_texts_are_known_only_if_they_got_feedback(saved, tmp_path):
    (folder := tmp_path / "data").mkdir()
    served = [{"text": text, "time": "2024-01-15"} for text in ("quokka", "zebra", "wombat")]
    journal = journals.write(folder / "served.db", [{**served[0], "label": "PlayMusic"}, *served[1:]])
    pd.DataFrame([{**served[1], "label": "PlayMusic"}]).to_csv(folder / "old.csv", index=False)
    assert set(morrow.suggest(saved, journal, 5).text) == {"zebra", "wombat"}
    assert set(morrow.suggest(saved, served, 5, history=journal).text) == {"zebra", "wombat"}
    assert set(morrow.suggest(saved, served, 5, history=folder).text) == {"wombat"}
