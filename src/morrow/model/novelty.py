"""Lowers a model's confidence on texts that are unlike its training texts. docs/confidence.md explains the method.

Saved models depend on the constants here, so any change to them is a change to the model format.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from morrow.features.byte_grams import ByteGrams, byte_grams, simplified
from morrow.model.learned import fingerprint

SMOOTHING = 1.5  # added to the counts of known and of unknown n-grams, since a very short text is weak evidence
MIN_SHARE = 0.05  # smaller shares of known n-grams differ only by the length of the text
MIN_FAMILIARITY = 1e-3  # above zero, so that the labels keep their order
_TENSORS = ("novelty_grams", "novelty_texts", "novelty_curve")


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    grams: np.ndarray  # the sorted hashes of the training texts' common byte n-grams
    learned: np.ndarray  # the sorted fingerprints of the training texts that would otherwise seem novel
    onset: float  # the novelty up to which confidence is unchanged
    width: float  # the further novelty at which the logits are divided by e

    @classmethod
    def of(cls, tensors: dict[str, np.ndarray]) -> NoveltyDetector | None:
        """Return a saved model's detector. There is none before format 4."""
        if _TENSORS[0] not in tensors:
            return None
        grams, learned, curve = (tensors[name] for name in _TENSORS)
        return cls(grams, learned, *curve.tolist())

    @property
    def tensors(self) -> dict[str, np.ndarray]:
        return dict(zip(_TENSORS, (self.grams, self.learned, np.array([self.onset, self.width])), strict=True))

    def familiarity(self, texts: Sequence[str] | np.ndarray) -> np.ndarray:
        """Return the factor for each text's logits, which falls from 1 toward 0 as its novelty rises."""
        values = novelty(byte_grams([simplified(text) for text in texts]), self.grams)
        return np.array([self._factor(text, value) for text, value in zip(texts, values, strict=True)])

    def unknown_share(self, text: str) -> float:
        """Return the share of one text's n-grams that were not common among the training texts."""
        ((hashes, _),) = byte_grams([simplified(text)])
        return 1 - float(is_in(hashes, self.grams).mean())

    def _factor(self, text: str, value: float) -> float:
        if value <= self.onset or fingerprint(text) in self._learned_set:
            return 1.0
        return max(math.exp(-(((value - self.onset) / self.width) ** 3)), MIN_FAMILIARITY)

    @cached_property
    def _learned_set(self) -> set[int]:
        return set(self.learned.tolist())

    def including(self, earlier: NoveltyDetector | None) -> NoveltyDetector:
        """Return a detector that also knows the n-grams and the texts of an earlier model."""
        if earlier is None:
            return self
        grams, learned = np.union1d(self.grams, earlier.grams), np.union1d(self.learned, earlier.learned)
        return replace(self, grams=grams, learned=learned)


def novelty(chunks: Iterable[ByteGrams], known: np.ndarray) -> list[float]:
    """Return for each text the negative log of the share of its n-grams that are among the sorted hashes `known`."""
    values = []
    for hashes, texts in chunks:
        # These are Python numbers, since further NumPy calls would slow down a request for one text.
        counts = zip(np.bincount(texts, is_in(hashes, known)).tolist(), np.bincount(texts).tolist(), strict=True)
        values += [-math.log(max((found + SMOOTHING) / (size + 2 * SMOOTHING), MIN_SHARE)) for found, size in counts]
    return values


def is_in(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Do what `np.isin` does by binary search, so that one request does not pay for the size of `ordered`."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    return ordered.take(ordered.searchsorted(values), mode="clip") == values
