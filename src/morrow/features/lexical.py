"""Hashes each word's lexical features: its form, its prefixes and suffixes, and its shape.

Saved models hold these hashes, so any change to them is a change to the model format.
"""

from collections.abc import Sequence
from itertools import groupby
from zlib import crc32

import numpy as np

from morrow.features.words import Offsets

FEATURES = 7  # for each word. The first is its form, and the last is its shape.


def lexical_features(texts: Sequence[str] | np.ndarray, offsets: Sequence[Offsets]) -> np.ndarray:
    """Return the hashes [words of all texts, FEATURES]."""
    numbers: dict[str, int] = {}
    words = [
        numbers.setdefault(text[start:end], len(numbers))
        for text, own in zip(texts, offsets, strict=True)
        for start, end in own
    ]
    return np.array([*map(_features, numbers)], np.uint32).reshape(-1, FEATURES)[words]


def _features(word: str) -> list[int]:
    lower = word.lower()
    forms = lower, lower[:2], lower[:4], lower[-2:], lower[-3:], lower[-5:], _shape(word)
    return [crc32(form.encode(), kind << 24) for kind, form in enumerate(forms)]


def _shape(word: str) -> str:
    """Return "Xx" for "Hue" and "XxXx" for "McCoy". A number has one "d" for each of its first five digits."""
    if word.isdigit():
        return "d" * min(len(word), 5)
    if word.islower():
        return "x"
    return "".join(
        kind for kind, _ in groupby("X" if each.isupper() else "x" if each.isalpha() else "." for each in word)
    )
