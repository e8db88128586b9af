"""From a CRF's scores to spans with confidences. Tag 0 is O; slot s begins with 2s + 1 and goes on with 2s + 2."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Chain(NamedTuple):
    """A CRF's scores apart from the emissions. What is illegal is minus infinity."""

    start: np.ndarray  # [tags]
    transitions: np.ndarray  # [from, to]
    end: np.ndarray  # [tags]


def legal_moves(slots: int) -> tuple[np.ndarray, np.ndarray]:
    """Which tags may come first [tags], and which may follow which [from, to]."""
    tags = np.arange(2 * slots + 1)
    opens, slot = (tags == 0) | (tags % 2 == 1), (tags + 1) // 2
    return opens, opens | (slot[:, None] == slot)


def best_paths(emissions: np.ndarray, chain: Chain) -> np.ndarray:
    """Viterbi: [texts, words, tags] of one length to [texts, words]."""
    texts, words, _ = emissions.shape
    arriving = np.ascontiguousarray(chain.transitions.T)
    best = [chain.start + emissions[:, 0]]
    for word in range(1, words):
        best.append((best[-1][:, None, :] + arriving).max(axis=2) + emissions[:, word])
    paths = np.empty((texts, words), np.int64)
    paths[:, -1] = (best[-1] + chain.end).argmax(axis=1)
    for word in range(words - 2, -1, -1):
        paths[:, word] = (best[word] + arriving[paths[:, word + 1]]).argmax(axis=1)
    return paths


def find_spans(emissions: np.ndarray, chain: Chain) -> Iterator[tuple[int, int, int, int, float]]:
    """The text, first word, last word, slot and confidence of each span on the best paths.

    The confidence is the CRF's probability that exactly this span occurs, whatever the other tags are.
    """
    paths = best_paths(emissions, chain)
    emissions, words = emissions.astype(np.float64), emissions.shape[1]
    moves = np.exp(chain.transitions.astype(np.float64))
    forward, backward = np.empty_like(emissions), np.empty_like(emissions)
    forward[:, 0], backward[:, -1] = chain.start + emissions[:, 0], chain.end
    for word in range(1, words):
        forward[:, word] = _log_product(forward[:, word - 1], moves) + emissions[:, word]
        backward[:, -word - 1] = _log_product(backward[:, -word] + emissions[:, -word], moves.T)
    totals = np.logaddexp.reduce(forward[:, -1] + chain.end, axis=1)

    for text, first in zip(*np.nonzero(paths % 2), strict=True):
        tag = paths[text, first]
        inside, last, score = tag + 1, first, forward[text, first, tag] - totals[text]
        while last + 1 < words and paths[text, last + 1] == inside:
            last, tag, score = (
                last + 1,
                inside,
                score + chain.transitions[tag, inside] + emissions[text, last + 1, inside],
            )
        chance = np.exp(score + backward[text, last, tag])
        if last + 1 < words:  # less the paths on which the span goes on
            further = chain.transitions[tag, inside] + emissions[text, last + 1, inside]
            chance -= np.exp(score + further + backward[text, last + 1, inside])
        yield int(text), int(first), int(last), int(inside // 2 - 1), min(max(float(chance), 0.0), 1.0)


def _log_product(logs: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    top = logs.max(axis=1, keepdims=True)
    return np.log(np.maximum(np.exp(logs - top) @ matrix, 1e-300)) + top
