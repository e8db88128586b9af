"""Treats labels and spans as one problem: classifying vectors (points) of texts or of words, old and new."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from morrow.adaptation.base import Case, Method
from morrow.adaptation.mlp import fit_mlp
from morrow.data.corpus import Corpus
from morrow.features.precomputed import Features
from morrow.learners.frozen.solver import solve
from morrow.learners.frozen.spans import tags_of
from morrow.model.heads import LabelHead, WordHead
from morrow.model.network import FrozenNetwork
from morrow.model.predictor import Predictor
from morrow.tasks import SingleLabel, Spans

MAX_ROWS = 6000  # the most rows to use from the history, and from the unlabelled new rows
MAX_CHARACTERS = 200_000  # the same limit for spans, in characters because each word has a vector
MIN_ROWS = 20  # this many of the latest rows of each label or slot are always kept, however old
LOGIT_SCALE = 5.0  # the factor on the large-margin head's logits

Learn = Callable[[np.ndarray, np.ndarray, int], WordHead]
"""Fits a classifier, given vectors, their classes and the number of classes."""


class Points(NamedTuple):
    vectors: np.ndarray
    classes: np.ndarray  # -1 where unlabelled
    steps: np.ndarray  # each point's period; new rows get the largest integer, so that they come last
    size: int  # the number of classes

    def take(self, which: np.ndarray) -> Points:
        return Points(self.vectors[which], self.classes[which], self.steps[which], self.size)

    @property
    def new(self) -> np.ndarray:
        return self.steps == np.iinfo(np.int64).max


class PointsMethod(Method):
    """A method that uses only the encoder's vectors. Its models have no n-grams and no logit adjustment for time."""

    tried_by_auto = False  # in the benchmarks all of them are far behind `keep`

    def fit(self, case: Case, points: Points, learn: Learn) -> WordHead:
        raise NotImplementedError

    def repair(self, case: Case) -> Predictor:
        labels, slots = case.known.label_names, case.known.slot_names
        network = FrozenNetwork(case.features.encoder, LabelHead.empty(case.features.width))
        if labels:
            linear = self.fit(case, case.once(label_points), partial(_linear, seed=case.settings.seed))
            network = replace(network, head=LabelHead.over_vectors(linear.word_weights, linear.word_bias))
        if slots:
            word_head = self.fit(case, case.once(word_points), partial(fit_mlp, seed=case.settings.seed))
            network = replace(network, word_head=word_head, spans=Spans(slots))
        return Predictor.of(network, labels, case.history.calendar, case.target)


def label_points(case: Case) -> Points:
    history = case.history.take(case.history.labelled)
    history = history.take(_subsample(len(history), MAX_ROWS, [[label] for label in history.labels]))
    new = case.new.take(case.new.labelled | _subsample(len(case.new), MAX_ROWS))
    rows, task = history.followed_by(new), SingleLabel.of(case.known)
    vectors = case.features.encoding(rows, words=False).vectors
    return Points(vectors, task.targets(rows), _steps(history, new), len(task.names))


def word_points(case: Case) -> Points:
    history, slots = case.history.take(case.history.tagged), case.known.slot_names
    row_slots = [[span.label for span in row] for row in history.spans]
    history = history.take(_subsample(len(history), _row_limit(history), row_slots))
    new = case.new.take(case.new.tagged | _subsample(len(case.new), _row_limit(case.new)))
    return words_of(case.features, history.followed_by(new), Spans(slots), _steps(history, new))


def words_of(features: Features, rows: Corpus, task: Spans, steps: np.ndarray) -> Points:
    """Return the rows' words with their tags. `steps` has a number for each row."""
    _, words, offsets = features.encoding(rows)
    steps = np.repeat(steps, [*map(len, words)])
    return Points(np.concatenate(words), tags_of(task, offsets, rows), steps, len(task.tags))


def latest(rows: Corpus) -> Corpus:
    """Return the latest rows, limited so that their word vectors fit in memory."""
    return rows.latest(_row_limit(rows))


def _row_limit(rows: Corpus) -> int:
    return max(1, MAX_CHARACTERS * len(rows) // max(sum(map(len, rows.texts)), 1))


def _subsample(size: int, most: int, names: list[list[str]] | None = None) -> np.ndarray:
    """Return a mask of `most` random rows, plus the last `MIN_ROWS` rows of each label or slot in `names`."""
    kept, seen = np.random.default_rng(0).permutation(size) < most, dict[str, int]()
    for row, row_names in reversed(list(enumerate(names or []))):
        for name in row_names:
            seen[name] = seen.get(name, 0) + 1
            kept[row] |= seen[name] <= MIN_ROWS
    return kept


def _steps(history: Corpus, new: Corpus) -> np.ndarray:
    return np.r_[history.periods, np.full(len(new), np.iinfo(np.int64).max)]


def _linear(vectors: np.ndarray, classes: np.ndarray, size: int, seed: int) -> WordHead:
    """Fit the frozen learner's large-margin head on the vectors alone, without n-grams."""
    scale = 1 / max(np.sqrt(np.square(vectors).sum(axis=1).mean()), 1e-6)
    dense = np.c_[vectors * scale, np.ones(len(vectors))].astype(np.float32)
    none, ones = sparse.csr_array((len(dense), 0), dtype=np.float32), np.ones(len(dense), np.float32)
    weights = LOGIT_SCALE * solve(none, dense, classes, ones, np.zeros((len(dense), size), np.float32), seed)[1].T
    return WordHead.over_vectors(weights[:-1] * scale, weights[-1])
