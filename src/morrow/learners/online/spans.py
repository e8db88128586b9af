"""Corrects a model's word emissions from the rows whose spans were annotated since it was trained."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morrow.data.corpus import Span, normalised
from morrow.features.words import Offsets
from morrow.learners.calibration import Prior
from morrow.learners.online.anchoring import Anchoring
from morrow.learners.online.reaction import MIN_TEXTS, Bursts, Reaction
from morrow.learners.online.regression import widened
from morrow.learners.scaling import Scaler
from morrow.model.heads import WordHead
from morrow.model.network import FrozenNetwork
from morrow.tasks.crf import tag_probabilities

RIDGE = 0.5
PRIORS = [Prior(1.0, 1e-3), Prior(3.0, 2.0)]  # for the model's own log-probabilities, and for the correction
NEW_TAG_MARGIN = 3.0  # how far a new slot's emissions start below those of O
MAX_WAITING = 100  # the most rows that wait for a new slot of theirs to have enough texts

Row = tuple[np.ndarray, Offsets, Sequence[Span]]  # a text's word vectors, their offsets, and its spans


class SpanUpdate:
    """Recursive least squares from word vectors to residuals: each word's true tag less the tags' probabilities."""

    def __init__(self, network: FrozenNetwork, scaler: Scaler, anchoring: Anchoring | None) -> None:
        self._min_texts = anchoring.min_texts if anchoring else MIN_TEXTS
        priors = [PRIORS[0], Prior(anchoring.span_weight, 0)] if anchoring else PRIORS
        self._original = self._network = network  # the second one gains any new slots
        self._scaler, self._reaction, self._bursts = scaler, Reaction(priors, bool(anchoring)), Bursts()
        self._inverse = np.eye(len(scaler.centre) + 1) / (anchoring.span_ridge if anchoring else RIDGE)
        self._weights = self._before_burst = np.zeros((len(self._inverse), len(network.spans.tags)))
        self._new_slot_texts: dict[str, set[str]] = defaultdict(set)
        self._waiting: deque[Row] = deque(maxlen=MAX_WAITING)

    def anchor(self, words: np.ndarray) -> None:
        """Learn that the model is right as it is on these word vectors."""
        inputs = np.c_[np.ones(len(words)), self._scaler(words)]
        self._inverse = np.linalg.inv(np.linalg.inv(self._inverse) + inputs.T @ inputs)

    def learn(self, text: str, time: int, row: Row) -> None:
        if not self._bursts.position(time):
            self._before_burst = self._weights
        if not (new := self._new_slots(row)):
            self._learn(row)
            return
        self._waiting.append(row)
        for slot in new:
            self._new_slot_texts[slot].add(normalised(text))
        if ready := [slot for slot in new if len(self._new_slot_texts[slot]) >= self._min_texts]:
            self._add_slots(ready)
            waiting, self._waiting = self._waiting, deque(filter(self._new_slots, self._waiting), MAX_WAITING)
            for each in waiting:
                if not self._new_slots(each):
                    self._learn(each)

    def network(self) -> FrozenNetwork:
        """Return the original network with its word head and its slots updated."""
        if self._reaction.falls_back:
            return self._original
        assert self._network.word_head
        weights = self._reaction.weights[1] * self._weights
        of_vectors = self._scaler.scale * weights[1:]
        correction = WordHead.over_vectors(of_vectors, weights[0] - self._scaler.centre @ of_vectors)
        return replace(self._network, word_head=self._network.word_head.plus(correction))

    def _new_slots(self, row: Row) -> list[str]:
        return sorted({span.label for span in row[2]} - set(self._network.spans.slots))

    def _learn(self, row: Row) -> None:
        (words, offsets, spans), task = row, self._network.spans
        if not len(words):
            return
        targets, inputs = np.array(task.targets(offsets, spans)), np.c_[np.ones(len(words)), self._scaler(words)]
        probabilities = tag_probabilities(self._network.emissions([words]), task.crf)
        if not self._reaction.fixed:
            terms = [np.log(probabilities + 1e-12), inputs @ widened(self._before_burst, len(task.tags))]
            base_right = bool((probabilities.argmax(axis=1) == targets).all())
            self._reaction.observe(np.stack(terms, axis=1), targets, base_right)

        residuals = (targets[:, None] == np.arange(len(task.tags))) - probabilities
        for start in range(0, len(words), step := len(self._inverse)):  # in parts, so that a long text stays cheap
            part = inputs[start : start + step]
            projected = part @ self._inverse
            gain = np.linalg.solve(np.eye(len(part)) + projected @ part.T, projected).T
            self._weights = self._weights + gain @ (residuals[start : start + step] - part @ self._weights)
            self._inverse -= gain @ projected
        self._inverse = (self._inverse + self._inverse.T) / 2  # rounding would otherwise build up

    def _add_slots(self, slots: list[str]) -> None:
        head, old = self._network.word_head, self._network.spans
        assert head
        task = old.with_slots([*old.slots, *slots])
        is_new = np.arange(len(task.tags)) >= len(old.tags)
        head = head.mixed(np.eye(len(old.tags))[:, np.where(is_new, 0, np.arange(len(task.tags)))])
        head.word_bias[is_new] -= NEW_TAG_MARGIN
        self._network = replace(self._network, word_head=head, spans=task)
        self._weights = widened(self._weights, len(task.tags))
