"""The frozen learner's network at prediction time: one linear map over n-grams and an embedding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morrow.encoders.graph import Graph
from morrow.encoders.ngrams import count_ngrams, tf_idf


@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    graph: Graph
    tensors: dict[str, np.ndarray]
    slots: Sequence[str] = ()
    reads_season = False

    def run(self, texts: Sequence[str], seasons: np.ndarray) -> tuple[np.ndarray, list[list[dict]]]:
        """Label logits [texts, labels], and each text's spans, of which this network finds none."""
        places_of = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        return self._logits(list(places_of))[[places_of[text] for text in texts]], [[] for _ in texts]

    def _logits(self, texts: Sequence[str]) -> np.ndarray:
        tensors, counted = self.tensors, count_ngrams(texts)
        vocabulary = tensors["grams"]
        distinct, inverse = np.unique(counted.grams, return_inverse=True)
        places = np.searchsorted(vocabulary, distinct).clip(max=len(vocabulary) - 1)
        columns = np.where(vocabulary[places] == distinct, places, -1)[inverse]
        grams = tf_idf(counted.starts, columns, counted.counts, vocabulary, tensors["idf"])
        vectors = self.graph.embed(texts) - tensors["vector_centre"]
        return grams @ tensors["gram_weights"] + vectors @ tensors["vector_weights"] + tensors["bias"]
