"""Raw n-gram counts and embeddings, computed once for all folds. Each depends on one text alone, so nothing leaks."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import batched

import numpy as np
from scipy import sparse

from morrow.data.corpus import Corpus
from morrow.executor import Executor, Local
from morrow.features.cache import cached_vectors, cached_words
from morrow.features.encoder import Encoder, Encoding, Item
from morrow.features.ngrams import count_ngrams

CHUNK_TEXTS = 10_000  # the number of texts whose n-grams are counted at once
STATIC_TEXTS = 500  # and the number whose static vectors are summed at once


class Features:
    def __init__(self, encoder: Encoder, parts: Sequence[Corpus], executor: Executor | None = None) -> None:
        self.encoder = encoder
        names = sorted({label for rows in parts for label in rows.label_names})
        items = [item for rows in parts for item in self._items_of(rows)] + [_label_item(name) for name in names]
        self._items = list(dict.fromkeys(items))
        self._index = {item: index for index, item in enumerate(self._items)}
        if encoder.is_static:  # which is quicker to run again than to read from the cache
            chunks = batched(self._items, STATIC_TEXTS, strict=False)
            self.vectors = np.concatenate([encoder.encode(*zip(*each, strict=True)).vectors for each in chunks])
        else:
            self.vectors = cached_vectors(encoder, self._items, executor)
        self.width = self.vectors.shape[1]

    @cached_property
    def ngram_counts(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The sorted n-gram hashes, and their counts [distinct texts, n-grams]."""
        return _count([text for text, _ in self._items])

    def indices(self, rows: Corpus) -> np.ndarray:
        """Return each row's index in the counts and in `vectors`."""
        return np.fromiter(map(self._index.__getitem__, self._items_of(rows)), np.int64, len(rows))

    def name_vectors(self, labels: Sequence[str]) -> np.ndarray:
        return self.vectors[[self._index[_label_item(label)] for label in labels]]

    def encoding(self, rows: Corpus, words: bool = True) -> Encoding:
        """Return the encoder's output for one or more rows. Word vectors are not kept in memory."""
        vectors, items = self.vectors[self.indices(rows)], self._items_of(rows)
        if self.encoder.limit is None or not words:
            return Encoding(vectors, [], [])
        if self.encoder.is_static:
            return self.encoder.encode(*zip(*items, strict=True))
        offsets = self.encoder.offsets(list(rows.texts))
        ends = np.cumsum([len(each) for each in offsets])
        flat = cached_words(self.encoder, items)
        flat = flat.reshape(ends[-1], -1) if ends[-1] else self.encoder.encode([""], [0]).words[0]
        return Encoding(vectors, np.split(flat, ends[:-1]), offsets)

    def _items_of(self, rows: Corpus) -> list[Item]:
        return self.encoder.items(rows.texts, rows.calendar.season(rows.periods))


def _label_item(label: str) -> Item:
    """Return a label's name as a text to embed, with `PlayMusic` or `play_music` split into two words."""
    return re.sub(r"[_/.-]+|(?<=[a-z])(?=[A-Z])", " ", label), 0


def _count(texts: list[str]) -> tuple[np.ndarray, sparse.csr_array]:
    """Count n-grams in chunks. To save memory, each chunk replaces its 64-bit hashes with 32-bit column indices."""
    parts = Local().map(_count_chunk, texts, range(0, len(texts), CHUNK_TEXTS))
    sizes, counts, distinct, columns = zip(*parts, strict=True)
    grams, starts = np.unique(np.concatenate(distinct)), np.concatenate([[0], *sizes]).cumsum()
    for chunk_grams, indices in zip(distinct, columns, strict=True):
        indices[:] = np.searchsorted(grams, chunk_grams).astype(np.int32)[indices]
    rows = (np.concatenate(counts), np.concatenate(columns), starts.astype(np.int32 if starts[-1] < 2**31 else int))
    return grams, sparse.csr_array(rows, shape=(len(texts), len(grams)))


def _count_chunk(texts: list[str], start: int) -> tuple[np.ndarray, ...]:
    import pandas as pd  # it is slow to import, and fine-tuning never counts n-grams

    counted = count_ngrams(texts[start : start + CHUNK_TEXTS])
    columns, grams = pd.factorize(counted.grams)
    counts = counted.counts.astype(np.min_scalar_type(int(counted.counts.max(initial=0))))
    return np.diff(counted.starts), counts, grams, columns.astype(np.int32)
