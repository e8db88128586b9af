"""PCA and affine maps over a subset of a matrix's rows. They work in chunks, so the subset is never copied whole."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from morrow.errors import InputError

CHUNK = 8192  # rows
MAX_MEAN_TO_VARIANCE = 2  # rows are centred first if their squared mean exceeds this multiple of their variance
MIN_VARIANCE_RATIO = 1e-6  # a direction with under this share of the greatest variance is rounding error


class Rows(NamedTuple):
    matrix: np.ndarray
    which: np.ndarray  # row numbers

    @classmethod
    def all_of(cls, matrix: np.ndarray) -> Rows:
        return cls(matrix, np.arange(len(matrix)))

    def where(self, mask: np.ndarray) -> Rows:
        return Rows(self.matrix, self.which[mask])

    def chunks(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self.which), CHUNK):
            some = self.which[start : start + CHUNK]
            contiguous = some[-1] - some[0] == len(some) - 1  # row numbers always ascend
            yield self.matrix[some[0] : some[-1] + 1] if contiguous else self.matrix[some]

    def mean(self) -> np.ndarray:
        total = np.sum([np.ones(len(chunk), chunk.dtype) @ chunk for chunk in self.chunks()], axis=0, dtype=float)
        if not np.isfinite(total).all():
            raise InputError("The vectors hold NaN or infinity. Remove or correct those rows.")
        return (total / len(self.which)).astype(self.matrix.dtype)


class Affine(NamedTuple):
    """The map `(row - origin) @ matrix + shift`."""

    origin: np.ndarray
    matrix: np.ndarray
    shift: np.ndarray | float = 0.0

    def apply(self, rows: Rows) -> np.ndarray:
        offset = self.shift - self.origin @ self.matrix
        result = np.empty((len(rows.which), self.matrix.shape[1]), self.matrix.dtype)
        for index, chunk in enumerate(rows.chunks()):
            part = np.matmul(chunk, self.matrix, out=result[index * CHUNK : (index + 1) * CHUNK])
            part += offset
        return result


def principal(rows: Rows, size: int) -> Affine:
    """Return the projection onto the first `size` principal components, or fewer if the rows have a lower rank."""
    mean, width = rows.mean(), rows.matrix.shape[1]
    if len(rows.which) < width:
        centred = (rows.matrix[rows.which] - mean).astype(float)
        variances, eigenvectors = np.linalg.eigh(centred @ centred.T)
        variances = variances[::-1][:size]
        components = centred.T @ (eigenvectors[:, ::-1][:, :size] / np.sqrt(variances.clip(1e-300)))
    else:
        variances, components = np.linalg.eigh(_scatter(rows, mean))
        variances, components = variances[::-1][:size], components[:, ::-1][:, :size]
    supported = min(len(rows.which) - 1, np.count_nonzero(variances > MIN_VARIANCE_RATIO * variances[0]))
    basis = components[:, :supported].astype(rows.matrix.dtype)
    # The largest entry of each component is positive, so that results repeat across linear algebra libraries.
    return Affine(mean, basis * np.sign(basis[np.abs(basis).argmax(axis=0), np.arange(basis.shape[1])]))


def _scatter(rows: Rows, mean: np.ndarray) -> np.ndarray:
    """Return the scatter matrix. Rows are centred first only if subtracting the mean afterwards would lose digits."""
    far = mean @ mean > MAX_MEAN_TO_VARIANCE * np.square(rows.matrix[rows.which[:256]] - mean).sum(axis=1).mean()
    scatter = np.zeros((len(mean), len(mean))) if far else -len(rows.which) * np.outer(mean, mean.astype(float))
    for chunk in rows.chunks():
        chunk = chunk - mean if far else chunk
        scatter += chunk.T @ chunk
    return scatter
