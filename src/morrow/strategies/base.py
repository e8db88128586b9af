"""The input of a strategy (`Situation`), its instructions to a learner (`Plan`), and its base class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from morrow.data.adjustment import LogitAdjustment
from morrow.data.corpus import Corpus
from morrow.data.periods import Calendar
from morrow.settings.groups import StrategySettings
from morrow.tasks import SingleLabel

_RECENT = {"day": 30, "week": 26, "month": 12, "quarter": 4}  # the number of recent periods, by kind of period


@dataclass(frozen=True, eq=False)
class Situation:
    """The labelled past and the target period to do well on. Nothing later is reachable from here."""

    past: Corpus
    target: int
    settings: StrategySettings
    earlier: Callable[[], Sequence[Situation]] = tuple  # returns the situations of the folds inside this past
    undated: int = 0  # how many of the past's first rows have no period of their own, and were put in the oldest

    @cached_property
    def targets(self) -> np.ndarray:
        return SingleLabel.of(self.past).targets(self.past)

    def log_label_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return the log of each label's total weight, which is its log class prior up to a constant."""
        labelled = self.past.labelled
        return np.log(np.bincount(self.targets[labelled], weights[labelled], len(self.past.label_names)))

    def prior_shift(self, weights: np.ndarray) -> np.ndarray:
        """Return how far these row weights move the log class priors."""
        return self.log_label_weights(weights) - self.log_label_weights(np.ones(len(self.past)))

    @property
    def calendar(self) -> Calendar:
        return self.past.calendar

    @property
    def recent(self) -> int:
        """The default number of periods that count as recent."""
        return _RECENT.get(self.calendar.kind, 2)

    @property
    def ages(self) -> np.ndarray:
        """Each row's age in calendar periods. The latest `min_rows` rows all have age 0.

        This keeps a few rows after a long pause, or one mistyped year, from making all the other rows old.
        """
        return (self.past.periods[-self.settings.min_rows :][0] - self.past.periods).clip(0)

    @property
    def previous(self) -> np.ndarray:
        """A mask of the latest period's rows, and of the period before if the latest has just begun or is tiny."""
        periods, sizes = zip(*self.past.period_sizes.items(), strict=True)
        is_tiny = sizes[-1] < min(self.settings.min_rows, np.median(sizes) / 4)
        return self.past.periods >= periods[-2 if is_tiny or self.past.ends_in_partial_period else -1]

    def no_adjustment(self) -> LogitAdjustment:
        return LogitAdjustment.none(self.calendar, len(self.past.label_names))


class SecondPass(NamedTuple):
    """Further training on some of the rows, after the first pass over all of them."""

    rows: np.ndarray  # a mask over the past
    older_share: float  # the fraction of each epoch that is drawn from the other rows


@dataclass(frozen=True, eq=False)
class Plan:
    """A strategy's instructions to a learner. Logit adjustments follow the order of the past's `label_names`."""

    weights: np.ndarray  # one for each row of the past; 0 leaves it out
    adjustment: LogitAdjustment | None = None  # always applied in full
    forecasts: tuple[LogitAdjustment, ...] = ()  # class prior forecasts, weighted by their fit to earlier rows
    decayed: tuple[Plan, ...] = ()  # plans for decayed models, weighted likewise; for the frozen learner only
    # Only the fine-tuned learner follows these:
    second_pass: SecondPass | None = None
    season_token: bool = False
    auxiliary: Literal["task", "invariant"] | None = None  # how the head that predicts the month is trained

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size: the number of equally weighted rows that would be as informative."""
        return float(self.weights.sum() ** 2 / np.square(self.weights).sum())

    def total_adjustment(self, weights: Sequence[float] | np.ndarray, situation: Situation) -> LogitAdjustment:
        """Return the total logit adjustment, given the weight of each forecast."""
        return (self.adjustment or situation.no_adjustment()).plus(self.forecasts, weights)

    def forecasts_at(self, period: int, situation: Situation) -> np.ndarray:
        """Return the forecasts' logit adjustments [forecasts, labels] for rows from `period`."""
        at = [each.at(np.array([period]), situation.target, situation.calendar) for each in self.forecasts]
        return np.reshape(at, (len(at), len(situation.past.label_names)))


class Strategy:
    """A way to use time in training. Subclass it in a file of its own, and list it in `STRATEGIES`."""

    name: ClassVar[str]
    requires: ClassVar[str | None] = None  # an optional field of `Plan`, which the learner must support
    needs_times: ClassVar[bool] = True
    needs_season: ClassVar[bool] = False
    needs_labels: ClassVar[bool] = False

    def plan(self, situation: Situation) -> Plan:
        raise NotImplementedError

    def obstacle(self, rows: Corpus) -> str | None:
        """Return why the strategy does not apply to this data, as the end of a sentence, or None if it does."""
        if self.needs_times and rows.calendar.kind == "none":
            return "needs rows with times. Name their column with --time-col, or use pooled."
        if self.needs_season and not rows.calendar.seasons:
            return "needs a season, and years and named periods have none. Use a shorter --period or weight-previous."
        if self.needs_labels and not rows.label_names:
            return "needs rows with labels. Use another strategy for spans alone."
        return None
