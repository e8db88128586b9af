"""Trains a `Tagger` together with its linear head and its CRF, by backpropagation in NumPy."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from morrow.learners.frozen.tagger_kernels import adam_step, crf_gradients
from morrow.learners.scaling import Scaler
from morrow.model.heads import WordHead
from morrow.model.tagger import CONTEXTS, Tagger, context_matrix
from morrow.tasks.crf import CrfParameters

WIDTH, DEPTH = 96, 2
RATE, SPARSE_RATE = 4e-3, 2e-2  # the peak learning rates: of the matrices, and of the embeddings and the CRF
WARMUP = 0.05  # the share of the steps before the rates peak
DROPOUT = 0.2
WORD_DROPOUT = 0.25  # the share of words whose spelling is hidden, and of those whose vector is, as if they were new
INPUT_NORM = 8.0  # of the centred word vectors


class Words(NamedTuple):
    """The words of some texts, one text after another."""

    vectors: np.ndarray  # [words, width]
    rows: np.ndarray  # [words, lexical features]: indices into the embeddings
    tags: np.ndarray
    sizes: np.ndarray  # the number of words in each text

    def take(self, texts: np.ndarray, starts: np.ndarray) -> Words:
        """Return the words of these texts, given the index of every text's first word."""
        sizes = self.sizes[texts]
        words = np.repeat(starts[texts] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        return Words(self.vectors[words], self.rows[words], self.tags[words], sizes)


class TaggerTraining:
    """The weights in training. They take standardised word vectors, and `result` folds that into them."""

    def __init__(self, lexicon: np.ndarray, sample: np.ndarray, crf: CrfParameters, seed: int) -> None:
        """`sample` holds some word vectors, and `crf` says which tag sequences are legal."""
        self.random = random = np.random.default_rng(seed)
        self._scaler = Scaler.of(sample, INPUT_NORM)

        def normal(deviation: float, *shape: int) -> np.ndarray:
            return deviation * random.standard_normal(shape, np.float32)

        inputs, tags = len(CONTEXTS) * WIDTH, len(crf.start)
        self.tagger = Tagger(
            lexicon,
            embeddings=normal(0.05, len(lexicon) + 1, WIDTH),
            projection=normal(0.5 / INPUT_NORM, sample.shape[1], WIDTH),
            bias=normal(0, WIDTH),
            layers=normal(inputs**-0.5, DEPTH, inputs, WIDTH),
            layer_biases=normal(0, DEPTH, WIDTH),
        )
        self.output, self.output_bias, self.crf = normal(0.02, WIDTH, tags), normal(0, tags), copy.deepcopy(crf)

    @property
    def weights(self) -> list[np.ndarray]:
        """The trained arrays, in the order of `gradients`."""
        tagger = self.tagger
        dense = [tagger.projection, tagger.bias, tagger.layers, tagger.layer_biases, self.output, self.output_bias]
        return [*dense, *self.crf, tagger.embeddings]

    def run(self, batches: Iterable[Words], steps: int, rate_scale: float = 1.0) -> None:
        """Train with Adam for about `steps` batches. An embedding is updated only in a batch that has its feature."""
        matrices = [each.reshape(-1, each.shape[-1]) for each in self.weights]
        moments = [np.zeros((2, *each.shape), np.float32) for each in matrices]
        rates = [RATE] * (len(matrices) - 4) + [SPARSE_RATE] * 4
        for step, batch in enumerate(batches, 1):
            share = rate_scale * max(min(step / steps / WARMUP, 1 - step / steps), 0.01)
            gradients, used = self.gradients(self._with_words_hidden(batch), DROPOUT)
            for matrix, (means, squares), gradient, rate in zip(matrices, moments, gradients, rates, strict=True):
                rows = used if matrix is matrices[-1] else np.arange(len(matrix))
                adam_step(matrix, means, squares, rows, gradient.reshape(len(rows), -1), share * rate)

    def gradients(self, batch: Words, dropout: float) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the gradients of the summed negative log-likelihood, and the embeddings' rows that theirs covers."""
        tagger, contexts, masks = self.tagger, context_matrix(batch.sizes), []

        def dropped(states: np.ndarray) -> np.ndarray:
            masks.append((self.random.random(states.shape, np.float32) >= dropout) / np.float32(1 - dropout))
            return states * masks[-1]

        states, layers = tagger.forward(batch.vectors, batch.rows, contexts, dropped)
        emissions = (states @ self.output + self.output_bias).astype(np.float64)
        odds = np.exp((emissions - emissions.max(axis=1, keepdims=True)).clip(-100))
        found = crf_gradients(odds, batch.tags, batch.sizes, *(np.exp(each, dtype=np.float64) for each in self.crf))
        errors, *of_crf = (np.where(np.abs(each) < 1e-10, 0, each).astype(np.float32) for each in found)

        of_states = errors @ self.output.T * masks.pop()
        of_layers, of_biases = np.empty_like(tagger.layers), np.empty_like(tagger.layer_biases)
        for depth, layer in reversed(list(enumerate(layers))):
            of_added = of_states * (layer.added > 0)
            of_layers[depth], of_biases[depth] = layer.inputs.T @ of_added, of_added.sum(axis=0)
            of_states += contexts.T @ (of_added @ tagger.layers[depth].T).reshape(-1, states.shape[1]) * masks.pop()

        used, columns = np.unique(batch.rows.ravel(), return_inverse=True)
        starts = np.arange(0, len(columns) + 1, batch.rows.shape[1])
        of_embeddings = sparse.csc_array((np.ones(len(columns), np.float32), columns, starts)) @ of_states
        of_input = [batch.vectors.T @ of_states, of_states.sum(axis=0)]
        return [*of_input, of_layers, of_biases, states.T @ errors, errors.sum(axis=0), *of_crf, of_embeddings], used

    def result(self, sample: Words) -> tuple[Tagger, WordHead, CrfParameters]:
        """Return the tagger for raw word vectors, with a head over each word's vector followed by its state.

        The states are scaled to the spread of the `sample`'s vectors, so that an online update weighs both alike.
        """
        projection = self._scaler.scale * self.tagger.projection
        tagger = replace(self.tagger, projection=projection, bias=self.tagger.bias - self._scaler.centre @ projection)
        states, _ = tagger.forward(sample.vectors, sample.rows, context_matrix(sample.sizes))
        scale = Scaler.of(states, INPUT_NORM).scale / self._scaler.scale
        additive = ("embeddings", "projection", "bias", "layer_biases")  # ReLU layers commute with a positive scale
        tagger = replace(tagger, **{name: scale * getattr(tagger, name) for name in additive})
        weights = np.vstack([np.zeros((len(projection), len(self.output_bias))), self.output / scale])
        return tagger, WordHead.over_vectors(weights, self.output_bias), self.crf

    def _with_words_hidden(self, batch: Words) -> Words:
        """Standardise the vectors, and apply word dropout. A word keeps its shape, which is its last feature."""
        without_vector, without_spelling = self.random.random((2, len(batch.tags))) < WORD_DROPOUT
        vectors, rows = self._scaler(batch.vectors), batch.rows.copy()
        vectors[without_vector], rows[without_spelling, :-1] = 0, -1
        return batch._replace(vectors=vectors, rows=rows % len(self.tagger.embeddings))
