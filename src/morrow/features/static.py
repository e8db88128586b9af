"""Static token vectors, which stand in for a transformer: a text's vector is a weighted sum of its tokens' vectors.

Saved models depend on the rules here, so any change to them is a change to the model format.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy
from scipy import sparse

from morrow.features.encoder_files import EncoderFiles
from morrow.features.ngrams import distinct_if_many
from morrow.features.words import Offsets, split_words

STATIC_TOKENIZER, TABLE = "static-tokenizer.json", "static.safetensors"
STEP = 0.335  # between neighbouring levels, in standard deviations; the best for 16 levels of a normal distribution
_LEVELS = np.stack(np.divmod(np.arange(256), 16), axis=1).astype(np.float32) - 7.5  # the two that each byte holds


class Table(NamedTuple):
    """A vector for each token, in four bits a dimension."""

    codes: np.ndarray  # [tokens, width / 2]
    steps: np.ndarray  # [width]
    weights: np.ndarray  # [tokens]

    @classmethod
    def of(cls, vectors: np.ndarray, weights: np.ndarray) -> Table:
        """Quantise centred vectors of an even width."""
        steps = (STEP * vectors.std(axis=0)).clip(1e-9).astype(np.float32)
        levels = (np.floor(vectors / steps) + 8).clip(0, 15).astype(np.uint8)
        return cls(16 * levels[:, ::2] + levels[:, 1::2], steps, weights.astype(np.float16))

    def sums(self, sequences: Sequence[Sequence[int]]) -> np.ndarray:
        """Return the weighted sum [sequences, width] of each sequence's vectors."""
        tokens, members = _memberships(sequences)
        vectors = _LEVELS.take(self.codes[tokens], axis=0).reshape(len(tokens), len(self.steps))
        return members @ (vectors * self.weights[tokens, None].astype(np.float32)) * self.steps


class StaticVectors(EncoderFiles):
    names = (STATIC_TOKENIZER, TABLE)
    tokenizer_name = STATIC_TOKENIZER

    @cached_property
    def table(self) -> Table:
        return Table(**safetensors.numpy.load(self.read(TABLE)))

    def opened(self) -> Self:
        _ = self.table
        return super().opened()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Return unit vectors [texts, width], or zeros for a text without tokens."""
        encoded = self.tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        return unit_rows(self.table.sums([each.ids for each in encoded]))

    def embed_words(self, texts: Sequence[str]) -> tuple[np.ndarray, list[np.ndarray], list[Offsets]]:
        """Return the texts' unit vectors, those of each text's words, and the words' offsets."""
        offsets, words, tokens = split_words(self.tokenizer, texts)
        sums = self.table.sums(tokens)
        used, members = _memberships(words)
        word_vectors = unit_rows(sums)
        return unit_rows(members @ sums[used]), [word_vectors.take(own, axis=0) for own in words], offsets


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + np.float32(1e-20))[:, None]


def _memberships(sequences: Sequence[Sequence[int]]) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the numbers that occur in the sequences, and a matrix [sequences, those] that sums over each sequence."""
    starts = np.fromiter(accumulate(map(len, sequences), initial=0), np.int32)
    distinct, columns = distinct_if_many(np.fromiter(chain.from_iterable(sequences), np.int32))
    entries = np.ones(len(columns), np.float32), columns.astype(np.int32), starts
    return distinct, sparse.csr_array(entries, shape=(len(sequences), len(distinct)))
