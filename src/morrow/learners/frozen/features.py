"""Raw n-gram counts and embeddings, made once for all folds. Each depends on its own text alone."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from morrow.encoders.cache import embed_cached
from morrow.encoders.graph import Graph
from morrow.encoders.ngrams import count_ngrams


class Features:
    def __init__(self, texts: Iterable[str], graph: Graph) -> None:
        self.graph = graph
        self._place = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        self.vectors = embed_cached(graph, list(self._place))
        counted = count_ngrams(list(self._place))
        columns, self.grams = pd.factorize(counted.grams, sort=True)
        index = np.int32 if len(columns) < 2**31 else np.int64
        self.counts = sparse.csr_array(
            (counted.counts, columns.astype(index), counted.starts.astype(index)),
            shape=(len(self._place), len(self.grams)),
        )

    def places(self, texts: np.ndarray) -> np.ndarray:
        """Each text's row in `counts` and `vectors`."""
        return np.fromiter((self._place[text] for text in texts), np.int64, len(texts))
