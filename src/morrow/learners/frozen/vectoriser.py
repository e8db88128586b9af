"""Learns the vocabulary, term weights and embedding centre of one past, and turns rows into model inputs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from morrow.data.corpus import Corpus
from morrow.features.encoder import Encoder
from morrow.features.ngrams import tf_idf
from morrow.features.precomputed import Features
from morrow.learners.frozen.solver import add_by_label
from morrow.learners.privacy import MIN_TEXTS
from morrow.model.heads import LabelHead
from morrow.tasks import SingleLabel

VECTOR_LENGTH = 0.65  # the root mean square norm of the centred embeddings, beside n-gram vectors of norm 1
BIAS_INPUT = 0.3  # the constant input whose weight acts as the bias
MAX_WEIGHTS = 1 << 26  # the limit on n-grams times labels; the rarest n-grams are dropped to meet it
STATIC_BYTES, TAGGER_BYTES = 37e6, 5e6  # what a static model's vectors and heads may take, and a tagger's part of that
MIN_STATIC_GRAMS = 20_000  # but the limit never leaves fewer n-grams than this
TERM_SMOOTHING = 2.0  # the pseudo-count of class priors that keeps a rare n-gram from seeming informative
MIN_TERM_WEIGHT = 0.05  # added to each divergence, so that an uninformative n-gram keeps some weight
CHUNK_ROWS = 4096  # the number of rows that are processed at once


class Inputs(NamedTuple):
    grams: sparse.csr_array
    dense: np.ndarray  # [rows, 1 + width]: BIAS_INPUT, followed by the centred and scaled embedding


class LinearModel(NamedTuple):
    """The weights of one linear base model."""

    of_grams: np.ndarray | None  # [grams, labels]
    of_dense: np.ndarray  # [labels, n], for the first n dense inputs

    def scores(self, inputs: Inputs) -> np.ndarray:
        scores = inputs.dense[:, : self.of_dense.shape[1]] @ self.of_dense.T
        return scores if self.of_grams is None else scores + inputs.grams @ self.of_grams


class Vectoriser:
    """Every row of `past` must have a label. Rows with the same text and label are merged, and their weights added."""

    def __init__(self, features: Features, past: Corpus) -> None:
        self.features, self.names, size = features, past.label_names, len(past.label_names)
        grams, self._counts = features.ngram_counts
        pairs = features.indices(past) * size + SingleLabel.of(past).targets(past)
        _, first, inverse = np.unique(pairs, return_index=True, return_inverse=True)
        self._merged = np.argsort(np.argsort(first))[inverse]
        indices, self.labels = np.divmod(pairs[np.sort(first)], size)
        self.copies = self.merged(np.ones(len(past)))

        seen = self._document_frequencies(indices, self.copies)
        distinct = features.indices(past.take(np.unique(past.text_groups, return_index=True)[1]))
        shared = np.flatnonzero(self._document_frequencies(distinct, np.ones(len(distinct), np.float32)) >= MIN_TEXTS)
        # The commonest n-grams come first, which keeps the most used weights together in the processor's cache.
        self._columns = shared[np.argsort(-seen[shared], kind="stable")[: _max_grams(features.encoder, size)]]
        self._vocabulary = grams[self._columns]
        self._column_of = np.full(len(grams), -1, np.int32)
        self._column_of[self._columns] = np.arange(len(self._columns))
        idf = np.log((1 + len(past)) / (1 + seen[self._columns])) + 1
        self._idf = (idf * self._supervised_term_weights(indices, idf)).astype(np.float32)

        sample = features.vectors[indices[:: 1 + len(indices) // 20_000]]
        self._centre = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        spread = np.sqrt(np.square(sample - self._centre).sum(axis=1).mean())
        self._scale = np.float32(VECTOR_LENGTH / max(spread, 1e-3))
        self.rows = self._inputs(indices)

    def merged(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self._merged, weights).astype(np.float32)

    def inputs(self, rows: Corpus) -> Inputs:
        return self._inputs(self.features.indices(rows))

    def scaled(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self._centre) * self._scale

    def head(self, base_models: Sequence[LinearModel], stacking_weights: np.ndarray) -> LabelHead:
        """Return one linear head that computes the weighted sum of the base models' scores."""
        of_dense = np.zeros((len(base_models[0].of_dense), self.rows.dense.shape[1]), np.float32)
        uses_grams = any(each.of_grams is not None for each in base_models)
        order = np.argsort(self._columns) if uses_grams else self._columns[:0]
        of_grams = np.zeros((len(order), len(of_dense)), np.float32)
        for base_model, weight in zip(base_models, stacking_weights.astype(np.float32), strict=True):
            of_dense[:, : base_model.of_dense.shape[1]] += weight * base_model.of_dense
            if base_model.of_grams is not None:
                of_grams += weight * base_model.of_grams
        of_vectors, bias = self._scale * of_dense[:, 1:].T, np.float32(BIAS_INPUT) * of_dense[:, 0]
        return LabelHead(self._vocabulary[order], self._idf[order], of_grams[order], self._centre, of_vectors, bias)

    def _chunks(self, indices: np.ndarray) -> Iterator[tuple[slice, sparse.csr_array]]:
        for start in range(0, len(indices), CHUNK_ROWS):
            yield slice(start, start + CHUNK_ROWS), self._counts[indices[start : start + CHUNK_ROWS]]

    def _document_frequencies(self, indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return, for each n-gram, the total weight of the texts that contain it."""
        totals = np.zeros((self._counts.shape[1], 1), np.float32)
        for chunk, counts in self._chunks(indices):
            one_label = np.zeros(counts.shape[0], np.int64)
            add_by_label(counts.indptr, counts.indices, None, one_label, weights[chunk], totals)
        return totals[:, 0]

    def _supervised_term_weights(self, indices: np.ndarray, idf: np.ndarray) -> np.ndarray:
        """Return, for each n-gram, the square root of the KL divergence of its labels from the class priors."""
        masses = np.zeros((len(idf) + 1, len(self.names)), np.float32)  # the last row collects dropped n-grams
        for chunk, counts in self._chunks(indices):
            weights = self.copies[chunk] / np.sqrt(np.diff(counts.indptr).clip(1), dtype=np.float32)
            add_by_label(counts.indptr, self._column_of[counts.indices], None, self.labels[chunk], weights, masses)
        priors = (np.bincount(self.labels, self.copies) / self.copies.sum()).astype(np.float32)
        masses = masses[:-1] * idf[:, None] + TERM_SMOOTHING * priors
        masses /= masses.sum(axis=1, keepdims=True)
        return np.sqrt(np.einsum("gk,gk->g", masses, np.log(masses / priors)).clip(0) + MIN_TERM_WEIGHT)

    def _inputs(self, indices: np.ndarray) -> Inputs:
        """Build the inputs in chunks, into arrays that are allocated for all the texts' n-grams, even dropped ones."""
        bounds = self._counts.indptr
        capacity = int((bounds[indices + 1] - bounds[indices]).sum())
        values, columns = np.empty(capacity, np.float32), np.empty(capacity, np.int32)
        starts = np.zeros(len(indices) + 1, bounds.dtype if capacity < 2**31 else np.int64)
        dense = np.full((len(indices), 1 + self.features.vectors.shape[1]), BIAS_INPUT, np.float32)
        for chunk, counts in self._chunks(indices):
            grams = tf_idf(counts.indptr, self._column_of[counts.indices], counts.data, self._vocabulary, self._idf)
            at = starts[chunk.start]
            values[at : at + grams.nnz], columns[at : at + grams.nnz] = grams.data, grams.indices
            starts[1:][chunk] = at + grams.indptr[1:]
            dense[chunk, 1:] = self.scaled(self.features.vectors[indices[chunk]])
        shape = (len(indices), len(self._columns))
        return Inputs(sparse.csr_array((values[: starts[-1]], columns[: starts[-1]], starts), shape=shape), dense)


def _max_grams(encoder: Encoder, labels: int) -> int:
    if not encoder.is_static:
        return MAX_WEIGHTS // labels
    free = STATIC_BYTES - encoder.session.size - TAGGER_BYTES * (encoder.limit is not None)
    return min(MAX_WEIGHTS // labels, max(int(free) // (4 * labels + 12), MIN_STATIC_GRAMS))  # with a hash and an IDF
