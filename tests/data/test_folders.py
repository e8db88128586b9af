from pathlib import Path

import pytest

import morrow
from morrow.data.readers.names import times_in


@pytest.fixture
def exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := Path("exports")).mkdir()
    files = {
        "2024-01.csv": "text,label\na,x\n,\n",
        "2024-02.csv": "Label;Text;date\nx;b;2024-02-20\ny;c;\n;;\n",
        "2024-03.jsonl": '{"text": "d"}',
        "._2024-01.csv": "\0",
        "~$open.xlsx": "\0",
        "README.md": "Exports",
    }
    for name, content in files.items():
        (folder / name).write_text(content)
    return folder


def test_a_name_gives_the_time_of_rows_without_one(exports, days_of):
    corpus = morrow.read(exports)
    assert list(zip(corpus.rows, corpus.texts, corpus.labels, days_of(corpus), strict=True)) == [
        (0, "a", "x", "2024-01-01"),
        (1, "b", "x", "2024-02-20"),
        (2, "c", "y", "2024-02-01"),
        (3, "d", None, "2024-03-01"),
    ]
    assert corpus.notes.count("Skipped 2 empty rows.") == 1
    assert list(morrow.read("exports/*.csv").texts) == ["a", "b", "c"]


def test_a_message_names_the_file_in_the_folder(exports):
    (exports / "2024-04.csv").write_text("text,date\ne,soon\n")
    with pytest.raises(morrow.InputError, match=r"2024-04\.csv, line 2: cannot read 'soon'"):
        morrow.read(exports)
    (exports / "notes.txt").write_text("About\nthese files\n")
    with pytest.raises(morrow.InputError, match=r"notes\.txt has other columns"):
        morrow.read(exports)
    with pytest.raises(morrow.InputError, match="matches no data file"):
        morrow.read("exports/*.parquet")


def test_a_name_with_brackets_is_that_file(exports):
    (exports / "2024-0[1].csv").write_text("text\nitself\n")
    assert list(morrow.read("exports/2024-0[1].csv").texts) == ["itself"]


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("tickets_v2_2024_03.csv.gz", "2024-03-01"),
        ("2024/03/part1.parquet", "2024-03-01"),
        ("log20240305.csv", "2024-03-05"),
        ("202403.csv", "2024-03-01"),
        ("2024-03-05T10-00.csv", "2024-03-05"),
        ("2024-03-05_2024-04-04.csv", "2024-03-05"),
        ("03-2024.csv", "2024-03-01"),
        ("25.03.2024.csv", "2024-03-25"),
        ("March 2024.xlsx", "2024-03-01"),
        ("5 Mar 2024.xlsx", "2024-03-05"),
        ("2024-mar.csv", "2024-03-01"),
        ("Q2 2024.csv", "2024-04-01"),
        ("2024Q2.csv", "2024-04-01"),
        ("2024-W2.csv", "2024-01-08"),
        ("market-2024.csv", "2024-01-01"),
        ("part-00001.parquet", "NaT"),
        ("45322.json", "NaT"),
    ],
)
def test_times_in_names(name, day):
    assert str(times_in([name])[0].astype("datetime64[D]")) == day


def test_day_and_month_in_a_name_are_not_guessed(tmp_path):
    (tmp_path / "03.04.2024.csv").write_text("text\na\n")
    corpus = morrow.read(tmp_path)
    assert corpus.calendar.kind == "none" and "not all clear dates" in corpus.notes[1]
