"""How `auto` selects a strategy or a repair method: it keeps the default unless another is significantly better."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morrow.backtesting.timeline import Fold
from morrow.data.corpus import Corpus
from morrow.metrics.intervals import Change, paired_change
from morrow.metrics.scores import Metric, Outcomes, row_errors
from morrow.model.scores import Predictions, Scores


class ValidationResults:
    """One candidate's scores on the rows of some folds."""

    def __init__(self, folds: Sequence[tuple[Corpus, Scores]], origins: Sequence[Fold] = ()) -> None:
        """`origins` has the `Fold` that each of the scores came from, if they came from a timeline."""
        self.folds, self.origins = folds, origins
        self.rows = Corpus.followed_by(*(rows for rows, _ in folds))
        self.predictions = Predictions.joined([scores.predictions for _, scores in folds])

    @cached_property
    def outcomes(self) -> Outcomes:
        return self.predictions.outcomes(self.rows)

    def losses(self, brier: bool) -> np.ndarray:
        """Return each row's errors, or its Brier score, which is smoother and so needs fewer rows to show a gain."""
        if not brier:
            return row_errors(self.outcomes)
        losses = []
        for rows, scores in self.folds:
            if scores.task.names:
                losses.append(scores.task.brier_scores(scores.logits, rows))
            else:  # a model without labels has no probabilities
                losses.append(row_errors(scores.predictions.outcomes(rows)))
        return np.concatenate(losses)

    def change_from(self, baseline: ValidationResults, metric: Metric) -> Change:
        """Return the change in the metric on the same rows, with a paired bootstrap interval over rows."""
        return paired_change(metric, baseline.outcomes, self.outcomes, np.zeros(len(self.rows)), 0)


class Gain(NamedTuple):
    """How much better a candidate is than the default."""

    value: float
    significant: bool
    standard_error: float | None = None


Test = Callable[[ValidationResults, ValidationResults], Gain]  # takes the default and a candidate


def select(results: Mapping[str, ValidationResults], default: str, test: Test) -> tuple[str, dict[str, Gain]]:
    """Return the candidate with the largest significant gain, or else the default, and every candidate's gain."""
    gains = {name: test(results[default], each) for name, each in results.items()}
    significant = [name for name, gain in gains.items() if gain.significant]
    return max(significant, key=lambda name: gains[name].value, default=default), gains


def bootstrap_test(metric: Metric, default: ValidationResults, candidate: ValidationResults) -> Gain:
    """Return the gain in the metric itself. It is significant if its bootstrap interval lies above zero."""
    change = candidate.change_from(default, metric)
    return Gain(metric.gain(change.value), change.verdict(metric) == "better")


def loss_test(metric: Metric, z: float, brier: bool, default: ValidationResults, candidate: ValidationResults) -> Gain:
    """Return the gain in mean loss. It is significant if it exceeds `z` standard errors and the metric improves too.

    The standard error is taken over rows or over periods, whichever gives the larger one.
    """
    gains = default.losses(brier) - candidate.losses(brier)
    periods, groups = np.unique(default.rows.periods, return_inverse=True)
    deviations = (gains - gains.mean()) / len(gains)
    between = np.square(np.bincount(groups, deviations)).sum() * len(periods) / max(len(periods) - 1, 1)
    gain, error = float(gains.mean()), float(np.sqrt(max(np.square(deviations).sum(), between)))
    before, after = (metric.score(each.outcomes) or 0.0 for each in (default, candidate))
    return Gain(gain, metric.gain(after - before) > 0 and gain > z * error, error)
