"""No command destroys labels that a person wrote, or a threshold that a served model relies on."""

import json
from pathlib import Path

import pandas as pd
import pytest

import morrow


@pytest.fixture(autouse=True)
def workplace(traffic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(traffic[600:700])[["text", "time"]].assign(label=None).to_csv("new.csv", index=False)
    pd.DataFrame(traffic[700:])[["text", "time"]].assign(label=None).to_csv("newer.csv", index=False)


def edit(name, change):
    change(pd.read_csv(name, dtype=str, keep_default_na=False)).to_csv(name, index=False)


def is_left_alone(name, run, *command):
    before = Path(name).read_bytes()
    status, _, said = run(*command, "--out", name)
    return status == 2 and "left alone" in said and Path(name).read_bytes() == before


def test_predict_never_replaces_a_sheet(saved, run):
    run("suggest", saved, "new.csv", "--out", "sheet.csv")
    edit("sheet.csv", lambda sheet: sheet.assign(label="PlayMusic"))
    assert is_left_alone("sheet.csv", run, "predict", saved, "new.csv", "--overwrite")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,label\nwhat does predicted_label mean,help\n"),
        ("a.csv", "text,label\nmorrow-0123456789ab is slow,bug\n"),
        ("a.jsonl", '{"text": "a", "label": "x", "model": "morrow-0123456789ab"}\n{"text": "b", "label": "y"}\n'),
        ("a.jsonl", '{"text": "a", "label": "x", "model": "morrow-0123456789ab", "checked": "y"}\n'),
        ("a.parquet", "predicted_label"),
    ],
)
def test_predict_never_replaces_a_file_that_only_mentions_predictions(name, content, saved, run):
    Path(name).write_text(content)
    assert is_left_alone(name, run, "predict", saved, "new.csv", "--overwrite")


@pytest.mark.parametrize("data", ["new.csv", "newer.csv"])
@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(label=["PlayMusic"] + [""] * 99),
        lambda table: table.assign(checked="PlayMusic"),
        lambda table: table.assign(checked="PlayMusic")[["checked", *table]],
    ],
)
def test_predict_never_replaces_predictions_that_a_person_has_labelled(change, data, saved, run):
    run("predict", saved, "new.csv", "--out", "a.csv")
    edit("a.csv", change)
    assert is_left_alone("a.csv", run, "predict", saved, data, "--overwrite")


@pytest.mark.parametrize("data", ["new.csv", "newer.csv"])
@pytest.mark.parametrize("others", ["", "SetAlarm"])
def test_labels_that_a_person_added_or_corrected_in_a_labelled_input_are_kept(others, data, saved, run):
    for name in ("new.csv", "newer.csv"):
        edit(name, lambda table: table.assign(label=["PlayMusic"] + [others] * (len(table) - 1)))
    run("predict", saved, "new.csv", "--out", "a.csv")
    edit("a.csv", lambda table: table.assign(label="PlayMusic")[::-1])
    assert is_left_alone("a.csv", run, "predict", saved, data, "--overwrite")


@pytest.mark.parametrize("label", ["", "PlayMusic"])
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.parquet"])
def test_predict_replaces_yesterdays_predictions(name, label, saved, run):
    for data, rows in (("new.csv", 100), ("newer.csv", 50)):
        edit(data, lambda table, extra=f"only in {data}": table.assign(label=label, **{extra: 1}))
        assert json.loads(run("predict", saved, data, "--out", name, "--overwrite", "--json")[1])["rows"] == rows


def test_suggest_replaces_only_a_sheet_that_nobody_has_changed(saved, run):
    assert run("suggest", saved, "new.csv", "--out", "sheet.csv")[0] == 0
    assert run("suggest", saved, "newer.csv", "--out", "sheet.csv")[0] == 0
    edit("sheet.csv", lambda sheet: sheet.assign(predicted_label="PlayMusic"))
    assert is_left_alone("sheet.csv", run, "suggest", saved, "new.csv")


@pytest.mark.parametrize(("flag", "value"), [("--abstain", 0.6), ("--target-precision", 0.8)])
def test_training_into_a_folder_keeps_its_threshold(flag, value, traffic_file, encoder, run):
    train = ["train", traffic_file, "--encoder", encoder, "--strategy", "pooled", "--out"]
    run(*train, "served", "--until", "2023", flag, value)
    assert "Keeping the" in run(*train, "served")[2]
    run(*train, "fresh", flag, value)
    assert morrow.load("served").id == morrow.load("fresh").id and morrow.load("served").threshold > 0.3
    for flags in (["--abstain", 0], []):
        assert "Keeping the" not in run(*train, "served", *flags)[2]
        assert not morrow.load("served").threshold


def test_saving_or_adapting_into_a_folder_keeps_its_threshold(saved, traffic, encoder):
    morrow.train(traffic[:300], encoder=encoder, abstain=0.6, out="served")
    morrow.train(traffic[:600], encoder=encoder).save("served")
    assert morrow.load("served").threshold == 0.6 and morrow.load("served").manifest["rows"] == 600
    morrow.adapt(saved, "new.csv", traffic[:600], method="refit", out="served")
    assert morrow.load("served").threshold == 0.6 and "adaptation" in morrow.load("served").manifest
    morrow.load(saved).save("served")  # a rollback is an exact copy
    assert morrow.load("served").id == morrow.load(saved).id


def test_a_flag_overrides_either_way_in_which_a_config_sets_the_threshold(traffic, encoder):
    morrow.train(traffic, encoder=encoder, strategy="pooled", target_precision=0.8, out="model")
    assert morrow.train(traffic, config="model/config.toml", abstain=0.3).threshold == 0.3
