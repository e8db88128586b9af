"""Learns how strongly to react to new labels, by scoring each one before it is learned."""

from collections.abc import Sequence

import numpy as np

from morrow.learners.calibration import Prior
from morrow.tasks.single_label import softmax

MIN_TEXTS = 3  # the distinct texts that a new label or slot needs before it is predicted, so that a typo is not
MEMORY = 0.995  # with each label, the weights keep this much of their distance from the prior
# The lead is the number of rows that the update got right and the base model wrong, less the number of the reverse.
LEAD_MEMORY, MAX_LEAD = 0.98, 3.0  # it decays with each label and is capped, so that old gains cannot hide new losses
FALLBACK_LEAD, RECOVERED_LEAD = -5.0, -1.0  # the base model takes over at the first, until the second is reached
BURST_MICROSECONDS, BURST_ROWS = 3_600_000_000, 32  # the longest time, and the most rows, in one burst


class Reaction:
    """The weights of some corrections to a model's logits, tracked by an extended Kalman filter.

    The weights drift back to their prior, so they can rise quickly at a break and are small while nothing changes.
    """

    def __init__(self, priors: Sequence[Prior], fixed: bool = False) -> None:
        self.fixed = fixed  # if so, it is given nothing to observe, and the weights stay at their prior means
        self._means, stds, self._minimum = np.array(priors).T
        self._prior_covariance = np.diag(stds**2)
        self.weights, self._covariance = self._means.copy(), self._prior_covariance
        self._lead = 0.0
        self.falls_back = False  # whether the base model did clearly better, on labels that neither had learned

    def observe(self, terms: np.ndarray, targets: np.ndarray, base_right: bool) -> None:
        """Learn from one row, given the corrections [decisions, weights, classes] for its label or for its words."""
        self.weights = self._means + MEMORY * (self.weights - self._means)
        covariance = MEMORY**2 * self._covariance + (1 - MEMORY**2) * self._prior_covariance
        probabilities = softmax(self.weights @ terms)
        lead = int((probabilities.argmax(axis=1) == targets).all()) - base_right
        self._lead = min(LEAD_MEMORY * self._lead + lead, MAX_LEAD)
        self.falls_back = self._lead < (RECOVERED_LEAD if self.falls_back else FALLBACK_LEAD)

        centred = terms - terms @ probabilities[:, :, None]
        gradients = centred[np.arange(len(targets)), :, targets]
        expected = ((centred * probabilities[:, None]) @ centred.transpose(0, 2, 1)).sum(axis=0)
        # The observed information is averaged in, or else one confident mistake would take too large a step.
        self._covariance = np.linalg.inv(np.linalg.inv(covariance) + (expected + gradients.T @ gradients) / 2)
        self.weights = np.maximum(self.weights + self._covariance @ gradients.sum(axis=0), self._minimum)


class Bursts:
    """Groups rows that were written close together. They resemble each other more than later rows will, so each is
    scored by the model from before its burst.
    """

    def __init__(self) -> None:
        self._began = self._size = self._earlier = 0

    def position(self, time: int) -> int:
        """Add a row, with its time in microseconds, and return how many rows of its burst came before it."""
        is_full = self._size >= min(BURST_ROWS, self._earlier / 4)  # the first rows must be able to move the weights
        if is_full or abs(time - self._began) > BURST_MICROSECONDS:
            self._began, self._size, self._earlier = time, 0, self._earlier + self._size
        self._size += 1
        return self._size - 1
