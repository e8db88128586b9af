"""The entity model of Bjerva et al.: a 200-unit ReLU MLP over word vectors, trained for five epochs with Adam."""

import numpy as np

from morrow.model.heads import WordHead
from morrow.tasks.single_label import softmax

UNITS, EPOCHS, BATCH, RATE = 200, 5, 256, 2e-3
MIN_STEPS = 400  # the minimum number of steps; a small data set gets more epochs to reach it


def fit_mlp(vectors: np.ndarray, classes: np.ndarray, tags: int, seed: int, epochs: int | None = None) -> WordHead:
    """Train the MLP to give each of the `vectors` its class, which is one of `tags`."""
    random, per_epoch = np.random.default_rng(seed), max(1, -(-len(classes) // BATCH))
    epochs, width = epochs or max(EPOCHS, -(-MIN_STEPS // per_epoch)), vectors.shape[1]
    centre, scale = vectors.mean(axis=0), 1 / (vectors.std(axis=0) + vectors.std() / 10 + 1e-6)
    hidden = random.normal(0, width**-0.5, (width, UNITS)).astype(np.float32)
    weights = [hidden, *(np.zeros(shape, np.float32) for shape in (UNITS, (UNITS, tags), tags))]
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))

    step = 0
    for _ in range(epochs):
        for batch in np.array_split(random.permutation(len(classes)), max(1, round(len(classes) / BATCH))):
            step += 1
            gradients = _gradients(weights, (vectors[batch] - centre) * scale, classes[batch])
            rate = RATE * max(1 - step / (epochs * per_epoch + 1), 0.02) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            for weight, mean, square, gradient in zip(weights, means, squares, gradients, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.001 * (gradient * gradient - square)
                weight -= rate * mean / (np.sqrt(square) + 1e-8)
    head = WordHead(weights[0], weights[1], weights[2], np.zeros((width, tags), np.float32), weights[3])
    return head.after(np.diag(scale), -centre * scale)


def _gradients(weights: list[np.ndarray], vectors: np.ndarray, tags: np.ndarray) -> list[np.ndarray]:
    """Return the gradient of the cross-entropy for each array in `weights`."""
    hidden, hidden_bias, output, bias = weights
    activations = np.maximum(vectors @ hidden + hidden_bias, 0)
    errors = softmax(activations @ output + bias)
    errors[np.arange(len(tags)), tags] -= 1
    errors /= BATCH
    errors[np.abs(errors) < 1e-12] = 0  # denormal numbers are very slow
    hidden_errors = (errors @ output.T) * (activations > 0)
    return [vectors.T @ hidden_errors, hidden_errors.sum(axis=0), activations.T @ errors, errors.sum(axis=0)]
