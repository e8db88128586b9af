import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax

from morrow.learners.calibration import HeldOut, fit_strengths
from morrow.learners.frozen import solver


def sparsemax(scores):
    ordered = -np.sort(-scores, axis=1)
    thresholds = (ordered.cumsum(axis=1) - 1) / np.arange(1, scores.shape[1] + 1)
    return np.maximum(scores - thresholds.max(axis=1, keepdims=True), 0)


@pytest.mark.parametrize("seed", range(4))
def test_the_solver_reaches_a_zero_gradient_from_any_start(seed, monkeypatch):
    monkeypatch.setattr(solver, "TOLERANCE", 1e-11)
    monkeypatch.setattr(solver, "MAX_PASSES", 2000)
    random = np.random.default_rng(seed)
    grams = sparse.csr_array((random.random((40, 15)) * (random.random((40, 15)) < 0.4)).astype(np.float32))
    dense, labels = random.normal(0, 0.4, (40, 3)).astype(np.float32), random.integers(4, size=40)
    rows, duals = np.hstack([grams.toarray(), dense]), np.zeros((40, 4), np.float32)
    for costs in (np.ones(40, np.float32), random.choice([0, 0.5, 3], 40).astype(np.float32)):
        duals *= costs[:, None]
        of_grams, of_dense = solver.solve(grams, dense, labels, costs, duals, seed)
        weights = np.vstack([of_grams, of_dense.T])
        gradient = weights + rows.T @ (costs[:, None] * (sparsemax(rows @ weights) - np.eye(4)[labels]))
        assert np.abs(gradient).max() < 1e-3 < np.abs(weights).max()


def test_strengths_recover_the_truth_and_drop_noise():
    random = np.random.default_rng(0)
    signal, noise = random.normal(size=(2, 4000, 5))
    forecasts = random.normal(size=(2, 5))
    chances = softmax(2 * signal + 0.8 * forecasts[0] - forecasts[1], axis=1)
    truth = (chances.cumsum(axis=1) < random.random((4000, 1))).sum(axis=1)
    strengths = fit_strengths([HeldOut(np.stack([signal, noise]), forecasts * [[1], [-1]], truth)], [(1, 4), (5, 4)], 2)
    assert strengths == pytest.approx([2, 0, 0.8, 1], abs=0.15)
    against = fit_strengths([HeldOut(signal[None], -forecasts[:1] * 0.8 + forecasts[1:], truth)], [(1, 4)], 1)
    assert against[1] == 0
