"""Active learning: picks rows to label that are uncertain, novel and diverse, without duplicates."""

import unicodedata
from collections import Counter

import numpy as np
import regex

from morrow.data.corpus import Corpus
from morrow.features.ngrams import count_ngrams
from morrow.features.precomputed import Features
from morrow.model.predictor import Predictor

MAX_ROWS = 20_000
CANDIDATES = 8  # the number of rows that are clustered for each row to suggest
NOVELTY = 0.5  # the weight of novelty, relative to uncertainty
MAX_SIMILARITY = 0.97  # the cosine similarity above which two centred vectors count as paraphrases
STEPS = 10  # the most k-means iterations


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
    features: Features, predictor: Predictor, rows: Corpus, copies: np.ndarray, grams: np.ndarray, size: int, seed: int
) -> np.ndarray:
    """Return the indices of `size` rows to label. A text's novelty is the share of its n-grams not in `grams`."""
    counted = count_ngrams(list(rows.texts))
    unseen = np.r_[0, np.cumsum(~np.isin(counted.grams, grams))]
    novelty = np.diff(unseen[counted.starts]) / np.diff(counted.starts).clip(1)
    uncertainty = -predictor.scores(rows, features).margins
    priority = (_ranks(uncertainty) + NOVELTY * _ranks(novelty)) * (1 + np.log(copies) / 4) + 1e-3
    return _diverse(features.encoding(rows, words=False).vectors, priority, size, seed)


def _duplicate_key(text: str) -> str:
    """Return a key for finding duplicates, which ignores case, spacing, punctuation and the values of numbers."""
    words = regex.findall(r"\w+|\p{Extended_Pictographic}", unicodedata.normalize("NFKC", text).casefold())
    return regex.sub(r"\d+", "0", " ".join(words)) or text


def _diverse(vectors: np.ndarray, priority: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Cluster the top-priority rows and return each cluster's central row, largest cluster first (Zhdanov, 2019)."""
    order = np.argsort(-priority, kind="stable")
    centred = vectors - vectors.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)
    chosen = order[: CANDIDATES * size]
    if len(chosen) > size:
        from sklearn.cluster import KMeans

        points = centred[chosen]
        kmeans = KMeans(min(size, len(np.unique(points, axis=0))), max_iter=STEPS, random_state=seed)
        clusters = kmeans.fit(points, sample_weight=priority[chosen])
        largest = np.argsort(-np.bincount(clusters.labels_, priority[chosen], clusters.n_clusters), kind="stable")
        chosen = chosen[(points @ clusters.cluster_centers_[largest].T).argmax(axis=0)]

    picked, similar = list[int](), list[int]()
    for row in dict.fromkeys([*chosen.tolist(), *order.tolist()]):
        if len(picked) < size:
            (similar if (centred[picked] @ centred[row] > MAX_SIMILARITY).any() else picked).append(row)
    return np.array([*picked, *similar][:size], int)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Return each value's rank, scaled to between 0 and 1. Ties get the same rank."""
    return np.searchsorted(np.sort(values), values) / len(values)
