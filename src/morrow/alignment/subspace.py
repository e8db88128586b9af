"""Principal subspaces and affine maps over some rows of a matrix, a chunk at a time, so that no rows are copied."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

CHUNK = 8192  # rows
FLAT = 1e-6  # a direction with under this share of the greatest variance is rounding error


class Rows(NamedTuple):
    matrix: np.ndarray
    which: np.ndarray  # row numbers

    @classmethod
    def all_of(cls, matrix: np.ndarray) -> "Rows":
        return cls(matrix, np.arange(len(matrix)))

    def where(self, mask: np.ndarray) -> "Rows":
        return Rows(self.matrix, self.which[mask])

    def chunks(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self.which), CHUNK):
            some = self.which[start : start + CHUNK]
            unbroken = some[-1] - some[0] == len(some) - 1  # row numbers always ascend
            yield self.matrix[some[0] : some[-1] + 1] if unbroken else self.matrix[some]

    def mean(self) -> np.ndarray:
        total = np.sum([chunk.sum(axis=0) for chunk in self.chunks()], axis=0, dtype=float)
        return (total / len(self.which)).astype(self.matrix.dtype)


class Affine(NamedTuple):
    """`(row - origin) @ matrix + shift`."""

    origin: np.ndarray
    matrix: np.ndarray
    shift: np.ndarray | float = 0.0

    def apply(self, rows: Rows) -> np.ndarray:
        offset = self.shift - self.origin @ self.matrix
        result = np.empty((len(rows.which), self.matrix.shape[1]), self.matrix.dtype)
        for place, chunk in enumerate(rows.chunks()):
            np.add(chunk @ self.matrix, offset, out=result[place * CHUNK : (place + 1) * CHUNK])
        return result


def principal(rows: Rows, size: int) -> Affine:
    """The projection onto the first `size` principal components. Those that the rows cannot support are zero."""
    mean, width = rows.mean(), rows.matrix.shape[1]
    if len(rows.which) < width:
        _, values, directions = np.linalg.svd(rows.matrix[rows.which] - mean, full_matrices=False)
        variances, components = values[:size] ** 2, directions[:size].T
    else:
        scatter = np.zeros((width, width))
        for chunk in rows.chunks():
            centred = chunk - mean
            scatter += centred.T @ centred
        variances, components = np.linalg.eigh(scatter)
        variances, components = variances[::-1][:size], components[:, ::-1][:, :size]
    supported = min(len(rows.which) - 1, np.count_nonzero(variances > FLAT * variances[0]))
    basis = np.zeros((width, size), rows.matrix.dtype)
    basis[:, :supported] = components[:, :supported]
    # The largest entry of each component is positive, so that results repeat across linear algebra libraries.
    return Affine(mean, basis * np.sign(basis[np.abs(basis).argmax(axis=0), np.arange(size)]))
