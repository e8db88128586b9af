"""The online update, on a model that has seen three months of simulated traffic without drift."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import morrow
from morrow.features.precomputed import Features
from morrow.learners import LEARNERS
from morrow.learners.online import OnlineModel
from morrow.learners.online import model as online_model
from morrow.learners.online.regression import RIDGE, PrefixRegression

ROWS = morrow.simulate(months=6, rows_per_month=250, drift=False)
PAST, STREAM, TEST = ROWS[:750], ROWS[750:1150], ROWS[1150:]
OPTIONS = {"finetune": {"epochs": 4, "learning_rate": 3e-3, "head_learning_rate": 1e-2, "from_scratch": True}}


@pytest.fixture(scope="module")
def base(encoder):
    return morrow.train(PAST, encoder=encoder, learner="frozen", strategy="pooled", epochs=20, exact=True)


def start(model, *parts):
    frozen, corpora = model.predictor.as_frozen(), [morrow.read(each) for each in (PAST[-100:], *parts)]
    features = Features(frozen.network.encoder, corpora)
    return OnlineModel(frozen, corpora[0], features), features, *corpora[1:]


def updated(model, rows, step=1000):
    online, features, corpus = start(model, rows)
    for first in range(0, len(rows), step):
        online.update(corpus.take(slice(first, first + step)), features)
    return online


def error(predictor, rows):
    return np.mean(predictor.predict(morrow.read(rows)).labels != [row["label"] for row in rows])


def renamed(rows, names):
    return [
        {
            **row,
            "label": names.get(row["label"], row["label"]),
            "spans": [{**span, "label": names.get(span["label"], span["label"])} for span in row["spans"]],
        }
        for row in rows
    ]


@given(st.integers(0, 99), st.integers(1, 11), st.integers(0, 12))
def test_the_regression_answers_as_if_fitted_on_any_prefix(seed, cut, known):
    draw = np.random.default_rng(seed)
    x, y, query = (draw.normal(size=shape).astype("f") for shape in ((12, 5), (12, 2, 3), (1, 5)))
    regression = PrefixRegression()
    regression.extend(x[:cut] @ x[:cut].T, y[:cut])
    regression.extend(x[cut:] @ x.T, y[cut:])
    found = regression.predict(regression.whiten(query @ x.T) * (np.arange(12) < known))
    ridge = np.linalg.solve(x[:known].T @ x[:known] + RIDGE * np.eye(5), x[:known].T @ y[:known].reshape(known, 6))
    np.testing.assert_allclose(found.ravel(), (query @ ridge).ravel(), atol=1e-4)


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_follows_a_renamed_label(learner, encoder):
    model = morrow.train(PAST, encoder=encoder, learner=learner, strategy="pooled", **OPTIONS.get(learner, {}))
    names = {"PlayMusic": "Music"}
    predictor = updated(model, renamed(STREAM, names)).predictor()
    assert error(predictor, renamed(TEST, names)) < error(model.predictor, TEST) + 0.04
    assert np.mean(predictor.predict(morrow.read(TEST)).labels == "PlayMusic") < 0.02


def test_it_stays_put_when_nothing_has_changed(base):
    before, after = (each.predict(morrow.read(TEST)) for each in (base.predictor, updated(base, STREAM).predictor()))
    truth = [row["label"] for row in TEST]
    assert np.mean(after.labels != truth) < np.mean(before.labels != truth) + 0.02
    assert np.mean(before.labels == after.labels) > 0.85


def test_it_follows_a_burst(base):
    cooling = [row for row in STREAM if row["label"] == "SetCooling"]
    heating = [row for row in STREAM if row["label"] == "SetHeating"]
    for burst, label in ((cooling, "SetCooling"), (heating, "SetHeating")):
        assert updated(base, burst).predictor().predict(morrow.read([{"text": "make it 23 then"}])).labels[0] == label


def test_a_fifth_of_wrong_labels_does_no_harm(base):
    draw = random.Random(0)
    noisy = [{**row, "label": draw.choice(base.labels)} if draw.random() < 0.2 else row for row in STREAM]
    assert error(updated(base, noisy).predictor(), TEST) < error(base.predictor, TEST) + 0.03


def test_it_falls_back_when_the_update_does_worse(base):
    misleading = renamed(STREAM, dict(zip(base.labels, base.labels[1:], strict=False)))
    assert not updated(base, misleading).falls_back
    assert (online := updated(base, misleading + TEST[:20])).falls_back
    rows = morrow.read(TEST)
    assert list(online.predictor().predict(rows).labels) == list(base.predictor.predict(rows).labels)


def test_a_typo_makes_no_class_and_three_texts_do(base):
    rows = [{**row, "label": "Parcel", "spans": [{"start": 0, "end": 2, "label": "shop"}]} for row in STREAM[:3]]
    twice, thrice = (updated(base, each).predictor() for each in ([*rows[:2], rows[0]], rows))
    assert (twice.labels, twice.slots) == (base.labels, base.predictor.slots)
    assert (thrice.labels, thrice.slots) == ([*base.labels, "Parcel"], [*base.predictor.slots, "shop"])


def test_one_correction_changes_the_answer_to_that_text_alone(base):
    row = next(row for row in STREAM if base.predict(row["text"])["confidence"] > 0.9)
    other = next(label for label in base.labels if label != base.predict(row["text"])["label"])
    predictor = updated(base, [{**row, "label": other}]).predictor()
    assert predictor.predict(morrow.read([row])).labels[0] == other
    assert error(predictor, TEST) < error(base.predictor, TEST) + 0.02


def test_a_new_topic_stops_being_unfamiliar(base):
    texts = [f"quux zyxwv jjqkk {word} wvvxq" for word in ["aa", "bb", "cc", "dd", "ee", "ff", "gg", "hh", "ii"]]
    predictor = updated(
        base, [{**STREAM[0], "text": text, "label": "Odd", "spans": []} for text in texts[1:]]
    ).predictor()
    found = predictor.predict(morrow.read([{"text": texts[0]}]))
    assert base.predict(texts[0])["confidence"] < 0.2 and found.labels[0] == "Odd" and found.confidences[0] > 0.5


def test_a_renamed_slot_is_learned(base):
    def found(predictor, slot):
        return sum(span["label"] == slot for row in predictor.predict(morrow.read(TEST)).spans for span in row)

    predictor = updated(base, renamed(STREAM, {"room": "area"})).predictor()
    assert found(predictor, "area") > found(base.predictor, "room") / 3 > found(predictor, "room") / 2


@pytest.mark.parametrize("block", [2048, 64])
def test_a_replay_gives_what_the_predictor_would_have_however_the_rows_were_split(block, base, monkeypatch):
    monkeypatch.setattr(online_model, "BLOCK_ROWS", block)
    rows, known = renamed(STREAM[:150], {"PlayMusic": "Music", "room": "area"}), np.repeat([0, 3, 64, 65, 150], 20)
    online, features, stream, queries = start(base, rows, TEST[:100])
    replayed = online.replay(stream, queries, known, features)
    for size in np.unique(known).tolist():
        predictor = updated(base, rows[:size], step=7).predictor() if size else base.predictor
        expected, own = predictor.predict(queries.take(known == size)), replayed.take(known == size)
        assert list(own.labels) == list(expected.labels)
        np.testing.assert_allclose(own.confidences, expected.confidences, atol=2e-3)
        assert [[span["text"] for span in row] for row in own.spans] == [
            [s["text"] for s in row] for row in expected.spans
        ]


def test_a_rare_new_label_is_counted_across_blocks(base, monkeypatch):
    monkeypatch.setattr(online_model, "BLOCK_ROWS", 20)
    rows = [{**row, "label": "Rare"} if place % 25 == 0 else row for place, row in enumerate(STREAM[:60])]
    assert "Rare" in updated(base, rows).predictor().labels


def test_earlier_blocks_are_remembered(base, monkeypatch):
    monkeypatch.setattr(online_model, "BLOCK_ROWS", 100)
    names = {"PlayMusic": "Music"}
    assert error(updated(base, renamed(STREAM[:301], names)).predictor(), renamed(TEST, names)) < 0.05 + error(
        base.predictor, TEST
    )
