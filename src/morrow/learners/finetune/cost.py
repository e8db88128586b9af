"""Estimates training time from the data and the encoder's size, so that a budget means the same on any machine."""

import math

from morrow.features.words import tokenize_words
from morrow.learners.base import LAPTOP_FLOPS
from morrow.learners.finetune.dataset import Dataset

STEP_SECONDS = 0.015  # the fixed overhead of a step on the reference laptop
UPDATE_OPERATIONS = 150  # the cost, in operations, of clipping and updating one parameter, which is memory-bound
SAMPLE = 200  # the number of texts from which lengths are estimated


def planned_seconds(dataset: Dataset, parameters: int) -> float:
    """Return the training time on the reference laptop without early stopping. `parameters` excludes the embeddings."""
    texts, size = dataset.rows.texts, dataset.settings.batch_size
    sample = tokenize_words(dataset.tokenizer, list(texts[:: max(1, len(texts) // SAMPLE)]), dataset.limit)
    lengths = [len(window.ids) for tokenized in sample for window in tokenized.windows]
    steps = math.ceil(dataset.epoch_rows * len(lengths) / len(sample) / size)

    step = parameters * (6 * size * sum(lengths) / len(lengths) + UPDATE_OPERATIONS) / LAPTOP_FLOPS + STEP_SECONDS
    validated = len(dataset.dev or ()) + dataset.validation_share * len(texts)
    validation = 2 * parameters * validated * sum(lengths) / len(sample) / LAPTOP_FLOPS
    return dataset.epochs_of(steps) * (steps * step * (2 if dataset.plan.auxiliary == "task" else 1) + validation)
