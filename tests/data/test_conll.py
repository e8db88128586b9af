import pytest
from hypothesis import given
from hypothesis import strategies as st

import morrow

WITH_INTENTS = """\
# id = 7
# text-en = to Oslo
# text = Nach Oslo!
# intent = trip/book
# date = 2024-03-05
1\tNach\ttrip/book\tO
2\tOslo\ttrip/book\tB-city
3\t!\ttrip/book\tO

# a remark
# intent: greet
1\thallo\tgreet\tO"""


def test_comments_give_the_text_the_intent_and_the_time(scratch, rows_of, days_of):
    corpus = morrow.read(scratch("a.conll", WITH_INTENTS.replace("\n", "\r\n")))
    assert rows_of(corpus) == [("Nach Oslo!", "trip/book", [("Oslo", "city")]), ("hallo", "greet", [])]
    assert (list(corpus.ids), days_of(corpus)) == (["7", None], ["2024-03-05", "NaT"])


@pytest.mark.parametrize("name", ["a.conll", "train.txt", "a.tsv"])
@pytest.mark.parametrize("gap", ["\t", " "])
def test_hashtags_are_tokens(name, gap, scratch, rows_of):
    content = "#oslo|B-LOC\n#|O\n#a=b|O\n|\n\ntext|O\n".replace("|", gap)
    assert rows_of(morrow.read(scratch(name, content))) == [
        ("#oslo # #a=b", None, [("#oslo", "LOC")]),
        ("text", None, []),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "-DOCSTART- -X- -X- O\n\nto TO B-PP O\nOslo NNP B-NP I-LOC\n",
        "1\tto\tO\tO\t-\n2\tOslo\tB-LOC\tO\t-\n",
        "to\tO\t\nOslo\tS-LOC \n\n\n",
    ],
)
def test_the_column_of_entities_is_found(content, scratch, rows_of):
    assert rows_of(morrow.read(scratch("a.conll", content))) == [("to Oslo", None, [("Oslo", "LOC")])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tO\nb\n", "line 2: 1 column where earlier lines have 2"),
        ("a\tO\n\n#b\tPER\n", "line 3: found the tag 'PER'"),
        ("# intent = a\nx\tO\n# intent = b\ny\tO\n", "line 3: a second 'intent'"),
        ("# only a remark\n", "has no rows"),
    ],
)
def test_a_slip_is_refused_with_its_line(content, message, scratch):
    with pytest.raises(morrow.InputError, match=message):
        morrow.read(scratch("a.conll", content))


LINES = st.lists(st.sampled_from([*"#\t 1aO=\r", "\tB-x", "\tO", "# text = ", "# intent = "]), max_size=4).map("".join)


@given(st.lists(LINES, max_size=6).map("\n".join))
def test_any_lines_give_rows_or_a_clear_error(scratch, content):
    try:
        corpus = morrow.read(path := scratch("a.conll", content))
    except morrow.InputError as error:
        assert str(error).startswith(str(path))
    else:
        for text, spans in zip(corpus.texts, corpus.spans, strict=True):
            assert all(text[start:end].strip() for start, end, _ in spans or ())
