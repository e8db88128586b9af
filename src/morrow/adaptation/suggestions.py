"""Active learning: picks rows to label that together resemble the most rows that are uncertain or novel.

The method is uncertainty herding (Bae et al., arXiv:2412.20644), with more weight on rare labels.
"""

import heapq
import unicodedata
from collections import Counter

import numpy as np
import regex

from morrow.data.corpus import Corpus
from morrow.features.ngrams import count_ngrams
from morrow.features.precomputed import Features
from morrow.model.predictor import Predictor
from morrow.model.scores import Scores

MAX_ROWS = 20_000
MAX_CANDIDATES = 4000  # the most rows, of the highest priority, whose similarities are computed
NOVELTY = 0.5  # the weight of novelty, relative to uncertainty
SAME_LABEL = 0.7  # two rows lose this share of their similarity if the model gives them quite different labels


def worth_labelling(rows: Corpus, known: set[str], seed: int) -> tuple[Corpus, np.ndarray]:
    """Return one row for each distinct text that is not `known`, up to `MAX_ROWS`, and each one's number of copies."""
    known_keys, first, copies = set(map(_duplicate_key, known)), dict[str, int](), Counter[str]()
    for row, key in enumerate(map(_duplicate_key, rows.texts)):
        if key not in known_keys:
            first.setdefault(key, row)
            copies[key] += 1
    sample = np.sort(np.random.default_rng(seed).permutation(len(first))[:MAX_ROWS])
    return rows.take(np.array(list(first.values()), int)[sample]), np.array(list(copies.values()))[sample]


def suggested(
    features: Features, predictor: Predictor, rows: Corpus, copies: np.ndarray, grams: np.ndarray, size: int
) -> np.ndarray:
    """Return the indices of `size` rows to label. A text's novelty is the share of its n-grams not in `grams`."""
    counted, scores = count_ngrams(list(rows.texts)), predictor.scores(rows, features)
    unseen = np.r_[0, np.cumsum(~np.isin(counted.grams, grams))]
    novelty = np.diff(unseen[counted.starts]) / np.diff(counted.starts).clip(1)
    priority = np.square(_uncertainty(scores, copies) + NOVELTY * _ranks(novelty) + 1e-3) * np.sqrt(copies)

    top = np.argsort(-priority, kind="stable")[:MAX_CANDIDATES]
    vectors = features.encoding(rows, words=False).vectors
    similarity = _cosines(vectors[top] - vectors.mean(axis=0))
    if scores.task.names:
        similarity *= 1 - SAME_LABEL + SAME_LABEL * _cosines(np.sqrt(scores.probabilities[top]))
    return top[_covering(similarity, priority[top], size)]


def _duplicate_key(text: str) -> str:
    """Return a key for finding duplicates, which ignores case, spacing, punctuation and the values of numbers."""
    words = regex.findall(r"\w+|\p{Extended_Pictographic}", unicodedata.normalize("NFKC", text).casefold())
    return regex.sub(r"\d+", "0", " ".join(words)) or text


def _uncertainty(scores: Scores, copies: np.ndarray) -> np.ndarray:
    """Rank the rows by doubt about their label and about their spans. Doubt about a rare label counts for more."""
    probabilities, ranks = scores.probabilities, []
    if scores.task.names:
        ranks.append(_ranks((probabilities * (1 - probabilities)) @ (1 / (copies @ probabilities + 1))))
    if np.isfinite(scores.span_log_odds).any() or not ranks:
        ranks.append(_ranks(-scores.span_log_odds))
    return np.mean(ranks, axis=0)


def _cosines(vectors: np.ndarray) -> np.ndarray:
    """Return the cosine of each pair of vectors, or zero where it is negative."""
    units = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)
    cosines = units @ units.T
    np.fill_diagonal(cosines, 1)
    return cosines.clip(0, out=cosines)


def _covering(similarity: np.ndarray, weights: np.ndarray, size: int) -> list[int]:
    """Greedily pick rows to maximise the weighted sum, over all rows, of the similarity to the nearest picked one.

    A row's gain only falls as others are picked, so it is recomputed only when it reaches the top of the heap.
    """
    weights, covered, picked = weights.astype(np.float32), np.zeros(len(weights), np.float32), list[int]()
    heap = [(-gain, row) for row, gain in enumerate((similarity @ weights).tolist())]
    heapq.heapify(heap)
    while heap and len(picked) < size:
        _, row = heapq.heappop(heap)
        entry = -float((similarity[row] - covered).clip(0) @ weights), row
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
        else:
            picked.append(row)
            covered = np.maximum(covered, similarity[row])
    return picked


def _ranks(values: np.ndarray) -> np.ndarray:
    """Return each value's rank, scaled to between 0 and 1. Ties get the same rank."""
    return np.searchsorted(np.sort(values), values) / len(values)
