"""Inference in a linear-chain CRF over BIO tags. Tag 0 is O, and slot s has the tags 2s + 1 (B) and 2s + 2 (I).

A span can have a bonus, which a path earns only if it has exactly that span. Inference stays exact: as in a semi-Markov
CRF, each such span is one more edge of the lattice, from its first word to the word after its last.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

DECODE_CELLS = 1 << 19  # the limit on texts * tags**2 in a batch, which bounds the memory of one Viterbi step

Position = tuple[int, int, int, int]  # a span's text, first word, last word and slot


class CrfParameters(NamedTuple):
    """A CRF's scores other than the emissions. An illegal start or transition scores minus infinity."""

    start: np.ndarray  # [tags]
    transitions: np.ndarray  # [from, to]
    end: np.ndarray  # [tags]

    def shifted(self, shift: np.ndarray) -> CrfParameters:
        """Return parameters that act as if `shift` [tags] were added to every word's emissions."""
        shift = shift.astype(np.float32)
        return CrfParameters(self.start + shift, self.transitions + shift, self.end)


def legal_transitions(slots: int) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the tags that may start a text [tags], and of the legal transitions [from, to]."""
    tags = np.arange(2 * slots + 1)
    opens, slot = (tags == 0) | (tags % 2 == 1), (tags + 1) // 2
    return opens, opens | (slot[:, None] == slot)


def tag_probabilities(emissions: list[np.ndarray], crf: CrfParameters) -> np.ndarray:
    """Return the marginal probability of each tag at each word, as [words of all texts, tags]."""
    probabilities = [np.zeros((0, len(crf.start)))] * len(emissions)
    for batch, stacked in batches_by_length(emissions, crf):
        forward, backward, totals = _forward_backward(stacked.astype(np.float64), crf)
        for index, marginals in zip(batch, np.exp(forward + backward - totals[:, None, None]), strict=True):
            probabilities[index] = marginals
    return np.concatenate(probabilities)


def batches_by_length(emissions: list[np.ndarray], crf: CrfParameters) -> Iterator[tuple[list[int], np.ndarray]]:
    by_length, size = defaultdict(list), max(1, DECODE_CELLS // crf.transitions.size)
    for index, each in enumerate(emissions):
        if len(each):
            by_length[len(each)].append(index)
    for batch in (indices[at : at + size] for indices in by_length.values() for at in range(0, len(indices), size)):
        yield batch, np.stack([emissions[index] for index in batch])


class _Segment(NamedTuple):
    """The part of a path that is one span."""

    text: int
    first: int
    last: int
    begin: int  # the tag of its first word
    tag: int  # the tag of its last word
    score: float  # of the emissions and transitions after its first word
    bonus: float
    exits: np.ndarray  # [tags]; the transitions to the next word, without the one that would make the span longer

    @classmethod
    def of(cls, position: Position, emissions: np.ndarray, crf: CrfParameters, bonus: float) -> _Segment:
        text, first, last, slot = position
        begin = tag = 2 * slot + 1
        score = 0.0
        for word in range(first + 1, last + 1):
            score += crf.transitions.item(tag, begin + 1) + emissions.item(text, word, begin + 1)
            tag = begin + 1
        exits = crf.transitions[tag].astype(np.float64)
        exits[begin + 1] = -np.inf
        return cls(text, first, last, begin, tag, score, bonus, exits)

    @property
    def surplus(self) -> float:
        """The score of its edge in a sum over paths, where the lattice already counts it once without the bonus."""
        return self.score + self.bonus + math.log(-math.expm1(-self.bonus))

    def after(self, emissions: np.ndarray, backward: np.ndarray, crf: CrfParameters) -> float:
        """Return the log of the summed scores of all the ways in which the text can go on after the span."""
        if self.last + 1 == emissions.shape[1]:
            return crf.end.item(self.tag)
        following = self.text, self.last + 1
        return float(np.logaddexp.reduce(self.exits + emissions[following] + backward[following]))


def best_paths(emissions: np.ndarray, crf: CrfParameters, edges: Sequence[_Segment] = ()) -> np.ndarray:
    """Return the Viterbi paths [texts, words] for the emissions [texts, words, tags] of texts of equal length."""
    texts, words, _ = emissions.shape
    incoming, ending = np.ascontiguousarray(crf.transitions.T), _grouped(edges, "last")
    after_begin, after_inside = incoming.diagonal(-1)[1::2], incoming.diagonal()[2::2]  # the only ways into an I tag
    best = [crf.start + emissions[:, 0]]

    def through(edge: _Segment) -> float:
        return best[edge.first].item(edge.text, edge.begin) + edge.score + edge.bonus

    for word in range(1, words):
        entering = np.empty_like(previous := best[-1])
        entering[:, 0] = (previous + incoming[0]).max(axis=1)
        entering[:, 1::2] = (previous[:, None, :] + incoming[1::2]).max(axis=2)
        entering[:, 2::2] = np.maximum(previous[:, 1::2] + after_begin, previous[:, 2::2] + after_inside)
        for edge in ending.get(word - 1, ()):
            entering[edge.text] = np.maximum(entering[edge.text], through(edge) + edge.exits)
        best.append(entering + emissions[:, word])

    paths = np.empty((texts, words), np.int64)
    taken: dict[int, _Segment] = {}
    for word in reversed(range(words)):
        onward = crf.end[None].repeat(texts, 0) if word + 1 == words else incoming[paths[:, word + 1]]
        scores = best[word] + onward
        paths[:, word] = scores.argmax(axis=1)
        taken = {text: edge for text, edge in taken.items() if edge.first <= word}  # the edge that each path is on
        rivals = [(through(edge) + onward.item(edge.text, edge.tag), edge) for edge in ending.get(word, ())]
        for score, edge in sorted(rivals, key=itemgetter(0), reverse=True):
            is_whole = word + 1 == words or paths.item(edge.text, word + 1) != edge.begin + 1
            if is_whole and score > scores.item(edge.text, paths.item(edge.text, word)):
                taken.setdefault(edge.text, edge)
        for text, edge in taken.items():
            paths[text, word] = edge.begin + (word > edge.first)
    return paths


def find_spans(
    emissions: np.ndarray, crf: CrfParameters, bonuses: Mapping[Position, float] = {}
) -> tuple[list[tuple[int, int, int, int, float]], np.ndarray]:
    """Return the best paths' spans as (text, first word, last word, slot, confidence), and each path's log-odds.

    The confidence is the CRF's probability that exactly this span occurs, whatever the other tags are. Each of the
    `bonuses` must be positive.
    """
    edges = [_Segment.of(position, emissions, crf, bonus) for position, bonus in bonuses.items()]
    paths = best_paths(emissions, crf, edges)
    emissions, words = emissions.astype(np.float64), emissions.shape[1]
    forward, backward, totals = _forward_backward(emissions, crf, edges)
    best = np.take_along_axis(emissions, paths[:, :, None], 2).sum(axis=(1, 2)) - totals
    best += crf.start[paths[:, 0]] + crf.transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1, dtype=float)
    best += crf.end[paths[:, -1]]

    found, tags = [], paths.tolist()
    for text, first in np.argwhere(paths % 2).tolist():
        begin, last = tags[text][first], first
        while last + 1 < words and tags[text][last + 1] == begin + 1:
            last += 1
        position = text, first, last, begin // 2
        span = _Segment.of(position, emissions, crf, bonuses.get(position, 0.0))
        score = forward.item(text, first, begin) + span.score + span.bonus + span.after(emissions, backward, crf)
        found.append((*position, math.exp(min(score - totals.item(text), 0.0))))
        best[text] += span.bonus
    best = np.minimum(best, -1e-12)
    return found, best - np.log(-np.expm1(best))


def _forward_backward(
    emissions: np.ndarray, crf: CrfParameters, edges: Sequence[_Segment] = ()
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the forward and backward log scores [texts, words, tags], and each text's log partition function."""
    moves, words = np.exp(crf.transitions.astype(np.float64)), emissions.shape[1]
    ending, starting = _grouped(edges, "last"), _grouped(edges, "first")
    forward, backward = np.empty_like(emissions), np.empty_like(emissions)
    forward[:, 0] = crf.start + emissions[:, 0]
    for word in range(1, words):
        entering = _log_matmul(forward[:, word - 1], moves)
        for edge in ending.get(word - 1, ()):
            through = forward.item(edge.text, edge.first, edge.begin) + edge.surplus
            entering[edge.text] = np.logaddexp(entering[edge.text], through + edge.exits)
        forward[:, word] = entering + emissions[:, word]
    for word in reversed(range(words)):
        is_last = word + 1 == words
        backward[:, word] = crf.end if is_last else _log_matmul(backward[:, word + 1] + emissions[:, word + 1], moves.T)
        for edge in starting.get(word, ()):
            cell = edge.text, word, edge.begin
            backward[cell] = np.logaddexp(backward[cell], edge.surplus + edge.after(emissions, backward, crf))
    return forward, backward, np.logaddexp.reduce(forward[:, 0] + backward[:, 0], axis=1)


def _grouped(edges: Sequence[_Segment], end: str) -> dict[int, list[_Segment]]:
    """Return the edges by their `first` or their `last` word."""
    groups = defaultdict(list)
    for edge in edges:
        groups[getattr(edge, end)].append(edge)
    return groups


def _log_matmul(logs: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    top = logs.max(axis=1, keepdims=True)
    return np.log(np.maximum(np.exp(logs - top) @ matrix, 1e-300)) + top
