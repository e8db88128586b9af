"""A journal as a source of data."""

import json
import sqlite3
from contextlib import closing

import journals
import numpy as np
import pandas as pd
import pytest

import morrow
from morrow.data.journal.store import Answer, Store
from morrow.data.readers import read_in_parts

ROWS = [
    {"id": "j1", "text": "see [this](link)", "time": "2024-05-02T10:00", "label": "roads"},
    {"id": "j2", "text": "no feedback", "time": "2024-05-03"},
]


@pytest.fixture
def journal(tmp_path):
    return journals.write(tmp_path / "served.db", ROWS)


def test_a_guess_is_never_a_label_and_a_text_is_never_markup(journal):
    rows = morrow.read(journal, date_format="%d/%m/%Y")
    assert (list(rows.labels), list(rows.spans), rows.texts[0]) == (["roads", None], [None, None], "see [this](link)")
    assert rows.header == ("id", "time", "text", "label") and rows.times[0] == np.datetime64("2024-05-02T10:00")


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("Message,Category,created_at,note", {}),
        ("subject,team,opened,text", {"text_col": ["subject", "text"], "label_col": "team", "time_col": "opened"}),
    ],
)
def test_beside_files_with_other_column_names(header, options, journal, tmp_path):
    (tmp_path / "old.csv").write_text(f"{header}\nlamp,lights,25/04/2024,\n")
    (tmp_path / "Thumbs.db").write_bytes(b"not a database" * 100)
    with closing(sqlite3.connect(tmp_path / "tracker.db")) as database:
        database.execute("CREATE TABLE events (a)")
    for data in (tmp_path, tmp_path / "*"):
        rows = morrow.read(data, **options)
        assert list(zip(rows.texts, rows.labels, strict=True))[:2] == [("lamp", "lights"), (ROWS[0]["text"], "roads")]
        assert [rows.calendar.name(period) for period in rows.periods] == ["2024-04", "2024-05", "2024-05"]
    assert list(morrow.read(journal, **options).labels) == ["roads", None]


def test_beside_a_file_with_markup(journal, tmp_path):
    (tmp_path / "old.csv").write_text("text,label\nplay [jazz](genre),music\nstop,music\n")
    assert list(morrow.read(tmp_path).spans) == [((5, 9, "genre"),), (), None, None]


def test_a_reader_does_not_hold_up_a_writer_and_sees_the_rows_that_were_there(journal):
    with closing(Store(journal)) as store:
        parts = read_in_parts(journal, {"text"}, rows=1)
        first = next(parts)
        store.add_answers([Answer("j3", "later", 0, 0, journals.MODEL, "a", 0.5, False, [])])
        assert store.empty_log()
        assert [part.columns["id"] for part in (first, *parts)] == [["j1"], ["j2"]]


def test_every_command_reads_one_for_a_model_with_other_columns(traffic, encoder, tmp_path, run):
    old, new = traffic[:-100], [{**row, "id": f"j{number}"} for number, row in enumerate(traffic[-100:])]
    known = {row["label"] for row in old[-200:]}
    new = [row if row["label"] in known and index < 80 else {**row, "label": None} for index, row in enumerate(new)]
    labelled = sum(row["label"] is not None for row in new)
    data, model, small = tmp_path / "data", tmp_path / "model", ["--encoder", encoder]
    data.mkdir()
    table = pd.DataFrame(old[-200:]).rename(columns={"text": "title", "label": "team", "time": "opened"})
    table.assign(text="").to_csv(data / "old.csv", index=False)
    columns = ["--text-col", "title", "--text-col", "text", "--label-col", "team", "--time-col", "opened"]

    def result(*words, statuses=(0,)):
        status, out, error = run(*words, "--json")
        assert status in statuses, error
        return json.loads(out)

    result("train", data, "--out", model, "--strategy", "pooled", *small, *columns)
    journal, history = journals.write(data / "served.db", new), ["--history", data / "old.csv"]
    assert result("check", journal)["usable_rows"] == result("evaluate", model, journal)["rows"] == labelled
    assert result("predict", model, journal, "--out", tmp_path / "p.parquet")["rows"] == 100
    assert result("predict", model, data, "--out", tmp_path / "p.csv")["rows"] == 300
    assert result("drift", model, journal, *history, statuses=(0, 1))["rows"] == 100
    assert result("suggest", model, journal, "-n", 5, "--out", tmp_path / "sheet.csv")["rows"] == 5
    adapted = result("adapt", model, journal, *history, "--method", "refit", "--out", tmp_path / "adapted")
    assert adapted["adaptation"]["labelled_rows"] == labelled
    again = result("train", data, "--out", model, "--strategy", "pooled", *small, *columns)
    assert again["rows"] == 200 + labelled and "a guess" not in again["labels"]
    flags = ["--strategies", "pooled", "--staleness", "off", "--folds", 1, "--min-rows", 10]
    assert result("backtest", data, "--out", tmp_path / "report", *flags, *small, *columns)["periods"]
