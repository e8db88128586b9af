"""Hashes the byte n-grams by which a text's novelty is measured.

They cross word boundaries, and six bytes of UTF-8 are six Latin, three Cyrillic or two Chinese characters, so one size
suits every script. Saved models hold these hashes, so any change to them is a change to the model format.
"""

import string
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from morrow.data.corpus import normalised

SIZE = 6
MAX_CHARACTERS = 1000  # the rest of a longer text is not read
CHUNK_TEXTS = 2000
_FOLDED = bytes.maketrans((string.punctuation + string.digits).encode(), b" " * len(string.punctuation) + b"0" * 10)
_GRAM_BITS = np.uint64((1 << 8 * SIZE) - 1)
_HASH_BITS = np.uint64(0xFFFFFFFF00000000)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class ByteGrams(NamedTuple):
    """One entry for each distinct n-gram of each text in a chunk, sorted by hash."""

    hashes: np.ndarray
    texts: np.ndarray  # the text's index in the chunk; every text has at least one entry


def simplified(text: str) -> bytes:
    """Return a text without its case and ASCII punctuation, with 0 for each digit, and padded to hold an n-gram."""
    words = normalised(text[:MAX_CHARACTERS]).encode().translate(_FOLDED).split()
    return (b" %b " % b" ".join(words)).ljust(SIZE)


def byte_grams(texts: Sequence[bytes]) -> Iterator[ByteGrams]:
    """Yield the n-grams of `simplified` texts, a chunk at a time."""
    for start in range(0, len(texts), CHUNK_TEXTS):
        chunk = texts[start : start + CHUNK_TEXTS]
        owners = np.repeat(np.arange(len(chunk), dtype=np.uint64), [len(text) for text in chunk])
        count = len(owners) - SIZE + 1
        # Overlapping 8-byte integers, one at each offset, whose low bytes are the n-gram that starts there.
        grams = np.ndarray(count, "<u8", b"".join([*chunk, bytes(8 - SIZE)]), strides=(1,)) & _GRAM_BITS
        keys = ((grams * _MULTIPLIER) & _HASH_BITS | owners[:count])[owners[:count] == owners[SIZE - 1 :]]
        keys.sort()
        keys = keys[np.concatenate([[True], keys[1:] != keys[:-1]])]
        yield ByteGrams((keys >> np.uint64(32)).astype(np.uint32), keys.astype(np.uint32))
