"""The inner loops of the tagger's training, compiled with Numba."""

import numpy as np

from morrow.learners.frozen.solver import compiled


@compiled
def crf_gradients(
    odds: np.ndarray, tags: np.ndarray, sizes: np.ndarray, start: np.ndarray, moves: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the gradients of the texts' summed negative log-likelihood, by the forward-backward algorithm.

    The inputs are the exponentials of the emissions [words, tags] and of the CRF's scores, in float64. The gradients
    are those of the emissions, the start scores, the transitions and the end scores.
    """
    forward, backward, incoming = np.zeros_like(odds), np.zeros_like(odds), moves.T.copy()
    before, after = np.zeros_like(odds), np.zeros_like(odds)  # their product, times `moves`, is the pairs' marginals
    of_start, of_moves, of_end, first = np.zeros_like(start), np.zeros_like(moves), np.zeros_like(end), 0
    for size in sizes:
        last = first + size - 1
        for word in range(first, last + 1):
            forward[word] = odds[word] * (start if word == first else incoming @ forward[word - 1])
            forward[word] /= forward[word].sum()
        backward[last] = end
        for word in range(last, first, -1):
            onward = odds[word] * backward[word]
            backward[word - 1] = moves @ onward
            total = (forward[word - 1] * backward[word - 1]).sum()
            backward[word - 1] /= total
            before[word], after[word] = forward[word - 1], onward / total
            of_moves[tags[word - 1], tags[word]] -= 1
        for word in range(first, last + 1):
            forward[word] *= backward[word]
            forward[word] /= forward[word].sum()
            forward[word, tags[word]] -= 1
        if size:
            of_start += forward[first]
            of_end += forward[last]
        first = last + 1
    return forward, of_start, of_moves + moves * (before.T @ after), of_end


@compiled
def adam_step(
    weights: np.ndarray, means: np.ndarray, squares: np.ndarray, rows: np.ndarray, gradients: np.ndarray, rate: float
) -> None:
    """Update the given `rows` of a matrix and of its two moments, from a row of `gradients` for each."""
    step, tiny = np.float32(rate), np.float32(1e-6)
    for place, row in enumerate(rows):
        weight, mean, square, gradient = weights[row], means[row], squares[row], gradients[place]
        for column in range(len(gradient)):
            # Adding `tiny` keeps both moments from decaying into denormal numbers, which are very slow.
            mean[column] += np.float32(0.1) * (gradient[column] - mean[column] + tiny * tiny)
            square[column] += np.float32(0.01) * (gradient[column] * gradient[column] - square[column] + tiny * tiny)
            weight[column] -= step * mean[column] / (np.sqrt(square[column]) + tiny)
