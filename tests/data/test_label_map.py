import pytest

import morrow
from morrow.data.label_map import translation

ROWS = [{"text": f"[x]({label}) y", "label": label} for label in "abcd"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("map.csv", "From;To\na;new\nb;new\nc;\n"),
        ("map.json", '{"a": "new", "b": "new", "c": null}'),
        ("map.toml", 'a = "new"\nb = "new"\nc = ""'),
    ],
)
def test_labels_and_slots_are_renamed_merged_and_retired(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    corpus = morrow.read(ROWS, label_map=tmp_path / name)
    assert list(corpus.labels) == ["new", "new", None, "d"]
    assert [[span.label for span in spans] for spans in corpus.spans] == [["new"], ["new"], [], ["d"]]
    assert any("retires the labels of 1 row" in note for note in corpus.notes)


def test_a_name_that_matches_nothing_is_pointed_out():
    assert "'typo'" in morrow.read(ROWS, label_map={"typo": "a"}).notes[-1]


def test_a_map_is_applied_once():
    shift = {"a": "b", "b": "c", "c": "a"}
    corpus = morrow.read(ROWS, label_map=shift)
    assert list(corpus.labels) == list(morrow.read(corpus, label_map=shift).labels) == ["b", "c", "a", "d"]


@pytest.mark.parametrize(
    ("trained_with", "wanted", "expected"),
    [
        ({}, {"a": "b", "b": "a"}, "ba"),
        ({"a": "b", "b": "a"}, {"a": "b", "b": "a"}, "ab"),
        ({"x": "a"}, {"x": "c", "a": "c"}, "cb"),
        ({"x": "a"}, {"x": "c"}, "cb"),
    ],
)
def test_a_models_names_are_translated_to_the_rows(trained_with, wanted, expected):
    assert "".join(translation(trained_with, wanted).get(name, name) for name in "ab") == expected
