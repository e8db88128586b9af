"""Measures how a model's score changes with age, how much is due to less data, and what a random split hides."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from morrow.backtesting.backtesters import Backtesters
from morrow.backtesting.runner import Job
from morrow.backtesting.table import tabulate
from morrow.backtesting.timeline import Fold
from morrow.errors import count
from morrow.metrics.intervals import paired_change
from morrow.metrics.scores import METRICS, Outcomes
from morrow.strategies import POOLED

HALF, RANDOM = "pooled-on-half", "oracle-random-split"
RANDOM_FOLDS = 3  # the number of folds in the random cross-validation
MAX_LAG = 12  # the most folds that one model is scored on
SCHEDULES = (2, 3, 6, 12)  # the retraining intervals, in periods, that the advice compares
_ADVERBS = {"day": "daily", "week": "weekly", "month": "monthly", "quarter": "quarterly", "year": "yearly"}


class Staleness:
    """Scores each fold's model on the later folds. `--staleness full` adds older models and the two controls."""

    def __init__(self, backtesters: Backtesters, folds: list[int], featured: str) -> None:
        self._backtesters, self._timeline, self._folds = backtesters, backtesters.timeline, folds
        backtester, wanted, self._featured = backtesters.latest, backtesters.settings.staleness, featured
        self._full = wanted == "full" or (wanted == "auto" and not backtester.is_slow)
        older = backtester.earlier_folds(folds[0] + backtester.settings.gap) if self._full else []
        targets = [] if wanted == "off" else [*older, *folds]
        self.later = {
            target: [period for period in targets[place + 1 : place + MAX_LAG] if period in folds]
            for place, target in enumerate(targets)
        }

    def measure(self) -> tuple[pd.DataFrame, dict[str, Any] | None]:
        """Return the predictions of the stale models and the controls, and their summary."""
        if not self.later:
            return pd.DataFrame(), None
        timeline, cells = self._timeline, {}
        for target, later in self.later.items():
            for period in [target] * (target in self._folds) + later:
                cells[target, period] = self._on_sample(self._featured, target, period)
        controls = self._controls() if self._full else {}
        against = {name: self._against_pooled(table) for name, table in controls.items()}
        curve = self._curve(cells, against.get(HALF))
        metric, name = METRICS[timeline.metric], timeline.corpus.calendar.name
        summary = {
            "strategy": self._featured,
            "matrix": [
                {
                    "trained_through": name(timeline.through(target)),
                    "training_rows": len(timeline.past(target)),
                    "scores": {
                        name(period): metric.score(Outcomes.of(table))
                        for (own, period), table in cells.items()
                        if own == target
                    },
                }
                for target in self.later
            ],
            "curve": curve,
            "random_split": against.get(RANDOM),
            "advice": self._advice(curve),
        }
        return pd.concat([*cells.values(), *controls.values()], ignore_index=True), summary

    def _on_sample(self, name: str, target: int, period: int) -> pd.DataFrame:
        """Tabulate the predictions of the model for `target` on the sample of that period or a later one."""
        timeline, later = self._timeline, None if period == target else self.later[target].index(period)
        choice = (backtester := self._backtesters.at(target)).choose(name, target)
        predictions, strategy = backtester.predictions(choice.strategy, choice.fold, later), choice.strategy
        predictions = predictions.take(timeline.sampled(period)) if later is None else predictions
        return tabulate(timeline, timeline.sample(period), predictions, name, timeline.through(target), chosen=strategy)

    def _controls(self) -> dict[str, pd.DataFrame]:
        """Score `pooled` trained on a random half of each fold's past, and under random cross-validation."""
        backtesters, timeline = self._backtesters, self._timeline
        random = np.random.default_rng(timeline.settings.seed)
        scored = {fold: timeline.indices(fold)[timeline.sampled(fold)] for fold in self._folds}
        folds: dict[str, list[Fold]] = {HALF: [], RANDOM: []}
        for period, indices in scored.items():
            past = timeline.past_indices(period)
            folds[HALF].append(Fold(period, HALF, (np.sort(random.permutation(past)[: (len(past) + 1) // 2]), indices)))
        all_rows = np.arange(timeline.indices(self._folds[-1])[-1] + 1)
        shuffled = random.permutation(np.concatenate(list(scored.values())))
        for number, test in enumerate(np.array_split(shuffled, min(RANDOM_FOLDS, len(shuffled)))):
            sides = np.setdiff1d(all_rows, test), np.sort(test)
            folds[RANDOM].append(Fold(self._folds[-1], f"{RANDOM}-{number}", sides))
        jobs = [Job(POOLED, fold) for own in folds.values() for fold in own]
        for each in backtesters.distinct:
            each.run("Fitting controls", [job for job in jobs if backtesters.at(job.fold.period) is each])

        def tables(name: str, fold: Fold) -> Iterator[pd.DataFrame]:
            (past, indices), predictions = timeline.sides(fold), backtesters.at(fold.period).predictions(POOLED, fold)
            rows, through = timeline.corpus.take(indices), int(timeline.corpus.periods[past[-1]])
            for inside in (rows.periods == period for period in rows.period_sizes):
                yield tabulate(timeline, rows.take(inside), predictions.take(inside), name, through, chosen=POOLED)

        return {name: pd.concat(table for fold in own for table in tables(name, fold)) for name, own in folds.items()}

    def _against_pooled(self, control: pd.DataFrame) -> dict[str, Any]:
        pooled = pd.concat(self._on_sample(POOLED, fold, fold) for fold in self._folds)
        return self._change(pooled.sort_values("row"), control.sort_values("row"))

    def _change(self, before: pd.DataFrame, after: pd.DataFrame) -> dict[str, Any]:
        metric, seed, other = METRICS[self._timeline.metric], self._timeline.settings.seed, Outcomes.of(after)
        change = paired_change(metric, Outcomes.of(before), other, pd.factorize(before["period"])[0], seed)
        return {"score": metric.score(other), "change": change._asdict(), "verdict": change.verdict(metric)}

    def _curve(self, cells: dict[tuple[int, int], pd.DataFrame], half: dict[str, Any] | None) -> list[dict[str, Any]]:
        """Compare the models of each lag with fresh ones on the same rows.

        `less_data` is the change that the smaller training set explains: that of the half-data control, per halving.
        """
        curve = []
        for lag in sorted({period - target for target, period in cells})[1:MAX_LAG]:
            periods = [period for target, period in cells if period - target == lag]
            fresh, stale = (pd.concat([cells[period - each, period] for period in periods]) for each in (0, lag))
            halvings = [
                np.log2(len(self._timeline.past(period)) / len(self._timeline.past(period - lag))) for period in periods
            ]
            halved = np.average(halvings, weights=[len(cells[period, period]) for period in periods])
            less_data = float(half["change"]["value"] * halved) if half else None
            curve.append({"lag": lag, "periods": len(periods), **self._change(fresh, stale), "less_data": less_data})
        return curve

    def _advice(self, curve: list[dict[str, Any]]) -> str:
        unit = self._timeline.corpus.calendar.unit
        metric = METRICS[self._timeline.metric]
        costs = {0: 0.0} | {line["lag"]: -100 * metric.gain(line["change"]["value"]) for line in curve}
        usual = _ADVERBS.get(unit, f"every {unit}")
        if not curve:
            return f"One {unit} cannot show how fast a model goes stale."
        worse_lags = [line["lag"] for line in curve if line["verdict"] == "worse"]
        if not worse_lags:
            older = count(curve[-1]["lag"], unit)
            return f"A model {older} older was no worse beyond noise, so retraining {usual} shows no clear gain."
        first_worse = worse_lags[0]
        intervals = [every for every in SCHEDULES if costs.keys() >= set(range(every))]
        if not intervals:
            return f"A model {count(first_worse, unit)} older is {costs[first_worse]:.1f} points worse on average."
        clauses = []
        for every in intervals:
            mean = np.mean([costs[lag] for lag in range(every)])
            cost = f"{mean:.1f} points" if every > first_worse and mean > 0 else "nothing beyond noise"
            clauses.append(f"every {every} {unit}s costs {cost}")
        return f"Compared with retraining {usual}, retraining {'; '.join(clauses)} (averages, in {metric.title})."
