import gzip
import io
import zipfile

import pandas as pd
import pytest

import morrow
from morrow.data import limits
from morrow.data.readers import read_in_parts


def archive(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("xl/sharedStrings.xml", content)
    return packed.getvalue()


LARGE = {
    "a.csv": b"text\n" * 5000,
    "a.csv.gz": gzip.compress(b"text\n" * 5000),
    "a.xlsx": archive(" " * 20_000),
    "long.parquet": pd.DataFrame({"text": ["a" * 20_000]}).to_parquet(),
    "repeated.parquet": pd.DataFrame({"text": ["a" * 100] * 200}).to_parquet(),
    "cells.parquet": pd.DataFrame({"text": [None] * 2000}).to_parquet(),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_file_that_unpacks_past_a_limit_is_refused(name, scratch, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    with pytest.raises(morrow.InputError, match="holds more than"):
        morrow.read(scratch(name, LARGE[name]))


def test_parts_have_a_limit_on_a_line_and_none_on_the_file(scratch, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_LINE", 10_000)
    assert sum(map(len, read_in_parts(scratch("a.csv.gz", LARGE["a.csv.gz"]), {"text"}))) == 4999
    with pytest.raises(morrow.InputError, match="line 3 has more than 10,000 characters"):
        list(read_in_parts(scratch("a.csv", "text\na\n" + "b" * 100_000), {"text"}))


LAUGHS = "a0: &a0 [lol, lol]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
CHAIN = "a0: &a0 {a: b}\n" + "".join(f"a{n}: &a{n} {{<<: *a{n - 1}}}\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "a"}\n{"a": ' + "[" * 100 + "]" * 100 + "}", "line 2: values are nested more than 100"),
        ("a.json", "[" * 100_000, "nested more than 100"),
        ("a.yml", "nlu:\n" + "- " * 100_000, "nested more than 100"),
        ("a.yml", "nlu: " + "[" * 100_000, "nested more than 100|nesting depth"),  # libyaml may be first
        ("a.yml", CHAIN, "nested more than 100"),
        ("a.yml", LAUGHS, "aliases repeat more than"),
        ("a.yml", "nlu: &a [*a]", r"the alias \*a"),
        ("a.conll", "word\tO\n" * 25_000, "line 1: the text has 124,999 characters"),
    ],
    ids=lambda value: value[:12],
)
def test_nesting_aliases_and_length(name, content, message, scratch):
    with pytest.raises(morrow.InputError, match=message):
        morrow.read(scratch(name, content))


def test_many_brackets_are_not_deep_nesting(scratch):
    assert len(morrow.read(scratch("a.jsonl", '{"text": "' + "[" * 300 + '", "a": [' + "[], " * 300 + "1]}"))) == 1
