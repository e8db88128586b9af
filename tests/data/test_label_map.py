import pytest

import morrow

ROWS = [{"text": f"[x]({label}) y", "label": label} for label in "abcd"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("map.csv", "From;To\na;b\nb;new\nc;\n"),
        ("map.json", '{"a": "b", "b": "new", "c": null}'),
        ("map.toml", 'a = "b"\nb = "new"\nc = ""'),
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


def test_a_circle_is_refused():
    with pytest.raises(morrow.InputError, match="circle"):
        morrow.read(ROWS, label_map={"a": "b", "b": "a"})
