import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.special import softmax

from morrow.adaptation import mlp
from morrow.learners import calibration
from morrow.learners.calibration import Prior, calibrate
from morrow.learners.frozen import solver
from morrow.learners.stacking import HeldOut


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


def held_out(seed, rows=1000):
    """The truth follows the first source twice over, and the first forecast against the second."""
    random = np.random.default_rng(seed)
    signal, noise = random.normal(size=(2, rows, 5))
    forecasts = random.normal(size=(2, 5))
    probabilities = softmax(2 * signal + 0.8 * forecasts[0] - 0.5 * forecasts[1], axis=1)
    return HeldOut(
        np.stack([signal, noise]), forecasts, (probabilities.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)
    )


def test_stacking_weights_recover_the_truth_and_drop_noise(monkeypatch):
    monkeypatch.setattr(calibration, "BURST", 0)
    monkeypatch.setattr(calibration, "LOGIT_SCALES", np.ones(1))
    stacking_weights = calibrate([held_out(seed) for seed in range(6)], [Prior(1, 4), Prior(5, 4)], 2).weights
    assert stacking_weights == pytest.approx([2, 0, 0.8, 0], abs=0.2)
    assert stacking_weights[3] == pytest.approx(0)  # a forecast that points the wrong way is dropped, not reversed


def test_leaving_a_part_out_is_nearly_fitting_without_it(monkeypatch):
    monkeypatch.setattr(calibration, "LOGIT_SCALES", np.ones(1))
    parts, priors = [held_out(seed, 150) for seed in range(4)], [Prior(1, 4), Prior(0, 4, -np.inf)]
    whole = calibrate(parts, priors, 2)
    for place, near in enumerate(whole.leave_one_out):
        exact = calibrate(parts[:place] + parts[place + 1 :], priors, 2).weights
        assert np.abs(near - exact).max() < 0.04
    assert np.ptp(whole.leave_one_out, axis=0).max() > 0.1


def test_rows_of_a_new_label_lower_the_confidence():
    part = held_out(0)
    unknown = HeldOut(part.logits, part.forecasts, np.where(np.arange(1000) % 3, part.targets, -1))
    plain, careful = (calibrate([each], [Prior(1, 4), Prior(0, 1)], 2).weights[0] for each in (part, unknown))
    assert careful < 0.75 * plain


def test_the_mlp_has_the_gradients_of_its_loss():
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape) for shape in [(4, 6), 6, (6, 3), 3]]
    vectors, tags = random.normal(size=(9, 4)), random.integers(3, size=9)
    own = [torch.tensor(each, requires_grad=True) for each in weights]
    logits = (torch.tensor(vectors) @ own[0] + own[1]).relu() @ own[2] + own[3]
    losses = torch.nn.functional.cross_entropy(logits, torch.tensor(tags), reduction="none")
    (losses.sum() / mlp.BATCH).backward()
    for ours, theirs in zip(mlp._gradients(weights, vectors, tags), own, strict=True):
        np.testing.assert_allclose(ours, theirs.grad, atol=1e-7)
