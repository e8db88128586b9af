"""What one run trains on: a plan's rows, parted into training and validation, as examples."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from morrow.data.corpus import Corpus, codes
from morrow.encoders.words import split_texts
from morrow.learners.finetune.batches import Example, windows_of
from morrow.strategies.base import Plan, Situation

VALIDATION_SHARE = 0.1
MOST_VALIDATION = 3000  # rows
LEAST_RECENT = 30  # validation rows; with fewer, "recent" reaches back further
WANTED_STEPS, EPOCH_RANGE = 1500, (4, 30)  # behind the default number of epochs
RULES = ("all", "recent")


@dataclass(frozen=True, eq=False)
class Lesson:
    situation: Situation
    plan: Plan
    tokenizer: Any
    limit: int  # pieces in a window
    table_rows: int  # of the encoder's embedding table; month tokens come after them
    dev: Corpus | None = None  # the user's own validation rows, in place of a share of the past

    @cached_property
    def rows(self) -> Corpus:
        return self.situation.past.take(self.plan.weights > 0)

    @property
    def validation_share(self) -> float:
        return 0 if self.dev else min(VALIDATION_SHARE, MOST_VALIDATION / len(self.situation.past))

    @cached_property
    def held_out(self) -> np.ndarray:
        """The same share of each period, drawn alike for every strategy. No label or slot is held out whole."""
        past, rows = self.situation.past, self.rows
        held = np.zeros(len(past), bool)
        random = np.random.default_rng(self.situation.settings.seed)
        # Rounding the running total lets thin periods take turns.
        totals = np.round(self.validation_share * np.cumsum([0, *past.period_sizes.values()])).astype(int)
        for period, size in zip(past.period_sizes, np.diff(totals), strict=True):
            held[random.permutation(np.flatnonzero(past.periods == period))[:size]] = True
        held = held[self.plan.weights > 0]
        rest = rows.take(~held)
        labels, slots = {None, *rest.label_names}, set(rest.slot_names)
        for row in np.flatnonzero(held):
            held[row] = rows.labels[row] in labels and slots.issuperset(span.label for span in rows.spans[row] or ())
        return held

    @cached_property
    def validation(self) -> Corpus:
        return self.dev or self.rows.take(self.held_out)

    @cached_property
    def rules(self) -> dict[str, np.ndarray]:
        """The validation rows that each rule looks at."""
        periods = self.validation.periods
        since = np.sort(periods)[-LEAST_RECENT:][:1]
        if not self.dev:
            since = np.minimum(since, self.situation.past.periods[self.situation.previous].min())
        return {"all": np.ones(len(periods), bool), "recent": periods >= since}

    @cached_property
    def marks(self) -> np.ndarray | None:
        """The month token for each position of the year. One with no rows borrows the nearest that has some."""
        if not self.plan.season_token:
            return None
        calendar = self.rows.calendar
        seen = np.unique(calendar.season(self.rows.periods[~self.held_out]))
        apart = np.abs(np.arange(calendar.seasons)[:, None] - seen)
        return self.table_rows + seen[np.minimum(apart, calendar.seasons - apart).argmin(axis=1)]

    @cached_property
    def moments(self) -> np.ndarray:
        """What the auxiliary head predicts: the position in the year, or the period where there is no season."""
        calendar, periods = self.rows.calendar, self.rows.periods
        return np.unique(calendar.season(periods) if calendar.seasons else periods, return_inverse=True)[1]

    @cached_property
    def examples(self) -> tuple[list[Example], np.ndarray]:
        """The training windows with weights of mean 1, and the place in the past of each one's row."""
        places = np.flatnonzero(self.plan.weights > 0)[~self.held_out]
        rows, weights = self.situation.past.take(places), self.plan.weights[places]
        marks = None if self.marks is None else self.marks[rows.calendar.season(rows.periods)].tolist()
        slots = {name: place for place, name in enumerate(self.rows.slot_names)}
        windows = [
            windows_of(split, spans, slots, label, moment, weight)
            for split, spans, label, moment, weight in zip(
                split_texts(self.tokenizer, list(rows.texts), self.limit, marks),
                rows.spans,
                codes(rows.labels, self.rows.label_names).tolist(),
                self.moments[~self.held_out].tolist(),
                (weights / weights.mean()).tolist(),
                strict=True,
            )
        ]
        return [each for row in windows for each in row], np.repeat(places, [len(row) for row in windows])

    def epochs_of(self, steps_per_epoch: int) -> int:
        settings = self.situation.settings
        if self.plan.second_pass:
            return settings.recent_epochs
        return settings.epochs or int(np.clip(math.ceil(WANTED_STEPS / steps_per_epoch), *EPOCH_RANGE))

    @cached_property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.order(np.random.default_rng(0))) / self.situation.settings.batch_size)

    def order(self, random: np.random.Generator) -> np.ndarray:
        """The examples of one epoch. A second pass has the latest ones, and a fresh draw of older ones."""
        examples, places = self.examples
        second = self.plan.second_pass
        if second is None:
            return random.permutation(len(examples))
        latest, older = np.flatnonzero(second.rows[places]), np.flatnonzero(~second.rows[places])
        wanted = round(len(latest) * second.older_share / (1 - second.older_share))
        return random.permutation(np.r_[latest, random.permutation(older)[:wanted]])
