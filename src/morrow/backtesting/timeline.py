"""Splits the history into folds, each of which is a period to predict and the past to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from morrow.data.corpus import Corpus
from morrow.data.periods import NO_PERIOD
from morrow.errors import InputError, count, listing
from morrow.settings.groups import FoldSettings
from morrow.strategies.base import Situation
from morrow.tasks import chosen_metric

EARLIER_FOLDS = 6  # the most earlier folds that a calibration or a selection uses
SIMILAR_SIZE = 0.5  # a model resembles another if it has at least this share of that one's training rows
NEWEST_SHARE, MAX_NEWEST = 1 / 3, 2000  # a split by time holds out this share of a past, up to this many rows
MAX_AT_ONCE = 0.2  # the largest share of held-out rows with one timestamp; a few batches predict the next one badly
SAMPLE_ROWS, SAMPLE_CELLS = 2000, 120_000  # the most rows, and rows times labels, to score a stale model on


@dataclass(frozen=True)
class Fold:
    """A period to predict from its past. A named fold gives its own training and test rows in `sides`."""

    period: int
    name: str = ""
    sides: tuple[np.ndarray, np.ndarray] | None = field(default=None, compare=False, repr=False)  # corpus indices
    past: Corpus | None = field(default=None, compare=False, repr=False)  # the training rows, if they were relabelled
    earlier: tuple[Fold, ...] | None = field(default=None, compare=False, repr=False)  # in place of the earlier folds


@dataclass(frozen=True, eq=False)
class Timeline:
    """Makes folds from annotated rows, which must be sorted with any undated ones first and then by period."""

    corpus: Corpus
    settings: FoldSettings
    final_target: int | None = None  # only its model learns from undated rows, which may be later than any fold
    undated_left_out: int = 0

    @property
    def metric(self) -> str:
        return chosen_metric(self.settings.metric, self.corpus)

    @property
    def last_target(self) -> int:
        """The first period whose past has all the rows."""
        return int(self.corpus.periods[-1]) + 1 + self.settings.gap

    def past(self, target: int) -> Corpus:
        """Return the rows whose labels had arrived when the period `target` began."""
        return self.corpus.take(self.past_indices(target)).undated_as_oldest()

    def past_indices(self, target: int) -> np.ndarray:
        indices = self._dated_indices(target)
        return np.r_[np.flatnonzero(self.corpus.undated), indices] if target == self.final_target else indices

    def _dated_indices(self, target: int) -> np.ndarray:
        """Return the past's dated indices. Named periods can overlap, so drop rows from after the target began."""
        corpus, end = self.corpus, target - self.settings.gap
        first, last = np.searchsorted(corpus.periods, [NO_PERIOD + 1, end])
        indices = np.arange(first, last)
        if corpus.calendar.kind != "named" or np.isnat(later := corpus.times[last:]).all():
            return indices
        return indices[~(corpus.times[indices] > np.nanmin(later))]

    def through(self, target: int) -> int:
        """Return the last period in the past of `target`."""
        return int(self.past(target).periods[-1])

    def situation(self, target: int | Fold) -> Situation:
        fold = target if isinstance(target, Fold) else Fold(target)
        past, period = self.training_rows(fold), fold.period

        def earlier() -> list[Situation]:
            return [*map(self.situation, self.earlier_folds(period))]

        return Situation(past.undated_as_oldest(), period, self.settings, earlier, int(past.undated.sum()))

    def indices(self, period: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.corpus.periods, [period, period + 1]))

    def rows(self, *periods: int) -> Corpus:
        return self.corpus.take(np.concatenate([self.indices(period) for period in periods]))

    def sides(self, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the rows to learn from and of the rows to score."""
        return fold.sides or (self.past_indices(fold.period), self.indices(fold.period))

    def training_rows(self, fold: Fold) -> Corpus:
        return fold.past or self.corpus.take(self.sides(fold)[0])

    def scored_rows(self, fold: Fold) -> Corpus:
        return self.corpus.take(self.sides(fold)[1])

    def sampled(self, period: int) -> np.ndarray:
        """Return the indices, within a period's rows, of the sample that stale models are scored on."""
        size = min(SAMPLE_ROWS, SAMPLE_CELLS // max(len(self.corpus.label_names), 1))
        return np.sort(np.random.default_rng(self.settings.seed).permutation(len(self.indices(period)))[:size])

    def sample(self, period: int) -> Corpus:
        return self.rows(period).take(self.sampled(period))

    def to_score(self, fold: Fold, later: Sequence[int]) -> list[Corpus]:
        """Return the fold's rows and then the sample of each later period, all with their labels hidden."""
        parts = [self.scored_rows(fold), *map(self.sample, later)]
        return [rows.with_labels_on(np.zeros(len(rows), bool)) for rows in parts]

    def earlier_folds(self, target: int) -> list[int]:
        """Return the latest folds that lie wholly in the past of `target`, or none if the last does not resemble it."""
        past = self.corpus.take(self._dated_indices(target))
        folds = Timeline(past, self.settings)._last(EARLIER_FOLDS, self.settings.min_rows)
        folds = [fold for fold in folds if past.period_sizes[fold] == self.corpus.period_sizes[fold]]
        return folds if folds and self.resembles(folds[-1], target) else []

    def resembles(self, fold: int, target: int) -> bool:
        """Return whether a fold's model had enough training rows, relative to the target's, to predict its scores."""
        return len(self.past_indices(fold)) >= SIMILAR_SIZE * len(self.past_indices(target))

    def split_by_time(self, target: int) -> Fold | None:
        """Hold out the newest rows of a past, as a forward test for a target that no earlier fold resembles."""
        indices = self._dated_indices(target)
        indices = indices[~np.isnat(self.corpus.times[indices])]
        if not (held := min(int(NEWEST_SHARE * len(indices)), MAX_NEWEST)):
            return None
        times = self.corpus.times[indices]
        newest = times > np.sort(times)[-held - 1]
        older = self.corpus.take(indices[~newest])
        enough = newest.sum() >= self.settings.min_rows and len(older) >= SIMILAR_SIZE * len(self.past_indices(target))
        steady = np.unique(times[newest], return_counts=True)[1].max(initial=0) <= MAX_AT_ONCE * newest.sum()
        fold = Fold(target, "newest", (indices[~newest], indices[newest]))
        return fold if enough and steady and older.can_be_learned else None

    def unscored_tail(self, target: int, last_fold: int) -> Fold | None:
        """Return a fold of a past's rows after its last fold, such as a period that has just begun, if they suffice."""
        indices = self._dated_indices(target)
        is_later = self.corpus.periods[indices] > last_fold
        if is_later.sum() < self.settings.min_rows:
            return None
        return Fold(last_fold + 1, f"tail-{target}", (indices[~is_later], indices[is_later]))

    def folds(self) -> list[int]:
        """Return the periods that a backtest scores."""
        wanted, least = self.settings.folds, self.settings.min_rows
        folds = self._last(wanted, least) or self._last(wanted, 1) or self._last(wanted, 1, partial=True)
        if not folds:
            raise InputError(self._why_no_fold())
        return folds

    def remarks(self, folds: list[int]) -> list[str]:
        """Return notes on how the folds differ from the last periods, which the user asked for."""
        calendar, sizes, least = self.corpus.calendar, self.corpus.period_sizes, self.settings.min_rows
        remarks = []
        if min(len(self.past_indices(folds[0])), *(sizes[fold] for fold in folds)) < least:
            remarks.append(f"No {calendar.unit} has {least} rows and as many before it, so smaller ones are scored.")
        if self.corpus.ends_in_partial_period and folds[-1] == max(sizes):
            remarks.append(f"{calendar.name(folds[-1])} has only just begun, but is scored because no other can be.")
        if any(map(self._overlaps_earlier, folds)):
            remarks.append("Periods overlap in time, so each fold learns only from rows before its own first row.")
        if len(folds) < self.settings.folds:
            remarks.append(f"Only {count(len(folds), calendar.unit)} can be scored, not {self.settings.folds}.")
        if skipped := [period for period in sizes if period > folds[0] and period not in folds]:
            rows = count(sum(sizes[period] for period in skipped), "row")
            names = listing(map(calendar.name, skipped))
            remarks.append(f"Not scored: {names} ({rows}). Each has under {least} rows or has only just begun.")
        return remarks

    def _overlaps_earlier(self, period: int) -> bool:
        earlier = (self.corpus.periods < period - self.settings.gap) & ~self.corpus.undated
        return len(self._dated_indices(period)) < earlier.sum()

    def _last(self, wanted: int, min_rows: int, partial: bool = False) -> list[int]:
        """Return the latest periods with `min_rows` rows and as many before them, by default only complete ones."""
        sizes = list(self.corpus.period_sizes.items())
        folds: list[int] = []
        for period, size in reversed(sizes[:-1] if self.corpus.ends_in_partial_period and not partial else sizes):
            if size >= min_rows:
                past = self.past(period)
                if len(folds) == wanted or len(past) < min_rows or not past.can_be_learned:
                    break
                folds.append(period)
        return folds[::-1]

    def _why_no_fold(self) -> str:
        corpus, periods = self.corpus, list(self.corpus.period_sizes)
        if corpus.calendar.kind == "none":
            return f"{corpus.source} has no times, and a backtest needs them. Name their column with --time-col."
        if len(periods) == 1:
            return (
                f"{corpus.source} has only one {corpus.calendar.unit}, {corpus.calendar.name(periods[0])}, and a "
                "backtest needs two. Use a shorter --period, or add older rows."
            )
        if self._overlaps_earlier(periods[-1]):
            return (
                f"The periods of {corpus.source} overlap in time, so none has enough rows from before it began. "
                "Leave out --period-col, and the times will set the periods."
            )
        return (
            f"{corpus.source} has no {corpus.calendar.unit} with two labels to learn from before it. "
            "Use a shorter --period or a smaller --gap, or add older rows."
        )
