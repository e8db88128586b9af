"""The heads over a frozen encoder: a linear model for labels, and a linear model or an MLP for each word's tag."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from morrow.features.ngrams import count_ngrams, positions_in, tf_idf


@dataclass(frozen=True, eq=False)
class LabelHead:
    grams: np.ndarray  # the n-gram vocabulary, as sorted hashes
    idf: np.ndarray
    gram_weights: np.ndarray  # [grams, labels]
    vector_centre: np.ndarray
    vector_weights: np.ndarray  # [width, labels]
    bias: np.ndarray

    @classmethod
    def over_vectors(cls, weights: np.ndarray, bias: np.ndarray) -> LabelHead:
        """Return the head that computes `vectors @ weights + bias` and uses no n-grams."""
        none, origin = np.zeros((0, len(bias)), np.float32), np.zeros(len(weights), np.float32)
        return cls(np.zeros(0, np.uint64), origin[:0], none, origin, weights.astype("f"), bias.astype("f"))

    @classmethod
    def empty(cls, width: int) -> LabelHead:
        """Return the head of a model that has no labels."""
        return cls.over_vectors(np.zeros((width, 0)), np.zeros(0))

    def ngram_inputs(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return the TF-IDF rows [texts, vocabulary]."""
        if not len(self.grams):
            return sparse.csr_array((len(texts), 0), dtype=np.float32)
        starts, grams, counts = count_ngrams(texts)
        return tf_idf(starts, positions_in(self.grams, grams), counts, self.grams, self.idf)

    def ngram_logits(self, texts: Sequence[str]) -> np.ndarray | float:
        """Return the n-grams' contribution to the logits, which needs no encoder."""
        return self.ngram_inputs(texts) @ self.gram_weights if len(self.grams) else 0.0

    def vector_logits(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.vector_centre) @ self.vector_weights + self.bias

    def mixed(self, matrix: np.ndarray) -> LabelHead:
        """Return the head whose logits are this one's times `matrix`."""
        parts = ("gram_weights", "vector_weights", "bias")
        return replace(self, **{name: getattr(self, name) @ matrix.astype(np.float32) for name in parts})

    def scaled(self, scale: float) -> LabelHead:
        return self.mixed(scale * np.eye(len(self.bias)))

    def plus(self, other: LabelHead) -> LabelHead:
        """Return a head that sums both heads' logits. It is inexact if both have n-grams, as this IDF then wins."""
        first, second = (self, other) if len(self.grams) else (other, self)
        grams, idf, weights = first.grams, first.idf, first.gram_weights
        if len(second.grams):
            grams = np.union1d(first.grams, second.grams)
            ours, theirs = (np.searchsorted(grams, each.grams) for each in (first, second))
            idf, weights = np.zeros(len(grams), "f"), np.zeros((len(grams), len(self.bias)), "f")
            idf[theirs], weights[theirs] = second.idf, second.gram_weights
            idf[ours] = first.idf
            weights[ours] += first.gram_weights
        bias = first.bias + second.vector_logits(first.vector_centre)
        return LabelHead(grams, idf, weights, first.vector_centre, self.vector_weights + other.vector_weights, bias)


@dataclass(frozen=True, eq=False)
class WordHead:
    """The sum of a one-hidden-layer ReLU MLP and a linear map. Either part may be empty or zero."""

    word_hidden: np.ndarray  # [width, units]
    word_hidden_bias: np.ndarray
    word_output: np.ndarray  # [units, tags]
    word_weights: np.ndarray  # [width, tags]
    word_bias: np.ndarray

    @classmethod
    def over_vectors(cls, weights: np.ndarray, bias: np.ndarray) -> WordHead:
        weights, bias = weights.astype(np.float32), bias.astype(np.float32)
        return cls(weights[:, :0], bias[:0], weights[:0], weights, bias)

    def vector_logits(self, words: np.ndarray) -> np.ndarray:
        """Return the CRF emissions [words, tags]."""
        hidden = np.maximum(words @ self.word_hidden + self.word_hidden_bias, 0)
        return hidden @ self.word_output + words @ self.word_weights + self.word_bias

    def after(self, matrix: np.ndarray, offset: np.ndarray) -> WordHead:
        """Return the head that applies `words @ matrix + offset` first, and then this head."""
        matrix, offset = matrix.astype(np.float32), offset.astype(np.float32)
        hidden_bias = self.word_hidden_bias + offset @ self.word_hidden
        bias = self.word_bias + offset @ self.word_weights
        return WordHead(matrix @ self.word_hidden, hidden_bias, self.word_output, matrix @ self.word_weights, bias)

    def mixed(self, matrix: np.ndarray) -> WordHead:
        parts = ("word_output", "word_weights", "word_bias")
        return replace(self, **{name: getattr(self, name) @ matrix.astype(np.float32) for name in parts})

    def plus(self, other: WordHead) -> WordHead:
        return WordHead(
            np.hstack([self.word_hidden, other.word_hidden]),
            np.hstack([self.word_hidden_bias, other.word_hidden_bias]),
            np.vstack([self.word_output, other.word_output]),
            self.word_weights + other.word_weights,
            self.word_bias + other.word_bias,
        )
