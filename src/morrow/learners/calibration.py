"""Fits the stacking weights of base models and forecasts on held-out rows, which also calibrates the probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import log_softmax

from morrow.learners.stacking import HeldOut, weighted_sum
from morrow.model.scores import tempered

BURST = 0.3  # n rows of one label in one period count as n ** (1 - BURST), since they often share a cause
MAX_ROWS, MAX_CELLS = 1000, 100_000  # the most rows, and rows times labels, that are used from one period
LOGIT_SCALES = 1.06 ** np.arange(-12, 7)  # the inverse temperatures to try, as a final factor on all the weights
SCALE_PENALTY = 5.0  # the weight of the penalty that pulls that factor toward 1


class Prior(NamedTuple):
    """A Gaussian prior on one stacking weight, with a lower bound."""

    mean: float
    std: float
    minimum: float = 0.0


FORECAST_PRIOR = Prior(0.15, 0.25)


class Calibration(NamedTuple):
    weights: np.ndarray
    leave_one_out: list[np.ndarray]  # for each held-out part, the weights as they would be without that part


def calibrate(held_out: Sequence[HeldOut], priors: Sequence[Prior], forecasts: int = 0) -> Calibration:
    """Return the maximum a posteriori stacking weights, found by Newton's method and then temperature-scaled.

    No period counts for more than twice the median one. Each leave-one-out fit is approximated by one Newton step.
    """
    means, stds, minimum = np.array([*priors, *[FORECAST_PRIOR] * forecasts]).T
    samples = [part.take(_evenly_spaced_rows(part)).padded(len(priors), forecasts) for part in held_out]
    max_rows = 2 * np.median([len(part.targets) for part in samples if len(part.targets)] or [1])
    part_weights = [min(1, max_rows / max(len(part.targets), 1)) for part in samples]
    parts = [_Likelihood(part, weight) for part, weight in zip(samples, part_weights, strict=True)]

    def loss(weights: np.ndarray) -> float:
        return np.square((weights - means) / stds).sum() / 2 + sum(part.at(weights) for part in parts)

    def step(weights: np.ndarray, derivatives: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        gradient = (weights - means) / stds**2 + sum(each for each, _ in derivatives)
        cholesky = np.linalg.cholesky(np.diag(stds**-2.0) + sum(each for _, each in derivatives))
        return lsq_linear(cholesky.T, -np.linalg.solve(cholesky, gradient), (minimum - weights, np.inf), "bvls").x

    weights, current = means, loss(means)
    for _ in range(30):
        derivatives = [part.derivatives() for part in parts]
        move, previous = step(weights, derivatives), current
        while (current := loss(weights + move)) > previous and np.abs(move).max() > 1e-3:
            move /= 2
        if previous - current < 0.02:
            break
        weights = weights + move
    scale = _inverse_temperature(samples, part_weights, weights)
    others = [weights + step(weights, derivatives[:at] + derivatives[at + 1 :]) for at in range(len(parts))]
    return Calibration(scale * np.maximum(weights, minimum), [scale * each for each in others])


class _Likelihood:
    """The likelihood of one held-out part, over the rows whose label the model has."""

    def __init__(self, part: HeldOut, part_weight: float) -> None:
        part = part.take(np.flatnonzero(part.targets >= 0))
        self._true = np.arange(len(part.targets)), part.targets
        self._row_weights = (part_weight * np.bincount(part.targets)[part.targets] ** -BURST).astype(np.float32)
        forecasts = np.broadcast_to(part.forecasts[:, None], (len(part.forecasts), *part.logits.shape[1:]))
        self._base_models = np.concatenate([part.logits, forecasts], dtype=np.float32)

    def at(self, weights: np.ndarray) -> float:
        """Return the negative log-likelihood under these stacking weights."""
        self._log_probabilities = log_softmax(np.tensordot(weights.astype(np.float32), self._base_models, 1), axis=1)
        return -float(self._row_weights.astype(float) @ self._log_probabilities[self._true])

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the Hessian at the weights that were last passed to `at`."""
        probabilities = np.exp(self._log_probabilities)
        centred = self._base_models - np.einsum("srk,rk->sr", self._base_models, probabilities)[:, :, None]
        gradient = -centred[:, *self._true] @ self._row_weights
        flat = (centred * np.sqrt(probabilities * self._row_weights[:, None])).reshape(len(centred), -1).astype(float)
        return gradient.astype(float), flat @ flat.T


def _inverse_temperature(parts: Sequence[HeldOut], part_weights: Sequence[float], weights: np.ndarray) -> float:
    """Return the logit scale that gives the top label's confidence the best Brier score. New labels count as errors."""
    losses = SCALE_PENALTY * np.log(LOGIT_SCALES) ** 2
    for part, part_weight in zip(parts, part_weights, strict=True):
        if len(part.targets):
            logits = tempered(weighted_sum(part.logits, part.forecasts, weights), part.familiarity)
            right, gaps = logits.argmax(axis=1) == part.targets, logits - logits.max(axis=1, keepdims=True)
            confidences = (1 / np.exp(np.float32(scale) * gaps).sum(axis=1) for scale in LOGIT_SCALES)
            losses += [part_weight * np.square(confidence - right).sum() for confidence in confidences]
    return float(LOGIT_SCALES[losses.argmin()]) if any(len(part.targets) for part in parts) else 1.0


def _evenly_spaced_rows(part: HeldOut) -> np.ndarray:
    rows, labels = part.logits.shape[1:]
    return np.linspace(0, rows - 1, min(rows, MAX_ROWS, MAX_CELLS // max(labels, 1))).astype(int)
