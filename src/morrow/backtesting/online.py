"""`backtest --label-delay`: replays the scored periods row by row, with each label arriving that long after its row."""

import time
from functools import cache

import numpy as np
import pandas as pd

from morrow.backtesting.backtesters import Backtesters
from morrow.backtesting.table import tabulate
from morrow.data.corpus import Corpus
from morrow.errors import InputError
from morrow.features.precomputed import Features
from morrow.learners.online import OnlineModel
from morrow.learners.online.model import REFERENCE_ROWS
from morrow.model.scores import Predictions
from morrow.progress import bar, note
from morrow.strategies import ONLINE


class Online:
    """A period's model is put to use once all its training labels have arrived. Until then the one before serves."""

    def __init__(self, backtesters: Backtesters, folds: list[int], featured: str, delay: np.timedelta64) -> None:
        self._backtesters, self._timeline = backtesters, backtesters.timeline
        self._featured, self._delay = featured, delay
        corpus, gap = self._timeline.corpus, backtesters.settings.gap
        if not corpus.calendar.dated:
            raise InputError("--label-delay needs periods that follow from times. Leave out --period-col.")
        self._rows = corpus.take(np.argsort(corpus.times, kind="stable"))
        self._can_train = cache(lambda target: self._timeline.past(target).can_be_learned)
        self.folds = [fold for fold in folds if self._can_train(self._targets(self._timeline.rows(fold), gap).min())]
        if not self.folds:
            raise InputError(
                f"With this --label-delay, no model would be ready when a scored {corpus.calendar.unit} begins. "
                "Give a shorter delay, or add older rows."
            )
        if left_out := folds[: len(folds) - len(self.folds)]:
            note(f"Not scored: {', '.join(map(corpus.calendar.name, left_out))}, since no labels arrive before then.")
        self._scored = self._rows.take(np.isin(self._rows.periods, self.folds))
        self._served_by = self._targets(self._scored, gap)
        self.targets, self.seconds = np.unique(self._served_by).tolist(), 0.0

    def measure(self) -> pd.DataFrame:
        timeline, tables, started = self._timeline, [], time.perf_counter()
        with bar("Replaying labels as they arrive", len(self._scored)) as advance:
            for target in self.targets:
                rows, backtester = self._scored.take(self._served_by == target), self._backtesters.at(target)
                predictions, chosen = self._replay(target, rows), backtester.choose(self._featured, target)
                more = {"chosen": chosen.strategy, **backtester.recorded_settings}
                for inside in (rows.periods == period for period in rows.period_sizes):
                    own = rows.take(inside), predictions.take(inside)
                    tables.append(tabulate(timeline, *own, ONLINE, timeline.through(target), **more))
                advance(len(rows))
        self.seconds = time.perf_counter() - started
        return pd.concat(tables).sort_values(["period", "row"])

    def _targets(self, rows: Corpus, gap: int) -> np.ndarray:
        """Return, for each row, the latest period whose model's labels had all arrived before the row's time."""
        return np.minimum(rows.periods, rows.calendar.periods(rows.times - self._delay) + gap)

    def _replay(self, target: int, rows: Corpus) -> Predictions:
        backtester, timeline = self._backtesters.at(target), self._timeline
        choice = backtester.choose(self._featured, target)
        fitted, weights = backtester.fit(choice.strategy, choice.fold)
        frozen, reference = fitted.predictor(weights).as_frozen(), timeline.past(target).latest(REFERENCE_ROWS)
        later = self._rows.take(self._rows.periods >= target - backtester.settings.gap)
        known = np.searchsorted(later.times, rows.times - self._delay)  # a label that arrives at a row's time is late
        queries, later = rows.with_labels_on(np.zeros(len(rows), bool)), later.take(slice(known[-1]))
        features = Features(frozen.network.encoder, [reference, later, queries])
        return OnlineModel(frozen, reference, features).replay(later, queries, known, features)
