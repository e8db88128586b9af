"""The data of one fine-tuning run: a plan's rows, split into training examples and validation rows."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from morrow.data.corpus import Corpus
from morrow.features.words import tokenize_words
from morrow.learners.finetune.batches import Example, windows_of
from morrow.learners.finetune.network import INTENT_DROPOUT
from morrow.learners.privacy import MIN_TEXTS
from morrow.settings.groups import FinetuneSettings
from morrow.strategies.base import Plan, Situation
from morrow.tasks import SingleLabel, Spans

VALIDATION_SHARE = 0.1
MAX_VALIDATION = 3000  # the most rows to hold out
MAX_COPIES = 3  # a text with more copies is never held out, unless most texts have that many
MIN_RECENT = 30  # the rule "recent" adds earlier periods until it has this many validation rows
WANTED_STEPS, EPOCH_RANGE = 1500, (4, 30)  # by default, train for enough epochs in this range to reach these steps
SECOND_PASS_RATE = 0.5  # a second pass's learning rates, as a fraction of the first pass's
RULES = ("all", "recent")  # the validation rules


@dataclass(frozen=True, eq=False)
class Dataset:
    situation: Situation
    plan: Plan
    settings: FinetuneSettings
    tokenizer: Any
    limit: int  # the maximum tokens in a window
    table_rows: int  # the size of the encoder's embedding table; the ids of month tokens start here
    dev: Corpus | None = None  # the user's own validation rows; with them, none of the past is held out
    wanted_steps: int = WANTED_STEPS
    intent_dropout: float = INTENT_DROPOUT

    @cached_property
    def rows(self) -> Corpus:
        return self.situation.past.take(self.plan.weights > 0)

    @property
    def labels(self) -> list[str]:
        return self.rows.label_names

    @property
    def slots(self) -> list[str]:
        return self.rows.slot_names

    @property
    def rate_scale(self) -> float:
        return SECOND_PASS_RATE if self.plan.second_pass else 1.0

    @property
    def epoch_rows(self) -> float:
        """Roughly how many rows an epoch trains on, which is known without tokenising any."""
        second, rows = self.plan.second_pass, len(self.rows)
        return (min(rows, second.rows.sum() / (1 - second.older_share)) if second else rows) * (
            1 - self.validation_share
        )

    @property
    def validation_share(self) -> float:
        return 0 if self.dev else min(VALIDATION_SHARE, MAX_VALIDATION / len(self.situation.past))

    @cached_property
    def held_out(self) -> np.ndarray:
        """A mask of the validation rows: an equal fraction of each period, drawn in the same way for every strategy.

        All copies of a text stay on one side, and a text with unusually many copies is always trained on. Every label
        and slot keeps some training rows.
        """
        past, rows, groups = self.situation.past, self.rows, self.situation.past.text_groups
        copies, periods = np.bincount(groups), np.zeros(groups.max() + 1, np.int64)
        periods[groups] = past.periods  # the period of a text's last copy
        eligible, chosen = copies <= max(MAX_COPIES, np.median(copies)), np.zeros(len(copies), bool)
        random = np.random.default_rng(self.settings.seed)
        # Rounding the running total lets very small periods take turns at giving up a row.
        totals = np.round(self.validation_share * np.cumsum(list(past.period_sizes.values())))
        for period, total in zip(past.period_sizes, totals, strict=True):
            drawn = random.permutation(np.flatnonzero(eligible & (periods == period)))
            chosen[drawn[np.cumsum(copies[drawn]) <= total - copies[chosen].sum()]] = True
        held, groups = chosen[groups], groups[self.plan.weights > 0]
        held = held[self.plan.weights > 0]
        rest = rows.take(~held)
        labels, slots = {None, *rest.label_names}, set(rest.slot_names)
        for row in np.flatnonzero(held):
            row_slots = {span.label for span in rows.spans[row] or ()}
            chosen[groups[row]] &= rows.labels[row] in labels and slots >= row_slots
        return chosen[groups]

    @cached_property
    def validation(self) -> Corpus:
        return self.dev or self.rows.take(self.held_out)

    @cached_property
    def rules(self) -> dict[str, np.ndarray]:
        """For each validation rule, a mask of the validation rows that it uses."""
        periods = self.validation.periods
        since = np.sort(periods)[-MIN_RECENT:][:1]
        if not self.dev:
            since = np.minimum(since, self.situation.past.periods[self.situation.previous].min())
        return {"all": np.ones(len(periods), bool), "recent": periods >= since}

    @cached_property
    def month_tokens(self) -> np.ndarray | None:
        """The token id for each position in the year. A position with no training rows uses the nearest with some."""
        if not self.plan.season_token:
            return None
        calendar = self.rows.calendar
        seen = np.unique(calendar.season(self.rows.periods[~self.held_out]))
        distances = np.abs(np.arange(calendar.seasons)[:, None] - seen)
        return self.table_rows + seen[np.minimum(distances, calendar.seasons - distances).argmin(axis=1)]

    @cached_property
    def month_classes(self) -> np.ndarray:
        """Each row's class for the auxiliary head: its position in the year, or its period if there is no season."""
        calendar, periods = self.rows.calendar, self.rows.periods
        return np.unique(calendar.season(periods) if calendar.seasons else periods, return_inverse=True)[1]

    @cached_property
    def examples(self) -> tuple[list[Example], np.ndarray]:
        """The training examples (one per window, with row weights scaled to mean 1), and their rows in the past."""
        indices = np.flatnonzero(self.plan.weights > 0)[~self.held_out]
        return self._examples_of(indices, self.plan.weights[indices], self.month_classes[~self.held_out])

    def _examples_of(
        self, indices: np.ndarray, weights: np.ndarray, month_classes: np.ndarray
    ) -> tuple[list[Example], np.ndarray]:
        rows = self.situation.past.take(indices)
        seasons = rows.calendar.season(rows.periods)
        month_tokens = None if self.month_tokens is None else self.month_tokens[seasons].tolist()
        task = Spans(self.slots)
        windows = [
            windows_of(tokenized, spans, task, label, month_class, weight)
            for tokenized, spans, label, month_class, weight in zip(
                tokenize_words(self.tokenizer, list(rows.texts), self.limit, month_tokens),
                rows.spans,
                SingleLabel(self.labels).targets(rows).tolist(),
                month_classes.tolist(),
                (weights / weights.mean()).tolist(),
                strict=True,
            )
        ]
        return [each for row in windows for each in row], np.repeat(indices, [len(row) for row in windows])

    @cached_property
    def trained_tokens(self) -> list[int]:
        """The tokens whose embeddings are trained: the month tokens, and those that enough distinct texts share.

        Comparing a model with its pretrained encoder shows which embeddings moved, so a rare token's must not.
        """
        examples, indices = self.examples
        groups = self.situation.past.take(indices).text_groups.tolist()
        pairs = {(token, group) for example, group in zip(examples, groups, strict=True) for token in example.ids}
        texts = Counter(token for token, _ in pairs)
        shared = sorted(token for token, size in texts.items() if size >= MIN_TEXTS or token >= self.table_rows)
        return shared or [examples[0].ids[0]]  # if no token qualifies, train the special token that starts every text

    def epochs_of(self, steps_per_epoch: int) -> int:
        settings = self.settings
        if self.plan.second_pass:
            return settings.recent_epochs
        return settings.epochs or int(np.clip(math.ceil(self.wanted_steps / steps_per_epoch), *EPOCH_RANGE))

    @cached_property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.order(np.random.default_rng(0))) / self.settings.batch_size)

    def order(self, random: np.random.Generator, epoch: int = 0) -> np.ndarray:
        """Return one epoch's shuffled example indices. A second pass has the latest and a new sample of the older."""
        examples, indices = self.examples
        second = self.plan.second_pass
        if second is None:
            return random.permutation(len(examples))
        latest, older = np.flatnonzero(second.rows[indices]), np.flatnonzero(~second.rows[indices])
        wanted = round(len(latest) * second.older_share / (1 - second.older_share))
        return random.permutation(np.r_[latest, random.permutation(older)[:wanted]])
