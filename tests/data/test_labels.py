"""Labels as people and tools write them."""

import json

import datasets
import pandas as pd
import pyarrow.parquet as pq
import pytest

import morrow


def read(labels, **options):
    return morrow.read([{"text": "a", "label": label} for label in labels], **options)


@pytest.mark.parametrize(
    "labels",
    [
        *(["billing", "login", f"billing{separator}login"] for separator in (",", ", ", ";", "|", " | ", "#", "\n")),
        *(["a", "b", "c", f"a{separator}b", f"b{separator}c"] for separator in ("/", " ", "+", " & ")),
        ["a, b", "b, a"],
        ["bug", "feature", "bug, ui", "feature, ui"],
        ["[bug]", "[bug, ui]"],
        ["{bug}", "{bug,ui}"],
        ["bug#ui", "api#db"],
        ["[[0, 1, 'X']]"],
        ["billing", "billing#login"],
        ["<billing>", "<billing><login>"],
        ["['billing']", "['billing', 'login']"],
        ["[0, 0, 1]", "[1, 0, 1]"],
        ["[0 0 1]"],
        ['{"name": "billing"}'],
    ],
)
def test_joined_labels_are_refused(labels):
    with pytest.raises(morrow.InputError, match=r"row \d: .* looks like a list of labels.* --label-separator ''"):
        read(labels)
    assert len(read(labels, label_separator="").label_names) == len(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["billing", "other", "billing/refund", "billing/other", "login/reset"],
        ["Roads, bikes > Potholes", "Roads, bikes > Signs", "Parks, trees"],
        ["ARM, MULTIPLE PARTS", "FACE, MULTIPLE PARTS", "ARM"],
        ["Hardware", "Software", "Other", "Hardware/Other", "Software/Other"],
        ["Server", "Client", "Error", "Server Error", "Client Error"],
        ["Priority", "Priority #1", "Priority #2"],
        ["C#", "C", "F#", "C++"],
        ["credit card", "credit", "card", "lost card"],
        ["Hardware", "Hardware|Printer", "Hardware|Laptop"],
        ["[urgent] outage", "<none>"],
    ],
)
def test_a_name_with_a_separator_in_it_is_one_label(labels):
    assert read(labels).label_names == sorted(labels)


def test_a_named_separator_and_a_label_map_settle_joined_labels():
    with pytest.raises(morrow.InputError, match="row 1: 'a~b' looks like"):
        read(["a", "a~b"], label_separator="~")
    assert read(["a", "b", "a, b"], label_map={"a, b": "a"}).label_names == ["a", "b"]
    assert list(read([["a"], "['b']", [], "[]"]).labels) == ["a", "b", None, None]


def test_labels_and_slots_that_differ_in_case_or_spacing_are_one():
    corpus = read(["Roads", "roads", "Roads", "Street  lamps", "Street lamps", "Street lamps", "01", "1"])
    assert corpus.label_names == ["01", "1", "Roads", "Street lamps"]
    assert "'roads' as 'Roads'" in corpus.notes[0] and "--label-map" in corpus.notes[0]
    assert morrow.read([{"text": f"to [Oslo]({slot})"} for slot in ("city", "City", "city")]).slot_names == ["city"]


@pytest.mark.parametrize(
    ("label_map", "expected"),
    [
        ({"roads": "roads", "Roads": "Roads"}, ["Roads", "Roads", "roads"]),
        ({"roads": "roads"}, ["Roads", "Roads", "roads"]),
        ({"Roads": "Roads"}, ["Roads", "Roads", "roads"]),
        ({"roads": "paths"}, ["Roads", "Roads", "paths"]),
        ({"Roads": "Streets"}, ["Streets"] * 3),
        ({"ROADS": "Streets"}, ["Streets"] * 3),
        ({"Roads": "roads"}, ["roads"] * 3),
    ],
)
def test_a_label_map_keeps_spellings_apart_or_renames_them_all(label_map, expected):
    assert list(read(["Roads", "Roads", "roads"], label_map=label_map).labels) == expected


def test_a_model_reads_labels_in_its_own_spelling(saved, traffic, encoder):
    lowered = [{**row, "label": row["label"].lower()} for row in traffic]
    model, other = morrow.load(saved), morrow.train(lowered, config=saved / "config.toml")
    assert model.evaluate(lowered)["scores"] == model.evaluate(traffic)["scores"]
    assert model.evaluate(traffic, against=other)["against"]["scores"]["error"] < 0.5
    repaired = morrow.adapt(model, lowered[600:650], lowered[:600], method="refit")
    assert set(repaired.labels) >= set(model.labels) and len({each.lower() for each in repaired.labels}) == len(
        repaired.labels
    )


def test_whole_numbers_that_pandas_wrote_as_floats(scratch):
    sheet = pd.DataFrame({"text": list("abcd"), "label": [0, None, 2, 10]}).to_csv(index=False)
    assert "2.0" in sheet and list(morrow.read(scratch("a.csv", sheet)).labels) == ["0", None, "2", "10"]
    assert read(["2.0", "2.0", "2", "other"]).label_names == ["2", "other"]
    assert read(["1.0", "1.5", "1.10"]).label_names == ["1.0", "1.10", "1.5"]


def test_class_labels_in_parquet_have_their_names(tmp_path, rows_of):
    features = {
        "tokens": datasets.List(datasets.Value("string")),
        "ner_tags": datasets.List(datasets.ClassLabel(names=["O", "B-city"])),
        "label": datasets.ClassLabel(names=["login", "billing"]),
    }
    columns = {"tokens": [["to", "Oslo"], ["hi"], ["so"]], "ner_tags": [[0, 1], [0], [0]], "label": [1, -1, 0]}
    data = datasets.Dataset.from_dict(columns, datasets.Features(features))
    data.to_parquet(path := tmp_path / "a.parquet")
    for each in (path, pq.read_table(path), data):
        assert rows_of(morrow.read(each)) == [
            ("to Oslo", "billing", [("Oslo", "city")]),
            ("hi", None, []),
            ("so", "login", []),
        ]


def test_rows_that_prodigy_marks_as_rejected_are_not_true(scratch, rows_of, days_of):
    row = {"text": "to Oslo", "label": "travel", "spans": [{"start": 3, "end": 7, "label": "city"}]}
    lines = [{**row, "answer": answer, "_timestamp": 1704412800} for answer in ("accept", "reject", "ignore")]
    corpus = morrow.read(scratch("a.jsonl", "\n".join(map(json.dumps, lines))))
    assert rows_of(corpus) == [("to Oslo", "travel", [("Oslo", "city")]), *[("to Oslo", None, None)] * 2]
    assert "2 rows whose answer is reject or ignore" in corpus.notes[0] and days_of(corpus)[0] == "2024-01-05"
    assert morrow.read(lines, label_col="answer").label_names == ["accept", "ignore", "reject"]
