"""Fits the two heads on one past: n-grams alone, and n-grams together with the encoder's vectors."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from morrow.data.corpus import Corpus
from morrow.encoders.ngrams import tf_idf
from morrow.learners.frozen.features import Features
from morrow.learners.frozen.solver import solve
from morrow.model.frozen import FrozenNetwork

COST = 1.0  # of a row's loss against the weights' size, at the mean weight
VECTOR_LENGTH = 0.65  # of a centred embedding, beside n-grams of length 1
BIAS_INPUT = 0.3
SMALL_DATA = 1000  # rows below which an n-gram that was seen once is kept
MAX_WEIGHTS = 1 << 26  # n-grams times labels; the rarest n-grams go first
RESPONSE_ROWS, RESPONSE_RANGE = 10_000, (1, 5)

Inputs = tuple[sparse.csr_array, np.ndarray]


@dataclass(frozen=True, eq=False)
class Heads:
    kept: np.ndarray  # the past's labels that had any weight
    weights: list[tuple[np.ndarray, np.ndarray]]  # for each head: [grams, kept] and [kept, dense]

    def scores(self, inputs: Inputs) -> np.ndarray:
        """[heads, rows, kept]."""
        grams, dense = inputs
        return np.stack([grams @ of_grams + dense[:, : rest.shape[1]] @ rest.T for of_grams, rest in self.weights])


class Design:
    """The vocabulary, IDF, centring and label set of one past, and its rows in those terms."""

    def __init__(self, features: Features, past: Corpus, seed: int) -> None:
        self._features, self._seed = features, seed
        size = len(past.label_names)
        # A text that repeats with one label is one row with their weights added.
        pairs = features.places(past.texts) * size + past.label_codes
        _, first, inverse = np.unique(pairs, return_index=True, return_inverse=True)
        self._merged = np.argsort(np.argsort(first))[inverse]
        first = np.sort(first)
        places, self._labels = pairs[first] // size, pairs[first] % size

        counts = features.counts[places]
        seen = np.bincount(counts.indices, np.repeat(np.bincount(self._merged), np.diff(counts.indptr)))
        enough = np.count_nonzero(seen >= (1 if len(past) < SMALL_DATA else 2))
        # Commonest first, which keeps the busiest weights together in the processor's cache.
        self._columns = np.argsort(-seen, kind="stable")[: min(enough, MAX_WEIGHTS // size)]
        self._idf = (np.log((1 + len(past)) / (1 + seen[self._columns])) + 1).astype(np.float32)
        self._renumber = np.full(len(features.grams), -1, np.int32)
        self._renumber[self._columns] = np.arange(len(self._columns))

        vectors = features.vectors[places]
        self._centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        spread = np.sqrt(np.square(vectors - self._centre).sum(axis=1).mean())
        self._scale = np.float32(VECTOR_LENGTH / max(spread, 1e-3))
        self._rows = self._inputs(counts, vectors)
        self._pooled: tuple[Heads, list[np.ndarray]] | None = None

    def inputs(self, texts: np.ndarray) -> Inputs:
        places = self._features.places(texts)
        return self._inputs(self._features.counts[places], self._features.vectors[places])

    def fit(self, weights: np.ndarray) -> Heads:
        """Any other weighting starts from the solution for equal weights."""
        equal = np.bincount(self._merged).astype(np.float32)
        if self._pooled is None:
            duals = [np.zeros((len(equal), self._labels.max() + 1), np.float32) for _ in range(2)]
            self._pooled = self._solve(equal, np.unique(self._labels), duals), duals
        if np.ptp(weights) == 0:
            return self._pooled[0]
        merged = np.bincount(self._merged, weights * weights.sum() / np.square(weights).sum()).astype(np.float32)
        kept = np.unique(self._labels[merged > 0])
        starts = [np.ascontiguousarray(duals[:, kept] * (merged / equal)[:, None]) for duals in self._pooled[1]]
        return self._solve(merged, kept, starts)

    def response(self, heads: Heads, weights: np.ndarray, blend: np.ndarray) -> float:
        """How far these weights moved the logits, for each unit that they moved the log label shares.

        By Bayes' rule it would be 1, but a large-margin head moves further. It is the least-squares slope
        over the past's rows, where each row counts the labels that it is torn between.
        """
        sizes = (np.bincount(self._labels[self._merged], each) for each in (weights, np.ones(len(weights))))
        shift = np.log(np.divide(*sizes))
        sample = np.unique(np.linspace(0, len(self._labels) - 1, RESPONSE_ROWS).astype(int))
        inputs = (self._rows[0][sample], self._rows[1][sample])
        before, after = (np.tensordot(blend, each.scores(inputs), 1) for each in (self.fit(np.ones(1)), heads))
        chances = softmax(before, axis=1)
        pull = chances * (shift - (chances @ shift)[:, None])
        return float(np.clip((pull * (after - before)).sum() / max((pull * shift).sum(), 1e-9), *RESPONSE_RANGE))

    def network(self, heads: Heads, blend: np.ndarray) -> FrozenNetwork:
        """One linear map that gives the blend of the heads' scores."""
        (words, words_bias), (joint, joint_dense) = heads.weights
        of_vectors = blend[1] * self._scale * joint_dense[:, 1:].T
        bias = BIAS_INPUT * (blend[0] * words_bias[:, 0] + blend[1] * joint_dense[:, 0])
        order = np.argsort(self._columns)
        return FrozenNetwork(
            self._features.graph,
            {
                "grams": self._features.grams[self._columns[order]],
                "idf": self._idf[order],
                "gram_weights": (np.float32(blend[0]) * words + np.float32(blend[1]) * joint)[order],
                "vector_centre": self._centre,
                "vector_weights": of_vectors.astype(np.float32),
                "bias": bias.astype(np.float32),
            },
        )

    def _inputs(self, counts: sparse.csr_array, vectors: np.ndarray) -> Inputs:
        vocabulary = self._features.grams[self._columns]
        grams = tf_idf(counts.indptr, self._renumber[counts.indices], counts.data, vocabulary, self._idf)
        bias = np.full((len(vectors), 1), BIAS_INPUT, np.float32)
        return grams, np.hstack([bias, (vectors - self._centre) * self._scale])

    def _solve(self, weights: np.ndarray, kept: np.ndarray, duals: list[np.ndarray]) -> Heads:
        grams, dense = self._rows
        labels = np.searchsorted(kept, self._labels)
        return Heads(
            kept,
            [
                solve(grams, part, labels, COST * weights, start, self._seed)
                for part, start in zip((dense[:, :1].copy(), dense), duals, strict=True)
            ],
        )
