"""The data of a short run that continues from a trained model: a step of the chain, or a strategy's branch from it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morrow.data.corpus import Corpus, codes
from morrow.learners.finetune.batches import Example
from morrow.learners.finetune.dataset import Dataset
from morrow.settings.groups import FinetuneSettings
from morrow.strategies.base import Plan

STEP_EPOCHS, STEP_RATE = 4, 0.7  # a step's epochs, and its learning rates as a fraction of those from scratch
REPLAY_RATIO, MIN_REPLAYED = 1.5, 400  # the replayed rows in each epoch of a step: for each new row, and at the least
MAX_DRAWS = 8  # roughly the most times that an epoch replays one row of a rare label
BRANCH_STEPS, BRANCH_RATE = 16, 0.2
CHAIN_DROPOUT = 0.1  # in the intent decoder, which with the paper's rate learns too slowly for short runs


class Schedule(NamedTuple):
    draws: list[np.ndarray]  # for each epoch, the indices in the past of the rows that it trains on
    rate_scale: float


@dataclass(frozen=True, eq=False, kw_only=True)
class StepDataset(Dataset):
    """Only the rows that are drawn get tokenised, and none is held out. Row weights act through the draws."""

    schedule: Schedule
    intent_dropout: float = CHAIN_DROPOUT
    old_labels: Sequence[str] = ()  # those of the model that is continued, which the past may lack
    old_slots: Sequence[str] = ()

    @classmethod
    def of(cls, dataset: Dataset, schedule: Schedule) -> StepDataset:
        shared = {each.name: getattr(dataset, each.name) for each in fields(dataset) if each.name != "intent_dropout"}
        return cls(**shared, schedule=schedule)

    @property
    def rows(self) -> Corpus:
        return self.situation.past

    @property
    def labels(self) -> list[str]:
        return sorted({*self.rows.label_names, *self.old_labels})

    @property
    def slots(self) -> list[str]:
        return sorted({*self.rows.slot_names, *self.old_slots})

    @property
    def rate_scale(self) -> float:
        return self.schedule.rate_scale

    @property
    def epoch_rows(self) -> float:
        return len(self.schedule.draws[0])

    @property
    def validation_share(self) -> float:
        return 0

    @property
    def held_out(self) -> np.ndarray:
        return np.zeros(len(self.rows), bool)

    @cached_property
    def examples(self) -> tuple[list[Example], np.ndarray]:
        indices = np.unique(np.concatenate(self.schedule.draws))
        return self._examples_of(indices, np.ones(len(indices)), self.month_classes[indices])

    def epochs_of(self, steps_per_epoch: int) -> int:
        return len(self.schedule.draws)

    def order(self, random: np.random.Generator, epoch: int = 0) -> np.ndarray:
        indices, drawn = self.examples[1], self.schedule.draws[epoch]
        windows = map(np.arange, np.searchsorted(indices, drawn), np.searchsorted(indices, drawn, "right"), strict=True)
        return random.permutation(np.concatenate(list(windows)))


def step_schedule(past: Corpus, new: np.ndarray, settings: FinetuneSettings, max_repeats: int = 1) -> Schedule:
    """Each epoch has the rows in the mask `new`, and replays others that are drawn afresh from the whole past.

    Every label gets the same share of the replay. Otherwise a rare one would be forgotten, or never learned.
    A few new rows are repeated, up to `max_repeats` times, to make up their usual share of an epoch.
    """
    random, indices = np.random.default_rng([settings.seed, len(new)]), np.flatnonzero(new)
    replayed = min(max(round(REPLAY_RATIO * len(indices)), MIN_REPLAYED), len(new) - len(indices))
    _, classes, sizes = np.unique(codes(past.labels, past.label_names), return_inverse=True, return_counts=True)
    weights = 1 / np.maximum(sizes, replayed / len(sizes) / MAX_DRAWS)[classes]
    indices = np.tile(indices, int(np.clip(replayed / REPLAY_RATIO / len(indices), 1, max_repeats)))
    epochs = min(STEP_EPOCHS, settings.epochs or STEP_EPOCHS)
    return Schedule([np.r_[indices, _draw(weights, replayed, random)] for _ in range(epochs)], STEP_RATE)


def branch_schedule(plan: Plan, settings: FinetuneSettings) -> Schedule:
    """Draw from the whole past in proportion to the plan's weights, with the same random numbers for every plan."""
    weights = plan.weights
    if second := plan.second_pass:
        latest, older = second.rows.sum(), max((~second.rows).sum(), 1)
        weights = np.where(second.rows, (1 - second.older_share) / latest, second.older_share / older)
    size = min(BRANCH_STEPS * settings.batch_size, settings.recent_epochs * int(np.count_nonzero(weights)))
    return Schedule([_draw(weights, size, np.random.default_rng([settings.seed, len(weights)]))], BRANCH_RATE)


def _draw(weights: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """Draw indices in proportion to their weights by systematic sampling, which repeats as few as it can."""
    order = random.permutation(np.flatnonzero(weights))
    totals = np.cumsum(weights[order])
    return order[np.searchsorted(totals, (np.arange(size) + random.random()) / max(size, 1) * totals[-1:])]
