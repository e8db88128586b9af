import gzip
import json
import tracemalloc

import pandas as pd
import pytest

import morrow
from morrow.data.readers import read_in_parts, read_table
from morrow.model.inputs import read_requests, stream_requests
from morrow.settings import Settings

EXPECTED = {"text", "date", "id"}
DAYS = ["03/04/2024", "", "05/04/2024", "06/04/2024", "25/04/2024"]
LINES = "\n\n".join(
    json.dumps(row) for row in [{"text": "a", "date": DAYS[0]}, {}, {"text": "[b](x)"}, {"id": 4, "date": DAYS[4]}]
)
FILES = {
    "a.csv": 'Export\n,text,,date,\n,"a\nü",,03/04/2024,\n\n,,,,\n,b,,,\n\n,c,late,25/04/2024,\n,,,,\n'.encode(
        "cp1252"
    ),
    "a.tsv": 'text\tdate\n"half\t03/04/2024\nplain\t\n24"\t25/04/2024\n'.encode("utf-16"),
    "one.csv": b'text\na\n""\nb\nc\n',
    "a.jsonl": LINES.encode(),
    "a.jsonl.gz": gzip.compress(LINES.encode()),
    "a.parquet": pd.DataFrame({"text": [*"abcd", None], "date": DAYS}).to_parquet(row_group_size=2),
    "a.yml": b"nlu:\n- intent: a\n  examples: [a, b, c]\n",
}


def manifest(**settings):
    return {"columns": {"text": ["text"], "markup": ["text"]}, "settings": settings}


@pytest.mark.parametrize("rows", [1, 2, 3, 100])
@pytest.mark.parametrize("name", FILES)
def test_parts_add_up_to_the_whole(name, rows, scratch):
    whole = read_table(path := scratch(name, FILES[name]), EXPECTED, keep_empty=True)
    parts = list(read_in_parts(path, EXPECTED, rows))
    assert all(0 < len(part) <= rows for part in parts) or (name == "a.yml" and len(parts) == 1)
    assert all(list(part.columns) == list(whole.columns) for part in parts)
    assert {key: [cell for part in parts for cell in part.columns[key]] for key in whole.columns} == whole.columns
    assert [place for part in parts for place in part.places] == whole.places
    assert [row for part in parts for row in part.positions] == (whole.positions or list(range(len(whole))))
    assert [note for part in parts for note in part.notes] == whole.notes


def test_lines_and_positions_are_the_files_own(scratch):
    parts = list(read_in_parts(scratch("a.csv", FILES["a.csv"]), EXPECTED, 1))
    assert [(part.places, part.positions) for part in parts] == [([3], [0]), ([7], [2]), ([9], [3])]
    assert list(parts[0].columns) == ["text", "column 3", "date"]
    assert {"Skipped 2 blank lines.", "Skipped 2 empty rows."} <= set(parts[-1].notes)


@pytest.mark.parametrize("rows", [1, 2, 100])
@pytest.mark.parametrize("name", FILES)
def test_requests_do_not_depend_on_the_cuts(name, rows, scratch):
    whole, _ = read_requests(path := scratch(name, FILES[name]), Settings(), manifest(), True)
    parts = [corpus for corpus, _ in stream_requests(path, Settings(), manifest(), True, rows)]
    for column in ("rows", "ids", "texts", "times"):
        assert [cell for part in parts for cell in getattr(part, column).tolist()] == getattr(whole, column).tolist()
    assert all(part.columns == whole.columns for part in parts)
    assert tuple(note for part in parts for note in part.notes) == whole.notes


def test_dates_are_settled_before_the_first_part(scratch, days_of):
    path = scratch("a.csv", "text,date\na,03/04/2024\nb,05/04/2024\nc,06/04/2024\n")
    with pytest.raises(morrow.InputError, match=r"line 2: .* day first or month first"):
        next(stream_requests(path, Settings(), manifest(), True, 1))
    assert len(list(stream_requests(path, Settings(), manifest(), False, 1))) == 3
    corpus, _ = next(stream_requests(path, Settings(), manifest(date_format="%m/%d/%Y"), True, 1))
    assert days_of(corpus) == ["2024-03-04"]


def test_one_late_date_that_needs_the_models_spelling_decides_for_all(scratch, days_of):
    path = scratch("a.csv", "text,date\na,20240304\nb,20240304\nc,20242504\n")
    corpus, _ = next(stream_requests(path, Settings(), manifest(date_format="%Y%d%m"), True, 1))
    assert days_of(corpus) == ["2024-04-03"]


def test_texts_and_rows_in_memory_are_one_part():
    for data in (["what?"], [{"text": "what?"}], morrow.read([{"text": "what?"}])):
        ((corpus, table),) = stream_requests(data, Settings(), manifest(), True)
        assert list(corpus.texts) == table.columns["text"] == ["what?"]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_memory_does_not_grow_with_the_file(name, scratch):
    def peak(rows):
        row = {"text": "word " * 400, "date": DAYS[4]}
        header, line = ("", json.dumps(row)) if name == "a.jsonl" else ("text,date\n", ",".join(row.values()))
        path = scratch(name, header + f"{line}\n" * rows)
        tracemalloc.start()
        try:
            assert sum(len(table) for _, table in stream_requests(path, Settings(), manifest(), True, 50)) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) < 1.2 * peak(700)
