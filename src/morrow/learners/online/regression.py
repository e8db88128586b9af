"""Kernel ridge regression that grows row by row, and can still answer as it would have after any earlier row."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

RIDGE = 1.5


class PrefixRegression:
    """The Cholesky factor of the first m rows' kernel is the corner of the whole factor, so one factor serves all m."""

    def __init__(self) -> None:
        self._factor = np.zeros((0, 0), np.float32)
        self._whitened = np.zeros((0, 2, 0), np.float32)  # [rows, targets, classes]: the targets, over the factor

    def extend(self, kernel: np.ndarray, targets: np.ndarray, ridge: float = RIDGE) -> np.ndarray:
        """Add rows, given their kernel [new rows, all rows], and return what `whiten` would now give for it."""
        size, new = len(self._factor), len(kernel)
        across = self.whiten(kernel[:, :size])
        corner = cholesky(kernel[:, size:] + ridge * np.eye(new, dtype="f") - across @ across.T, lower=True)
        self._factor = np.block([[self._factor, np.zeros((size, new), "f")], [across, corner]])
        old = widened(self._whitened, targets.shape[-1])
        rest = (targets - np.tensordot(across, old, 1)).reshape(new, -1)
        self._whitened = np.concatenate([old, solve_triangular(corner, rest, lower=True).reshape(targets.shape)])
        return self._factor[size:]  # its diagonal differs, but no row is predicted from itself

    def whiten(self, kernel: np.ndarray) -> np.ndarray:
        return solve_triangular(self._factor, kernel.T, lower=True, check_finite=False).T

    def predict(self, whitened: np.ndarray) -> np.ndarray:
        """Return the predictions [rows, targets, classes]. Zero the columns from m on to use the first m rows only."""
        return np.tensordot(whitened, self._whitened, 1)

    def duals(self, weights: np.ndarray) -> np.ndarray:
        """Return each row's coefficients [rows, classes] in a weighted sum of the targets' regressions."""
        return solve_triangular(self._factor, weights @ self._whitened, lower=True, trans="T", check_finite=False)


def widened(values: np.ndarray, classes: int, fill: float = 0) -> np.ndarray:
    """Return the values with their last axis padded to this many classes."""
    return np.pad(values, [*[(0, 0)] * (values.ndim - 1), (0, classes - values.shape[-1])], constant_values=fill)
