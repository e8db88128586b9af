"""Fingerprints of the texts that a model learned from, which let `evaluate` leave those texts out.

Saved models hold these fingerprints, so any change to them is a change to the model format.
"""

import re
import zlib
from array import array
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from morrow.data.corpus import Corpus, normalised
from morrow.features.words import UNSPACED

WORD_CLASSES = 4096
_WORD = regex.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_SPACE_IN_NUMBER = re.compile(r"(?<=\d) (?=\d)")
_CODE = re.compile(r"[\d@]")


class LearnedRows(NamedTuple):
    """The training texts' sorted fingerprints. A dated row is told apart from later rows by its period alone."""

    dated: np.ndarray
    undated: np.ndarray
    one_off_share: np.ndarray  # [1]: the share of rows with a unique text, which estimates how many later texts are new

    @classmethod
    def of(cls, rows: Corpus) -> LearnedRows:
        found, undated = fingerprints(rows.texts), rows.undated | (rows.calendar.kind == "none")
        one_offs = np.sum(np.unique(found, return_counts=True)[1] == 1)
        return cls(np.unique(found[~undated]), np.unique(found[undated]), np.array([one_offs / len(rows)]))

    @property
    def texts(self) -> np.ndarray:
        """All the fingerprints, unsorted. A text with both dated and undated rows has two."""
        return np.r_[self.dated, self.undated]

    def including(self, earlier: LearnedRows) -> LearnedRows:
        dated, undated = np.union1d(self.dated, earlier.dated), np.union1d(self.undated, earlier.undated)
        return self._replace(dated=dated, undated=undated)


def fingerprints(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    word_class = cache(_word_class)
    return np.array([fingerprint(text, word_class) for text in texts], np.uint32)


def _word_class(word: str) -> int:
    return WORD_CLASSES if len(word) > 3 and _CODE.search(word) else zlib.crc32(word.encode()) % WORD_CLASSES


def fingerprint(text: str, word_class: Callable[[str], int] = _word_class) -> int:
    """Return a 32-bit hash of a text, from which no rare token can be recovered by brute force.

    A word of over three characters with a digit or an @ (a code, an address or a long number) becomes a placeholder.
    Any other word is first reduced to one of `WORD_CLASSES` hash buckets.
    """
    plain = _SPACE_IN_NUMBER.sub("", normalised(text))
    return zlib.crc32(array("H", map(word_class, plain.split() if plain.isascii() else _WORD.findall(plain))))
