"""`backtest --shots`: each fold's model is repaired from a few labels of that fold, and scored on its other half."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from morrow.adaptation import AUTO, KEEP, METHODS, require, usable_methods
from morrow.adaptation.base import Case, Recipe, Tuning
from morrow.backtesting.backtesters import Backtesters
from morrow.backtesting.decision import Decision
from morrow.backtesting.labelling import Quota, few_labelled, halves
from morrow.backtesting.method_selection import MethodSelection
from morrow.backtesting.repair_choice import choose, with_test
from morrow.backtesting.table import tabulate
from morrow.data.corpus import Corpus
from morrow.errors import InputError
from morrow.features.precomputed import Features
from morrow.metrics.intervals import paired_changes
from morrow.metrics.scores import METRICS, Outcomes, scores
from morrow.progress import bar
from morrow.tasks import metric_names


class Shots:
    def __init__(self, backtesters: Backtesters, folds: list[int], featured: str) -> None:
        self._backtesters, self._timeline, self._featured = backtesters, backtesters.timeline, featured
        self._folds = [fold for fold in folds if len(self._timeline.rows(fold)) > 1]
        if not self._folds:
            raise InputError("--shots needs a period with rows to label and rows to score. Use a longer --period.")
        for name in backtesters.settings.methods:
            require(name)

    def measure(self) -> tuple[pd.DataFrame, dict[str, Any]]:
        timeline, tables = self._timeline, []
        with bar("Repairing from few labels", len(self._folds)) as advance:
            for fold in self._folds:
                tables += list(self._fold(fold))
                advance(1)
        table = pd.concat(tables, ignore_index=True)
        metric, names, lines = METRICS[timeline.metric], [timeline.metric, *metric_names(timeline.corpus)], []
        for shots, group in table.groupby("shots"):
            by_method = {str(name): each for name, each in group.groupby("method", sort=False)}
            outcomes = {name: Outcomes.of(each) for name, each in by_method.items()}
            # A row is scored once in each draw, and all its scores are resampled together.
            kept = by_method[KEEP]
            periods, units = pd.factorize(kept["period"])[0], pd.factorize(kept["row"])[0]
            changes = paired_changes(metric, outcomes[KEEP], outcomes, periods, timeline.settings.seed, units)
            lines += [
                {
                    "shots": int(shots),
                    "method": name,
                    "labels": float(kept.groupby("period")["labels"].mean().mean()),
                    "scores": scores(each, names),
                    "change": None if name == KEEP else changes[name]._asdict(),
                    "against_keep": None if name == KEEP else changes[name].verdict(metric),
                }
                for name, each in outcomes.items()
            ]
        return table, {"draws": self._backtesters.settings.draws, "lines": lines}

    def case_of(self, fold: int) -> tuple[Case, Corpus]:
        """Return the fold's model with the half to label from, whose labels are not yet hidden, and the other half."""
        backtester, settings = self._backtesters.at(fold), self._backtesters.settings
        choice, learner = backtester.choose(self._featured, fold), backtester.learner
        past, fold_rows = self._timeline.situation(choice.fold).past, self._timeline.rows(fold)
        (fitted, weights), (pool, rows) = backtester.fit(choice.strategy, choice.fold), halves(fold_rows, settings.seed)
        model = fitted.predictor(weights)
        old, recipe = model.as_frozen(), Recipe.of(choice.strategy, weights.tolist())
        unlearned = np.zeros(len(past), bool)
        if not learner.tunes_encoder:
            return Case(lambda: old, recipe, lambda: backtester.features, past, unlearned, pool, fold, settings), rows
        features = cache(lambda: Features(old.network.encoder, [past, fold_rows]))
        tuning = Tuning(learner.updater(model, settings))
        return Case(lambda: old, recipe, features, past, unlearned, pool, fold, settings, tuning), rows

    def _fold(self, fold: int) -> Iterator[pd.DataFrame]:
        timeline, settings, (base, rows) = self._timeline, self._backtesters.settings, self.case_of(fold)
        selection = None if base.tuning else MethodSelection(base, base.history)
        can_continue = bool(base.tuning and base.tuning.update)
        strategy = f"{self._featured}+adapt"
        for shots in settings.shots:
            names = settings.methods or [*usable_methods(timeline.corpus, bool(shots), can_continue), AUTO]
            for draw in range(settings.draws if shots else 1):
                case = replace(base, new=few_labelled(base.new, Quota(np.inf, shots), [settings.seed, draw]))
                quota, columns = Quota.of(case.labelled), {"shots": shots, "draw": draw, "labels": len(case.labelled)}
                for name in dict.fromkeys([KEEP, *names]):
                    if not shots and name != AUTO and (METHODS[name].needs_labels or METHODS[name].trains_encoder):
                        continue
                    if name == AUTO:
                        decision = with_test(case, choose(case, selection), case.new.annotated, may_keep=True)
                    elif selection and METHODS[name].is_stacked:
                        decision = selection.validate(name, quota)
                    else:
                        decision = Decision.named(name)
                    predictions = case.scores(decision.apply(case), rows).predictions
                    more = {"chosen": decision.method.name, "method": name, **columns}
                    yield tabulate(timeline, rows, predictions, strategy, timeline.through(fold), **more)
