"""Counts word and character n-grams as hashes, for many texts at once.

Saved models hold these hashes, so any change to them is a change to the model format.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

CHARACTER_SIZES = range(2, 6)  # the sizes of character n-grams, taken within each word padded with spaces
LENGTHS = (0.9, 0.45)  # the L2 norms of a TF-IDF row's character n-grams and of its word n-grams
CHUNK_CHARACTERS = 1 << 16
MANY = 2000  # the number of values from which sorting them pays
WORD_BIT = np.uint64(1 << 39)  # set on words and word pairs; the 39 bits below it are the hash
_ROW_SHIFT = np.uint64(40)  # a sort key holds the text's index above the 40 bits of the n-gram
_BASE = 0x9E3779B97F4A7C15
_MIX = np.uint64(0xBF58476D1CE4E5B9)
_WORD = re.compile(r"\w+")


class Counts(NamedTuple):
    """Counts in CSR layout: the slice `starts[i]:starts[i + 1]` holds text i's sorted `grams` and their `counts`."""

    starts: np.ndarray
    grams: np.ndarray
    counts: np.ndarray


def count_ngrams(texts: Sequence[str]) -> Counts:
    sizes, grams, counts = [np.zeros(1, np.int64)], [np.zeros(0, np.uint64)], [np.zeros(0, np.float32)]
    for chunk in _chunks(texts):
        keys = np.concatenate([*_character_grams(chunk), *_word_grams(chunk)])
        keys, repeats = np.unique(keys, return_counts=True)
        sizes.append(np.bincount((keys >> _ROW_SHIFT).astype(np.int64), minlength=len(chunk)))
        grams.append(keys & np.uint64((1 << 40) - 1))
        counts.append(repeats.astype(np.float32))
    return Counts(np.cumsum(np.concatenate(sizes)), np.concatenate(grams), np.concatenate(counts))


def positions_in(vocabulary: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Return each hash's index in the sorted `vocabulary`, or -1 if it is not there."""
    if not len(vocabulary):
        return np.full(hashes.shape, -1)
    distinct, inverse = distinct_if_many(hashes)
    indices = vocabulary.searchsorted(distinct)
    return np.where(vocabulary.take(indices, mode="clip") == distinct, indices, -1)[inverse]


def distinct_if_many(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return values and the indices that rebuild the array from them. Repeats are merged only where that saves time."""
    if values.size < MANY:
        return values.ravel(), np.arange(values.size).reshape(values.shape)
    return np.unique(values, return_inverse=True)


def tf_idf(
    starts: np.ndarray, columns: np.ndarray, counts: np.ndarray, vocabulary: np.ndarray, idf: np.ndarray
) -> sparse.csr_array:
    """Return sublinear TF-IDF rows. `columns` holds each count's index in `vocabulary`, or -1 to ignore it."""
    known = np.flatnonzero(columns >= 0)
    starts, columns = np.searchsorted(known, starts), columns[known].astype(np.int32, copy=False)
    values = (1 + np.log(counts[known], dtype=np.float32)) * idf[columns]
    is_word = vocabulary[columns] >= WORD_BIT if len(columns) < len(vocabulary) else (vocabulary >= WORD_BIT)[columns]
    parts = np.repeat(np.arange(0, 2 * len(starts) - 2, 2), np.diff(starts)) + is_word
    norms = np.sqrt(np.bincount(parts, values * values))
    values *= (np.resize(LENGTHS, len(norms)) / np.maximum(norms, 1e-12)).astype(np.float32)[parts]
    return sparse.csr_array((values, columns, starts.astype(np.int32)), shape=(len(starts) - 1, len(vocabulary)))


def _chunks(texts: Sequence[str]) -> Iterator[list[str]]:
    chunk, size = [], 0
    for text in texts:
        chunk.append(unicodedata.normalize("NFKC", text).lower())
        size += len(text) + 1
        if size >= CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _code_points(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the code points of the joined texts, and for each its text's index, shifted by `_ROW_SHIFT`."""
    points = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32).astype(np.uint64)
    rows = np.repeat(np.arange(len(texts), dtype=np.uint64) << _ROW_SHIFT, [len(text) for text in texts])
    return points, rows


def _mix_hash(hashes: np.ndarray) -> np.ndarray:
    return ((hashes ^ (hashes >> np.uint64(31))) * _MIX) >> np.uint64(25)


def _character_grams(texts: list[str]) -> Iterator[np.ndarray]:
    points, rows = _code_points([f" {' '.join(text.split())} " for text in texts])
    letter = points != ord(" ")
    hashes, in_word = points + np.uint64(1), letter[:-1] | letter[1:]
    for size in CHARACTER_SIZES:
        hashes = hashes[:-1] * np.uint64(_BASE) + points[size - 1 :]
        if size > 2:
            in_word = in_word[:-1] & letter[size - 2 : len(letter) - 1]
        yield rows[: len(hashes)][in_word] | _mix_hash(hashes[in_word])


def _word_grams(texts: list[str]) -> Iterator[np.ndarray]:
    points, rows = _code_points([" ".join([*_WORD.findall(text), ""]) for text in texts])
    if not len(points):
        return
    ends = np.flatnonzero(points == ord(" ")) + 1
    lengths = np.diff(ends, prepend=0)
    starts = ends - lengths
    powers = np.cumprod(np.full(lengths.max(), _BASE, np.uint64))
    words = _mix_hash(np.add.reduceat(points * powers[np.arange(len(points)) - np.repeat(starts, lengths)], starts))
    rows = rows[starts] | WORD_BIT
    yield rows | words
    yield (rows[1:] | _mix_hash(words[:-1] * np.uint64(_BASE) + words[1:]))[rows[1:] == rows[:-1]]
