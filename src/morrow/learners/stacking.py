"""The scores of several base models before they are weighted, so that one fit serves any later calibration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from morrow.data.corpus import Corpus
from morrow.model.novelty import NoveltyDetector
from morrow.model.scores import Scores
from morrow.tasks import SingleLabel


class HeldOut(NamedTuple):
    """Base models' logits on labelled rows that they did not learn from."""

    logits: np.ndarray  # [base models, rows, labels]
    forecasts: np.ndarray  # [forecasts, labels]: logit adjustments, the same for every row
    targets: np.ndarray  # [rows]; -1 for a label that the models do not have
    familiarity: np.ndarray | None = None  # [rows], as in `Scores`

    def take(self, rows: np.ndarray) -> HeldOut:
        familiarity = None if self.familiarity is None else self.familiarity[rows]
        return HeldOut(self.logits[:, rows], self.forecasts, self.targets[rows], familiarity)

    def padded(self, base_models: int, forecasts: int) -> HeldOut:
        """Pad to these numbers of base models and forecasts with zeros, which do not affect the fitted weights."""
        labels = (0, max(0, 1 - self.logits.shape[2]))
        logits = np.pad(self.logits, [(0, base_models - len(self.logits)), (0, 0), labels])
        padded = np.pad(self.forecasts, [(0, forecasts - len(self.forecasts)), labels])
        return self._replace(logits=logits, forecasts=padded)


class BaseScores(NamedTuple):
    task: SingleLabel
    logits: np.ndarray  # [base models, rows, labels]
    forecasts: np.ndarray  # [forecasts, labels]
    spans: list[list[dict]]
    offset: Callable[[np.ndarray], np.ndarray] | None = None  # a logit adjustment that is not linear in the weights
    familiarity: np.ndarray | None = None  # [rows], as in `Scores`
    span_log_odds: np.ndarray | None = None  # [rows]; only a cascade's first stage needs them

    @classmethod
    def of(cls, scores: Scores) -> BaseScores:
        no_forecasts = np.zeros((0, len(scores.task.names)))
        return cls(scores.task, scores.logits[None], no_forecasts, scores.spans, familiarity=scores.familiarity)

    def with_familiarity(self, detector: NoveltyDetector | None, rows: Corpus) -> BaseScores:
        """Return the scores that a model with this detector gives to the same `rows`."""
        return self._replace(familiarity=detector.familiarity(rows.texts) if detector else None)

    def weighted(self, weights: np.ndarray) -> Scores:
        logits = weighted_sum(self.logits, self.forecasts, weights) + (self.offset(weights) if self.offset else 0)
        log_odds = np.full(len(logits), np.inf) if self.span_log_odds is None else self.span_log_odds
        return Scores(self.task, logits, self.spans, log_odds, self.familiarity)

    def held_out(self, rows: Corpus) -> HeldOut:
        usable = rows.labelled & bool(self.task.names)
        return HeldOut(self.logits, self.forecasts, self.task.targets(rows), self.familiarity).take(usable)


def weighted_sum(logits: np.ndarray, forecasts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return logits [rows, labels]. `weights` has one number for each base model and then one for each forecast."""
    model_weights, forecast_weights, _ = np.split(weights.astype(np.float32), np.cumsum([len(logits), len(forecasts)]))
    return np.tensordot(model_weights, logits, 1) + (forecast_weights @ forecasts).astype(np.float32)
