import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score as seqeval_f1
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support

from morrow.data.spans import chunks
from morrow.metrics.by_label import by_label, by_slot
from morrow.metrics.scores import METRICS, Outcomes, scores


def slots(*pairs):
    return [{"label": name, "text": value, "start": at, "end": at + 1} for at, (name, value) in enumerate(pairs)]


def outcomes(*rows):
    return Outcomes.of(
        dict(zip(["label", "predicted", "spans", "predicted_spans"], zip(*rows, strict=True), strict=False))
    )


VOLBEAT = slots(("artist", "volbeat"))


@pytest.mark.parametrize(
    ("rows", "semer"),
    [
        ([("a", "a", VOLBEAT, VOLBEAT)], 0 / 2),
        ([("a", "b", VOLBEAT, VOLBEAT)], 1 / 2),
        ([("a", "a", slots(("artist", "taylor swift")), slots(("artist", "taylor")))], 1 / 2),
        ([("a", "a", VOLBEAT, slots(("song", "volbeat")))], 2 / 2),
        ([("a", "a", [], slots(("x", "1"), ("y", "2")))], 2 / 1),
        ([("a", "a", slots(("item", "milk"), ("item", "eggs")), slots(("item", "eggs")))], 1 / 3),
        ([("a", "b", [], []), ("a", "a", 3 * VOLBEAT, 3 * VOLBEAT)], 0.2),
        ([("a", "b", None, VOLBEAT), ("a", "a", None, [])], 0.5),
    ],
)
def test_semer(rows, semer):
    assert METRICS["semer"].score(outcomes(*rows)) == pytest.approx(semer)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abd")), min_size=1, max_size=20))
def test_label_scores_are_scikit_learns(pairs):
    truth, predicted = zip(*pairs, strict=True)
    ours = scores(outcomes(*pairs), METRICS)
    assert ours["accuracy"] == pytest.approx(accuracy_score(truth, predicted))
    assert ours["semer"] == ours["error"] == pytest.approx(1 - ours["accuracy"])
    assert ours["macro-f1"] == pytest.approx(f1_score(truth, predicted, average="macro"))
    assert ours["span-f1"] is None
    for line in by_label(outcomes(*pairs)):
        theirs = precision_recall_fscore_support(
            truth, predicted, labels=[line["label"]], average=None, zero_division=0
        )
        assert [line[part] or 0 for part in ("precision", "recall", "f1", "rows")] == pytest.approx(
            [part[0] for part in theirs]
        )


TAG = st.sampled_from(["O", "B-a", "I-a", "B-from-b", "I-from-b"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.lists(st.tuples(TAG, TAG), min_size=1, max_size=6), min_size=1, max_size=4))
def test_span_f1_is_seqevals(rows):
    truth, predicted = ([[pair[side] for pair in row] for row in rows] for side in (0, 1))

    def spans(tags):
        return [{"start": first, "end": last, "label": name, "text": ""} for first, last, name in chunks(tags)]

    ours = outcomes(*((None, None, spans(one), spans(other)) for one, other in zip(truth, predicted, strict=True)))
    assert (METRICS["span-f1"].score(ours) or 0) == pytest.approx(seqeval_f1(truth, predicted))


def test_exact_match_and_the_tables_by_name():
    rows = outcomes(("a", "a", VOLBEAT, VOLBEAT), ("a", "a", VOLBEAT, []), ("b", "a", [], []))
    assert METRICS["exact-match"].score(rows) == pytest.approx(1 / 3)
    assert [(line["label"], line["semer"], line["exact-match"]) for line in by_label(rows)] == [
        ("a", 0.25, 0.5),
        ("b", 1, 0),
    ]
    assert by_slot(rows) == [{"label": "artist", "rows": 2, "precision": 1, "recall": 0.5, "f1": pytest.approx(2 / 3)}]
