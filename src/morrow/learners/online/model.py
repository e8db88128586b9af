"""A trained model together with what it has learned since. The backtest, the server and `adapt` use it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from morrow.data.corpus import Corpus, objects
from morrow.features.precomputed import Features
from morrow.features.words import Offsets
from morrow.learners.online.anchoring import Anchoring
from morrow.learners.online.familiarity import FamiliarityUpdate
from morrow.learners.online.labels import BASE, PRIORS, LabelUpdate, NewLabels, fixed_priors
from morrow.learners.online.reaction import MIN_TEXTS, Reaction
from morrow.learners.online.spans import SpanUpdate
from morrow.learners.scaling import Scaler
from morrow.model.predictor import Predictor
from morrow.model.scores import Predictions, tempered
from morrow.tasks import SingleLabel

BLOCK_ROWS = 2048  # after this many labels their update is merged into the model, which bounds time and memory
STEP_ROWS = 256  # the most rows that are processed at once
REFERENCE_ROWS = 256  # the number of the history's latest rows on which the encoder's vectors are centred and scaled
TEXT_NORM, WORD_NORM = 0.9, 1.0  # the norms of those vectors, beside n-gram vectors of norm 1


class OnlineModel:
    """Its state follows from the rows that it was given and their order, however they were split between calls.

    All rows must have their periods in the model's calendar, and `features` must be those of `frozen`'s encoder.
    """

    def __init__(
        self, frozen: Predictor, reference: Corpus, features: Features, anchoring: Anchoring | None = None
    ) -> None:
        """`frozen` is the trained model as heads over a fixed encoder, and `reference` has some of its latest rows.

        Give an `anchoring` if the new rows are no fair sample. The reference rows are then the anchors, so that only
        texts like the new ones change.
        """
        self._original, encoding = frozen, features.encoding(reference)
        self._scaler, self._anchoring = Scaler.of(encoding.vectors, TEXT_NORM), anchoring
        self._anchors = reference.take(reference.labelled), features
        priors = fixed_priors(anchoring.label_weight) if anchoring else list(PRIORS.values())
        self._reaction = Reaction(priors, fixed=bool(anchoring))
        self._new_labels = NewLabels({}, anchoring.min_texts if anchoring else MIN_TEXTS)
        self._start_block(frozen)
        self._spans = None
        if frozen.slots:
            network = frozen.network.as_frozen()
            scaler = Scaler.of(words := np.concatenate(network.word_inputs(reference.texts, encoding)), WORD_NORM)
            self._spans = SpanUpdate(network, scaler, anchoring)
            if anchoring:
                self._spans.anchor(words)

    @property
    def falls_back(self) -> bool:
        """Whether the trained model gives the labels, because the update did worse."""
        return self._reaction.falls_back

    def update(self, rows: Corpus, features: Features) -> None:
        """Learn from newly annotated rows. A model ignores labels, or spans, if it was trained without any."""
        if self._original.labels:
            self._learn_labels(rows.take(rows.labelled), features)
        if self._spans:
            list(self._learning_spans(rows, features))

    def predictor(self) -> Predictor:
        model = self._with_labels(lasting=False)
        if not self._spans:
            return model
        return replace(model, network=replace(self._spans.network(), head=model.network.as_frozen().head))

    def replay(self, rows: Corpus, queries: Corpus, known: np.ndarray, features: Features) -> Predictions:
        """Update a new model from `rows`, and predict each query as `predictor` would have after `known` of them.

        `known` must not fall from one query to the next.
        """
        rows = rows.take(slice(known[-1]))
        spans = self._replay_spans(rows, queries, known, features) if self._spans else [[] for _ in known]
        if not self._original.labels:
            return Predictions(*SingleLabel([]).decode(np.zeros((len(queries), 0))), objects(spans))
        rows, known = rows.take(rows.labelled), np.r_[0, np.cumsum(rows.labelled)][known]
        decoded, done = [], 0
        for start in range(0, max(len(rows), 1), BLOCK_ROWS):
            self._learn_labels(rows.take(slice(start, start + BLOCK_ROWS)), features)
            end = int(np.searchsorted(known, start + BLOCK_ROWS, "right"))
            for part in (slice(first, min(first + STEP_ROWS, end)) for first in range(done, end, STEP_ROWS)):
                logits = self._labels.logits(queries.take(part), features, known[part] - start)
                if self._familiarity:
                    logits = tempered(logits, self._familiarity.familiarity(queries.texts[part], known[part] - start))
                decoded.append(SingleLabel(self._labels.names).decode(logits))
            done = end
        labels, confidences = map(np.concatenate, zip(*decoded, strict=True))
        return Predictions(labels, confidences, objects(spans))

    def _start_block(self, model: Predictor) -> None:
        self._reaction.weights = np.where(np.arange(len(PRIORS)) == BASE, 1, self._reaction.weights)
        self._labels = LabelUpdate(model, self._original, self._scaler, self._reaction, self._new_labels)
        self._familiarity = FamiliarityUpdate(model.novelty) if model.novelty else None
        if self._anchoring and model.labels:
            self._labels.anchor(*self._anchors, self._anchoring.anchor_ridge)

    def _with_labels(self, lasting: bool) -> Predictor:
        novelty = self._familiarity.detector() if self._familiarity else None
        return replace(self._labels.predictor(lasting), novelty=novelty)

    def _learn_labels(self, rows: Corpus, features: Features) -> None:
        done = 0
        while done < len(rows):
            if len(self._labels) == BLOCK_ROWS:
                self._start_block(self._with_labels(lasting=True))
            part = rows.take(slice(done, done + min(STEP_ROWS, BLOCK_ROWS - len(self._labels))))
            self._labels.learn(part, features)
            if self._familiarity:
                self._familiarity.learn(list(part.texts))
            done += len(part)

    def _learning_spans(self, rows: Corpus, features: Features) -> Iterator[None]:
        """Learn the spans of one row for each step of the iterator."""
        assert self._spans
        columns = rows.texts, rows.times.view(np.int64).tolist(), rows.spans, self._words(rows, features)
        for text, time, spans, (words, offsets) in zip(*columns, strict=True):
            if spans is not None:
                self._spans.learn(text, time, (words, offsets, spans))
            yield

    def _replay_spans(self, rows: Corpus, queries: Corpus, known: np.ndarray, features: Features) -> list[list[dict]]:
        assert self._spans
        learning, encoded, found = (
            self._learning_spans(rows, features),
            self._words(queries, features),
            list[list[dict]](),
        )
        sizes, counts = np.unique(known, return_counts=True)
        for arrived, waiting in zip(np.diff(sizes, prepend=0).tolist(), counts.tolist(), strict=True):
            list(islice(learning, arrived))
            network = self._spans.network()
            for first in range(0, waiting, STEP_ROWS):
                words, offsets = zip(*islice(encoded, min(STEP_ROWS, waiting - first)), strict=True)
                texts = list(queries.texts[len(found) : len(found) + len(words)])
                found += network.spans.decode(texts, list(offsets), network.emissions(words))[0]
        return found

    def _words(self, rows: Corpus, features: Features) -> Iterator[tuple[np.ndarray, Offsets]]:
        """Yield the word head's inputs for each row and their offsets, without holding all of them in memory."""
        network = self._original.network.as_frozen()
        for start in range(0, len(rows), STEP_ROWS):
            encoding = features.encoding(part := rows.take(slice(start, start + STEP_ROWS)))
            yield from zip(network.word_inputs(part.texts, encoding), encoding.offsets, strict=True)
