"""Cuts history into a past and a period to predict."""

from dataclasses import dataclass

import numpy as np

from morrow.data.corpus import Corpus
from morrow.errors import InputError, count, listing
from morrow.metrics.scores import chosen_metric
from morrow.settings import Settings
from morrow.strategies.base import Situation

EARLIER_FOLDS = 6  # behind each calibration and each choice
SAMPLE_ROWS, SAMPLE_CELLS = 2000, 120_000  # cells are rows times labels


@dataclass(frozen=True, eq=False)
class Timeline:
    """Annotated rows, oldest period first."""

    corpus: Corpus
    settings: Settings

    @property
    def metric(self) -> str:
        return chosen_metric(self.settings.metric, self.corpus)

    def past(self, target: int) -> Corpus:
        """The rows whose labels had arrived when the period `target` began."""
        return self.corpus.take(slice(np.searchsorted(self.corpus.periods, target - self.settings.gap)))

    def through(self, target: int) -> int:
        """The last period of that past."""
        return int(self.past(target).periods[-1])

    def situation(self, target: int) -> Situation:
        return Situation(self.past(target), target, self.settings)

    def places(self, period: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.corpus.periods, [period, period + 1]))

    def rows(self, *periods: int) -> Corpus:
        return self.corpus.take(np.concatenate([self.places(period) for period in periods]))

    def sides(self, period: int, split: tuple[np.ndarray, np.ndarray] | None) -> tuple[Corpus, Corpus]:
        """The rows to learn from and the rows to score: those at a split's places, or a period's past and itself."""
        return (
            (self.corpus.take(split[0]), self.corpus.take(split[1]))
            if split
            else (self.past(period), self.rows(period))
        )

    def sampled(self, period: int) -> np.ndarray:
        """The places, among a period's rows, of those on which stale models are scored."""
        size = len(self.places(period))
        return np.sort(
            np.random.default_rng(self.settings.seed).permutation(size)[
                : min(SAMPLE_ROWS, SAMPLE_CELLS // max(len(self.corpus.label_names), 1))
            ]
        )

    def sample(self, period: int) -> Corpus:
        return self.rows(period).take(self.sampled(period))

    def earlier_folds(self, target: int) -> list[int]:
        """The latest folds that lie wholly in the past of `target`."""
        return Timeline(self.past(target), self.settings)._last(EARLIER_FOLDS, self.settings.min_rows)

    def folds(self) -> list[int]:
        """The periods that a backtest scores."""
        wanted, least = self.settings.folds, self.settings.min_rows
        folds = self._last(wanted, least) or self._last(wanted, 1) or self._last(wanted, 1, stub=True)
        if not folds:
            raise InputError(self._why_no_fold())
        return folds

    def remarks(self, folds: list[int]) -> list[str]:
        """How the folds differ from the last periods that the user asked for."""
        calendar, sizes, least = self.corpus.calendar, self.corpus.period_sizes, self.settings.min_rows
        remarks = []
        if min(len(self.past(folds[0])), *(sizes[fold] for fold in folds)) < least:
            remarks.append(f"No {calendar.unit} has {least} rows and as many before it, so smaller ones are scored.")
        if self.corpus.ends_in_stub and folds[-1] == max(sizes):
            remarks.append(f"{calendar.name(folds[-1])} has only just begun, and is scored for want of another.")
        if len(folds) < self.settings.folds:
            remarks.append(f"Only {count(len(folds), calendar.unit)} can be scored, not {self.settings.folds}.")
        if skipped := [period for period in sizes if period > folds[0] and period not in folds]:
            rows = count(sum(sizes[period] for period in skipped), "row")
            names = listing(map(calendar.name, skipped))
            remarks.append(f"Not scored, for having under {least} rows or only just begun: {names} ({rows}).")
        return remarks

    def _last(self, wanted: int, least: int, stub: bool = False) -> list[int]:
        """The last whole periods that have `least` rows, and as many to learn from."""
        sizes = list(self.corpus.period_sizes.items())
        folds: list[int] = []
        for period, size in reversed(sizes[:-1] if self.corpus.ends_in_stub and not stub else sizes):
            if size >= least:
                past = self.past(period)
                if len(folds) == wanted or len(past) < least or not (past.label_names[1:] or past.slot_names):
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
        return (
            f"{corpus.source} has no {corpus.calendar.unit} with two labels to learn from before it. "
            "Use a shorter --period or a smaller --gap, or add older rows."
        )
