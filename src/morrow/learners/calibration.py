"""Learns from held-out rows how much to trust each source of scores, which also calibrates them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

FORECAST_PRIOR = (0.2, 0.3)  # the strength of a label forecast before any evidence: mean and spread


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Scores for rows that the model behind them never saw."""

    scores: np.ndarray  # [heads, rows, labels]
    forecasts: np.ndarray  # [forecasts, labels], the same for every row
    truth: np.ndarray  # [rows]; -1 for a label that the model does not have

    def take(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(self.scores[:, rows], self.forecasts, self.truth[rows])

    def without_forecasts(self, forecasts: int) -> "HeldOut":
        """The same rows, saying nothing about so many forecasts."""
        return HeldOut(self.scores, np.zeros((forecasts, self.scores.shape[2])), self.truth)

    def log_probabilities(self, strengths: np.ndarray) -> np.ndarray:
        """[rows, labels]. `strengths` has one number for each head and then one for each forecast."""
        of_heads, of_forecasts = np.split(strengths, [len(self.scores)])
        return log_softmax(np.tensordot(of_heads, self.scores, 1) + of_forecasts @ self.forecasts, axis=1)


def fit_strengths(
    evidence: Sequence[HeldOut], head_priors: Sequence[tuple[float, float]], forecasts: int
) -> np.ndarray:
    """The likeliest strengths, none below zero. Each has a normal prior, which decides where rows are few.

    A burst of rows in one period says less than its size suggests, so no period counts for more than
    twice the median one.
    """
    means, spreads = np.array([*head_priors, *[FORECAST_PRIOR] * forecasts]).T
    parts = [part.take(np.flatnonzero(part.truth >= 0)) for part in evidence if (part.truth >= 0).any()]
    if not parts:
        return means
    most = 2 * np.median([len(part.truth) for part in parts])
    rows = sum(min(most, len(part.truth)) for part in parts)

    def loss(standard: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = standard @ standard / 2, standard.copy()
        for part in parts:
            weight, true = min(1, most / len(part.truth)), (np.arange(len(part.truth)), part.truth)
            logs = part.log_probabilities(means + spreads * standard)
            residuals = np.exp(logs)
            residuals[true] -= 1
            slopes = np.r_[np.tensordot(part.scores, residuals, 2), part.forecasts @ residuals.sum(axis=0)]
            total -= weight * logs[true].sum()
            gradient += weight * spreads * slopes
        return total / rows, gradient / rows

    bounds = [(low, None) for low in -means / spreads]
    best = minimize(loss, np.zeros(len(means)), jac=True, bounds=bounds, options={"gtol": 3e-4, "ftol": 1e-7})
    return np.maximum(means + spreads * best.x, 0)
