"""What a model outputs for some rows: scores, and the predictions that are decoded from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morrow.data.corpus import Corpus, objects
from morrow.metrics.scores import Outcomes
from morrow.tasks import SingleLabel


class Predictions(NamedTuple):
    labels: np.ndarray  # None where the model has no labels
    confidences: np.ndarray
    spans: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Predictions]) -> Predictions:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: np.ndarray) -> Predictions:
        return Predictions(*(column[which] for column in self))

    def outcomes(self, rows: Corpus) -> Outcomes:
        """Pair the predictions with the rows' true labels and spans."""
        return Outcomes(rows.labels, self.labels, true_spans(rows), self.spans)


class Scores(NamedTuple):
    task: SingleLabel
    logits: np.ndarray  # [rows, labels]
    spans: list[list[dict]]
    span_log_odds: np.ndarray  # the log-odds that all of a row's spans are right; infinite without slots
    familiarity: np.ndarray | None = None  # [rows]; a factor on the logits, below 1 for a novel text. None is 1.

    @classmethod
    def joined(cls, parts: Sequence[Scores]) -> Scores:
        tasks, logits, spans, log_odds, familiarity = zip(*parts, strict=True)
        all_spans = [row for part in spans for row in part]
        filled = (np.ones(len(part.logits)) if part.familiarity is None else part.familiarity for part in parts)
        factors = None if all(each is None for each in familiarity) else np.concatenate([*filled])
        return cls(tasks[0], np.concatenate(logits), all_spans, np.concatenate(log_odds), factors)

    @property
    def tempered_logits(self) -> np.ndarray:
        """The logits that confidences come from. They rank the labels as `logits` do, and are flat on novel texts."""
        return tempered(self.logits, self.familiarity)

    @property
    def probabilities(self) -> np.ndarray:
        return self.task.probabilities(self.tempered_logits)

    @property
    def predictions(self) -> Predictions:
        return Predictions(*self.task.decode(self.tempered_logits), objects(self.spans))

    @property
    def margins(self) -> np.ndarray:
        """Each top prediction's lead over the runner-up, for its label or for its spans, whichever lead is smaller."""
        return np.minimum(self.task.margins(self.logits), self.span_log_odds)

    @property
    def tempered_margins(self) -> np.ndarray:
        """Those margins as the confidences have them, so that a novel text's label counts as less certain."""
        return self._replace(logits=self.tempered_logits).margins

    def take(self, rows: np.ndarray) -> Scores:
        spans, familiarity = [self.spans[row] for row in rows.tolist()], self.familiarity
        factors = None if familiarity is None else familiarity[rows]
        return Scores(self.task, self.logits[rows], spans, self.span_log_odds[rows], factors)

    def overwritten(self, rows: np.ndarray, other: Scores) -> Scores:
        """Return these scores with those of `other`, which has one for each index in `rows`, in their places."""
        order = np.arange(len(self.logits))
        order[rows] = len(order) + np.arange(len(rows))
        return Scores.joined([self, other]).take(order)

    def scaled(self, scale: float) -> Scores:
        return self._replace(logits=scale * self.logits)


def tempered(logits: np.ndarray, familiarity: np.ndarray | None) -> np.ndarray:
    return logits if familiarity is None else logits * familiarity[:, None]


def true_spans(rows: Corpus) -> np.ndarray:
    """Return each row's spans in the form of predicted ones, or None if they were not annotated."""
    return objects(
        [
            None if spans is None else [{**span._asdict(), "text": text[span.start : span.end]} for span in spans]
            for text, spans in zip(rows.texts, rows.spans, strict=True)
        ]
    )
