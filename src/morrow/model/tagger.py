"""A small network that gives each word a state from its vector, its spelling and the words around it.

A linear head and a CRF turn those states into spans. Saved models depend on the constants here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from morrow.features.ngrams import positions_in

REACH, DECAY = 12, 0.8  # the words on each side that a layer reads, and the factor by which each further one fades
_FAR = {distance: 0.5 * DECAY ** (distance - 2) for distance in range(2, REACH + 1)}
CONTEXTS = ({0: 1.0}, {-1: 1.0}, {1: 1.0}, {-distance: weight for distance, weight in _FAR.items()}, _FAR)
"""What a layer reads for each word: weighted sums of the states at these offsets from it."""
_OFFSETS = np.array([offset for context in CONTEXTS for offset in context], np.int32)
_WEIGHTS = np.array([weight for context in CONTEXTS for weight in context.values()], np.float32)
_STARTS = np.cumsum([0, *map(len, CONTEXTS[:-1])], dtype=np.int32)


class Layer(NamedTuple):
    """What one layer computed, which training needs for its gradients."""

    inputs: np.ndarray  # [words, contexts * width]
    added: np.ndarray  # [words, width]


@dataclass(frozen=True, eq=False)
class Tagger:
    lexicon: np.ndarray  # the sorted hashes of the lexical features that have an embedding
    embeddings: np.ndarray  # [lexicon + 1, width]; the last row stands for any other feature
    projection: np.ndarray  # [word vector's width, width]
    bias: np.ndarray  # [width]
    layers: np.ndarray  # [depth, contexts * width, width]
    layer_biases: np.ndarray  # [depth, width]

    def states(self, vectors: np.ndarray, features: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
        """Return the states [words, width] of texts with `sizes` words each. `features` is [words, hashes]."""
        return self.forward(vectors, positions_in(self.lexicon, features), context_matrix(sizes))[0]

    def forward(
        self,
        vectors: np.ndarray,
        rows: np.ndarray,
        contexts: sparse.csr_array,
        dropout: Callable[[np.ndarray], np.ndarray] = lambda states: states,
    ) -> tuple[np.ndarray, list[Layer]]:
        """`rows` [words, features] are indices into `embeddings`."""
        states, layers = vectors @ self.projection + self.bias + self.embeddings[rows.T].sum(axis=0), []
        for weights, bias in zip(self.layers, self.layer_biases, strict=True):
            inputs = (contexts @ dropout(states)).reshape(len(states), len(weights))
            layers.append(Layer(inputs, np.maximum(inputs @ weights + bias, 0)))
            states = states + layers[-1].added
        return dropout(states), layers


def context_matrix(sizes: Sequence[int] | np.ndarray) -> sparse.csr_array:
    """Return the matrix [words * contexts, words] that sums each word's `CONTEXTS`, within its own text."""
    ends = np.cumsum(sizes, dtype=np.int32)
    own = np.arange(words := int(ends[-1]), dtype=np.int32)[:, None]
    others = own + _OFFSETS
    inside = (others >= np.repeat(ends - sizes, sizes)[:, None]) & (others < np.repeat(ends, sizes)[:, None])
    kept = np.flatnonzero(inside)
    starts = np.searchsorted(kept, np.append(own * len(_OFFSETS) + _STARTS, inside.size)).astype(np.int32)
    entries = _WEIGHTS[kept % len(_OFFSETS)], others.ravel()[kept], starts
    return sparse.csr_array(entries, shape=(words * len(CONTEXTS), words))
