"""The task of giving each text one label."""

from typing import NamedTuple

import numpy as np

from morrow.data.corpus import Corpus, codes, objects


class SingleLabel(NamedTuple):
    """`names` is the label set, in the order of the logits. It is empty for a model that only finds spans."""

    names: list[str]

    @classmethod
    def of(cls, rows: Corpus) -> SingleLabel:
        return cls(rows.label_names)

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("accuracy", "macro-f1") if self.names else ()

    def targets(self, rows: Corpus) -> np.ndarray:
        """Return each row's index in `names`, or -1 if the row is unlabelled or has another label."""
        return codes(rows.labels, self.names)

    def counts_by_period(self, rows: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """Return the periods that have any of these labels, and the number of rows [periods, labels]."""
        targets = self.targets(rows)
        periods, indices = np.unique(rows.periods[targets >= 0], return_inverse=True)
        counts = np.zeros((len(periods), len(self.names)), int)
        np.add.at(counts, (indices, targets[targets >= 0]), 1)
        return periods, counts

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits)

    def decode(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's most probable label and its probability, or None and NaN if there are no labels."""
        if not self.names:
            return objects([None] * len(logits)), np.full(len(logits), np.nan)
        probabilities = self.probabilities(logits)
        return objects(self.names)[probabilities.argmax(axis=1)], probabilities.max(axis=1)

    def margins(self, logits: np.ndarray) -> np.ndarray:
        """Return how far each row's highest logit is above the second highest."""
        if len(self.names) < 2:
            return np.full(len(logits), np.inf)
        second, first = np.partition(logits, -2, axis=1)[:, -2:].T
        return first - second

    def brier_scores(self, logits: np.ndarray, rows: Corpus) -> np.ndarray:
        """Return each row's squared distance between the probabilities and the truth, or 0 if it is unlabelled."""
        probabilities, targets = self.probabilities(logits), self.targets(rows)
        true = np.where(targets >= 0, probabilities[np.arange(len(rows)), targets], 0)
        return (np.square(probabilities).sum(axis=1) - 2 * true + 1) * rows.labelled


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-np.inf))
    return odds / odds.sum(axis=1, keepdims=True)
