"""Fingerprints of the texts that a model learned from, by which `evaluate` leaves them out.

Saved models hold these fingerprints, so any change to them is a change to the model format.
"""

import re
import zlib
from array import array
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from morrow.data.corpus import Corpus, normalised
from morrow.encoders.words import UNSPACED

WORD_CLASSES = 4096
_WORD = regex.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_SPACE_IN_NUMBER = re.compile(r"(?<=\d) (?=\d)")
_CODE = re.compile(r"[\d@]")


class LearnedRows(NamedTuple):
    """Sorted fingerprints. A row whose period is known is told from later rows by that period alone."""

    dated: np.ndarray
    undated: np.ndarray

    @classmethod
    def of(cls, rows: Corpus) -> "LearnedRows":
        found, undated = fingerprints(rows.texts), rows.undated | (rows.calendar.kind == "none")
        return cls(np.unique(found[~undated]), np.unique(found[undated]))

    def union(self, other: "LearnedRows") -> "LearnedRows":
        return LearnedRows(*map(np.union1d, self, other))


def fingerprints(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """A 32-bit hash of each text, from which no rare token can be found by trying all values.

    A code, an address or a number of over three digits does not enter the hash at all, and any other word enters
    only as one of `WORD_CLASSES`.
    """
    word_class = cache(_word_class)
    plain = (_SPACE_IN_NUMBER.sub("", normalised(text)) for text in texts)
    words = (text.split() if text.isascii() else _WORD.findall(text) for text in plain)
    return np.array([zlib.crc32(array("H", map(word_class, each))) for each in words], np.uint32)


def _word_class(word: str) -> int:
    return WORD_CLASSES if len(word) > 3 and _CODE.search(word) else zlib.crc32(word.encode()) % WORD_CLASSES
