"""The frozen learner's tagger: its gradients against PyTorch, and what it learns."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torchcrf
from hypothesis import given
from hypothesis import strategies as st

import morrow
from morrow.features.lexical import FEATURES, lexical_features
from morrow.learners.frozen.tagger import TaggerTraining, Words
from morrow.model.tagger import CONTEXTS, context_matrix
from morrow.tasks import Spans

SIZES = np.array([3, 1, 0, 15])


def plain_contexts(sizes):
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.array(
        [
            [context.get(other - word, 0) * (owners[other] == owners[word]) for other in range(len(owners))]
            for word in range(len(owners))
            for context in CONTEXTS
        ]
    ).reshape(len(owners) * len(CONTEXTS), len(owners))


@given(st.lists(st.integers(0, 16), min_size=1, max_size=4))
def test_a_context_stays_within_its_text(sizes):
    np.testing.assert_allclose(context_matrix(sizes).toarray(), plain_contexts(sizes), atol=1e-7)


@pytest.fixture
def batch_and_training():
    random, task = np.random.default_rng(0), Spans(["a", "b"])
    tags = np.array([1, 2, 0, 3, *[0, 3, 4, 4, 1] * 3])
    batch = Words(random.normal(2, 3, (len(tags), 6)).astype("f"), random.integers(0, 9, (len(tags), 7)), tags, SIZES)
    training = TaggerTraining(np.arange(12, dtype=np.uint32), batch.vectors, task.crf, 0)
    for weights in training.weights:
        weights += random.normal(0, 0.05, weights.shape)
    return batch, training


def test_the_gradients_are_those_of_the_crf_loss(batch_and_training):
    batch, training = batch_and_training
    leaves = [
        torch.tensor(np.nan_to_num(each, neginf=-1e3), dtype=float, requires_grad=True) for each in training.weights
    ]
    projection, bias, layers, biases, output, output_bias, start, moves, end, embeddings = leaves
    states = torch.tensor(batch.vectors, dtype=float) @ projection + bias + embeddings[batch.rows].sum(1)
    for weights, offset in zip(layers, biases, strict=True):
        read = (torch.tensor(plain_contexts(SIZES)) @ states).reshape(len(states), -1)
        states = states + (read @ weights + offset).relu()
    crf, scores = torchcrf.CRF(5), {"start_transitions": start, "transitions": moves, "end_transitions": end}
    texts = zip((states @ output + output_bias).split([*SIZES]), torch.tensor(batch.tags).split([*SIZES]), strict=True)
    sum(-torch.func.functional_call(crf, scores, (x[:, None], y[:, None])) for x, y in texts if len(y)).backward()

    gradients, used = training.gradients(batch, dropout=0)
    expected = [each.grad.numpy() for each in leaves]
    assert not np.delete(expected[-1], used, axis=0).any()
    for ours, theirs in zip(gradients, [*expected[:-1], expected[-1][used]], strict=True):
        assert np.abs(theirs).max() > 0.1
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


def test_the_result_gives_raw_vectors_the_emissions_of_standardised_ones(batch_and_training):
    batch, training = batch_and_training
    states, _ = training.tagger.forward(training._scaler(batch.vectors), batch.rows, context_matrix(SIZES))
    tagger, head, _ = training.result(batch)
    own = tagger.states(batch.vectors, batch.rows.astype(np.uint32), SIZES)
    expected = states @ training.output + training.output_bias
    np.testing.assert_allclose(head.vector_logits(np.hstack([batch.vectors, own])), expected, atol=1e-4)
    assert own.var(axis=0).sum() == pytest.approx(batch.vectors.var(axis=0).sum(), rel=1e-3)


def trips(places, month, kinds=("origin", "destination")):
    return [
        {"text": f"go from [{a}]({kinds[0]}) to [{b}]({kinds[1]}) now", "time": f"2024-{month:02}-15"}
        for a in places
        for b in places
    ]


@pytest.fixture(scope="module")
def model(encoder):
    rows = trips(["rome", "oslo", "new york", "bern", "lima", "san juan"], 1) + trips(["zyxxqj"], 1)
    return morrow.train(rows, preset="fast", encoder=encoder)


def test_a_new_name_gets_the_slot_of_its_context(model):
    spans = model.predict("go from paris to cairo now")["spans"]
    assert [(span["text"], span["label"]) for span in spans] == [("paris", "origin"), ("cairo", "destination")]


def test_a_rare_word_gets_no_embedding(model):
    (tagger,) = model.predictor.network.taggers
    common, rare = lexical_features(["rome zyxxqj"], [[(0, 4), (5, 11)]])
    assert np.isin(common, tagger.lexicon).all() and not np.isin(rare[: FEATURES - 1], tagger.lexicon).any()


def test_further_taggers_change_nothing_until_a_head_reads_them(model):
    network, rows = model.predictor.network, morrow.read([{"text": "go from paris to cairo now"}, {"text": "oslo"}])
    other = replace(network.taggers[0], bias=network.taggers[0].bias + 1)
    wider = replace(model.predictor, network=network.with_taggers([other], [other, other]))
    np.testing.assert_allclose(wider.scores(rows).span_log_odds, model.predictor.scores(rows).span_log_odds, atol=1e-3)


def test_row_weights_decide_between_annotations_that_conflict(encoder):
    places = ["rome", "oslo", "bern", "lima", "kiev", "nice"]
    rows = trips(places, 1) * 2 + trips(places, 12, kinds=("start", "destination"))
    for options, slot in [({"strategy": "pooled"}, "origin"), ({"strategy": "decay", "half_life": 1}, "start")]:
        trained = morrow.train(rows, preset="fast", encoder=encoder, **options)
        assert trained.predict("go from rome to oslo now")["spans"][0]["label"] == slot


def test_spans_on_texts_without_a_word_are_not_learned(encoder):
    rows = [{"text": text, "label": text} for text in ("play", "stop")]
    rows.append({"text": "\u200b\u200b", "spans": [{"start": 0, "end": 1, "label": "name"}]})
    assert morrow.train(rows, preset="fast", encoder=encoder).manifest["slots"] == []
