"""A linear classifier by dual coordinate ascent, compiled with Numba.

It minimises `|W|^2 / 2 + sum_i cost_i * sparsemax_loss(W x_i, y_i)` (the loss is from Martins and
Astudillo, 2016). The dual of row i is `cost_i * (onehot(y_i) - p_i)` for a point p_i of the simplex, and
W is the sum of each row times its dual. The best p_i, given the other rows, is one projection onto the
simplex and has few non-zero entries. So all labels are solved together, in about five passes.
"""

import numpy as np
from numba import njit
from scipy import sparse

TOLERANCE = 2e-3  # stop when a pass's squared change in the duals is this small relative to their squared size
MAX_PASSES = 50

compiled = njit(fastmath=True, nogil=True, cache=True, error_model="numpy")


def solve(
    grams: sparse.csr_array,
    dense: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    duals: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights [grams, labels] and [labels, dense]. It starts from, and updates, `duals` [rows, labels]."""
    sparse_weights = np.zeros((grams.shape[1], duals.shape[1]), np.float32)
    dense_weights = np.zeros((duals.shape[1], dense.shape[1]), np.float32)
    rows = (grams.indptr.astype(np.int64), grams.indices.view(np.uint32), grams.data, dense)
    weights = (sparse_weights, dense_weights)
    _start(rows, weights, duals)
    random, active = np.random.default_rng(seed), np.flatnonzero(costs > 0)
    for _ in range(MAX_PASSES):
        if _pass(rows, weights, duals, labels, costs, random.permutation(active)) < TOLERANCE:
            break
    return weights


@compiled
def add_by_label(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray | None,
    labels: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each weighted sparse row to its label's column of `sums`. Without `values`, every entry is 1."""
    for row in range(len(labels)):
        for j in range(starts[row], starts[row + 1]):
            sums[columns[j], labels[row]] += weights[row] if values is None else weights[row] * values[j]


@compiled
def _start(rows: tuple, weights: tuple, duals: np.ndarray) -> None:
    for row in range(len(duals)):
        _add(rows, weights, row, duals[row])


@compiled
def _pass(
    rows: tuple, weights: tuple, duals: np.ndarray, labels: np.ndarray, costs: np.ndarray, order: np.ndarray
) -> float:
    scores = np.empty(duals.shape[1], np.float32)
    steps = np.empty(duals.shape[1], np.float32)
    moved, size = 0.0, 1e-30
    for row in order:
        length = _score(rows, weights, row, scores)
        dual, cost, label = duals[row], costs[row], labels[row]
        scores[label] += length * cost
        for k in range(len(dual)):
            scores[k] = (scores[k] - length * dual[k]) / (1 + length * cost)
        threshold = _simplex_threshold(scores)
        for k in range(len(dual)):
            new = cost * ((k == label) - max(scores[k] - threshold, 0.0))
            steps[k] = new - dual[k]
            dual[k] = new
            moved += steps[k] * steps[k]
            size += new * new
        _add(rows, weights, row, steps)
    return moved / size


@compiled
def _score(rows: tuple, weights: tuple, row: int, scores: np.ndarray) -> float:
    """Write the row's scores, and return its squared length."""
    starts, columns, values, dense = rows
    sparse_weights, dense_weights = weights
    vector = dense[row]
    for k in range(len(scores)):
        total = np.float32(0)
        for d in range(len(vector)):
            total += vector[d] * dense_weights[k, d]
        scores[k] = total
    at, own = columns[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
    whole = len(at) - len(at) % 4
    for j in range(0, whole, 4):  # four at a time, so that their cache misses overlap
        a, b, c, e = at[j], at[j + 1], at[j + 2], at[j + 3]
        va, vb, vc, ve = own[j], own[j + 1], own[j + 2], own[j + 3]
        for k in range(len(scores)):
            scores[k] += (
                va * sparse_weights[a, k]
                + vb * sparse_weights[b, k]
                + vc * sparse_weights[c, k]
                + ve * sparse_weights[e, k]
            )
    for j in range(whole, len(at)):
        for k in range(len(scores)):
            scores[k] += own[j] * sparse_weights[at[j], k]
    return _squared_length(own) + _squared_length(vector)


@compiled
def _squared_length(values: np.ndarray) -> float:
    total = np.float32(0)
    for j in range(len(values)):
        total += values[j] * values[j]
    return float(total)


@compiled
def _add(rows: tuple, weights: tuple, row: int, steps: np.ndarray) -> None:
    """Add the row, times each step that is not zero, to that label's weights."""
    starts, columns, values, dense = rows
    sparse_weights, dense_weights = weights
    at = columns[starts[row] : starts[row + 1]]
    own = values[starts[row] : starts[row + 1]]
    vector = dense[row]
    for k in range(len(steps)):
        step = steps[k]
        if step != 0:
            for j in range(len(at)):
                sparse_weights[at[j], k] += step * own[j]
            for d in range(len(vector)):
                dense_weights[k, d] += step * vector[d]


@compiled
def _simplex_threshold(values: np.ndarray) -> float:
    """Return the t for which `max(values - t, 0)` sums to one (Michelot's iteration)."""
    threshold, kept = values.max() - 1.0, -1
    while True:
        total, above = 0.0, 0
        for value in values:
            if value > threshold:
                total += value
                above += 1
        if above in (kept, 0):
            return threshold
        threshold, kept = max(threshold, (total - 1) / above), above
