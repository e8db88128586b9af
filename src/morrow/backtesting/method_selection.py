"""`auto` for `adapt`: backtests each repair method on the history's latest windows, with the same labelling budget."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, cast

import numpy as np

from morrow.adaptation import COMBINED, KEEP, METHODS, REFIT, UPDATE, usable_methods
from morrow.adaptation.base import Case, Method
from morrow.adaptation.points import latest
from morrow.adaptation.refit import refitted
from morrow.backtesting.decision import Decision, comparison_line
from morrow.backtesting.labelling import Quota, few_labelled, halves
from morrow.backtesting.runner import Job, Runner
from morrow.backtesting.selection import ValidationResults, bootstrap_test, select
from morrow.backtesting.timeline import SIMILAR_SIZE, Timeline
from morrow.data.corpus import Corpus
from morrow.errors import count
from morrow.executor import Local
from morrow.learners.base import Workspace
from morrow.learners.stacking import BaseScores
from morrow.metrics.scores import METRICS
from morrow.model.predictor import Predictor
from morrow.model.scores import Scores
from morrow.progress import bar

WINDOWS = 3  # the most folds to compare methods on
MAX_HISTORY, MAX_HALF = 8000, 1500  # the most rows in a fold's history, and in each half of its window


class RepairFold(NamedTuple):
    """A window of periods. One half of its rows is labelled up to the quota, and the other half is scored."""

    first: int
    last: int
    quota: Quota


class MethodSelection:
    """In each fold, the old model is simulated by one with the same recipe that is `lag` periods out of date."""

    def __init__(self, case: Case, history: Corpus, lag: int = 0, model_rows: int = 0) -> None:
        """`history` is the case's, with its undated rows still undated. The old model learned from `model_rows`."""
        self._timeline, self._settings = Timeline(history, case.settings), case.settings
        self._features, self._recipe, self._lag = case.features, case.recipe, lag
        self._real_size = min(max(len(history), model_rows), MAX_HISTORY)
        self._metric = METRICS[self._timeline.metric]
        self._runner = Runner(self._repair_and_score, Local())
        self._old, self._halves, self.decide = cache(self._fit_old), cache(self._split), cache(self._decide)

    def validate(self, name: str, quota: Quota) -> Decision:
        """Backtest a method that the user named, to calibrate its confidence and fit any stacking weights."""
        folds = [fold for fold in self._folds(quota) if METHODS[name].is_stacked or self._resembles(fold)]
        for fold in folds:
            self._run([name], fold)
        return self._decision(name, folds, Decision.named(name).reason)

    def _decide(self, quota: Quota) -> Decision:
        """Select a method. If there are new labels, it must be one that learns them."""
        folds, metric = self._folds(quota), self._metric
        default = COMBINED if quota.total or self._lag else KEEP
        if not folds:
            name = REFIT if default == COMBINED else default
            return Decision(METHODS[name], f"The history is too short to compare methods on, so {name} was used.")
        names = [name for name in usable_methods(self._timeline.corpus, True) if METHODS[name].tried_by_auto]
        if quota.total:
            names = [name for name in names if METHODS[name].learns_labels or name == KEEP]
        elif not self._lag:
            names.remove(UPDATE)  # it would have nothing to learn
        with bar("Comparing repair methods", len(folds)) as advance:
            for fold in folds:
                self._run(names, fold)
                advance(1)
        if not all(self._runner.results[REFIT, fold].scores[0].task.names for fold in folds):  # no labels to stack
            names = [name for name in names if name != COMBINED]
        results = {name: ValidationResults(self._calibrated(name, folds)[1]) for name in names}
        eligible = {name: each for name, each in results.items() if name != KEEP or not quota.total}
        best, gains = select(eligible, default if default in names else REFIT, partial(bootstrap_test, metric))
        scores = {name: metric.score(each.outcomes) for name, each in results.items()}
        comparison = [comparison_line(name, results[name], results[KEEP], gains.get(name), metric) for name in names]
        given = f"up to {count(int(quota.total), 'label')}" if quota.total else "no labels"
        span = " to ".join(dict.fromkeys(map(self._timeline.corpus.calendar.name, (folds[-1].first, folds[0].last))))
        found = "no method was clearly better than keeping the model"
        if best != KEEP:
            figures = f"{metric.title} {scores[best] or 0:.1%} against {scores[KEEP] or 0:.1%} for keep"
            found = f"{best} had {figures}, and no other {'repair' if quota.total else 'method'} was clearly better"
        return self._decision(best, folds, f"In a backtest on {span} with {given}, {found}.", comparison)

    def _decision(self, name: str, folds: list[RepairFold], reason: str, comparison: Sequence[dict] = ()) -> Decision:
        method, scored = self._calibrated(name, folds)
        similar = [each for each, fold in zip(scored, folds, strict=True) if self._resembles(fold)]
        return Decision(method, reason, comparison, similar)

    def _calibrated(self, name: str, folds: list[RepairFold]) -> tuple[Method, list[tuple[Corpus, Scores]]]:
        scored = [(self._halves(fold)[1], self._runner.results[name, fold].scores[0]) for fold in folds]
        return METHODS[name].calibrated(scored, self._timeline.metric)

    def _run(self, names: list[str], fold: RepairFold) -> None:
        """Run methods on a fold. Those that retrain share a refit, and run in parallel with the others."""
        kinds = [[name for name in names if METHODS[name].builds_on_old == kind] for kind in (True, False)]
        self._runner.run("", [[Job(name, fold) for name in kind] for kind in kinds])

    def _repair_and_score(self, jobs: Sequence[Job], _: Workspace) -> Iterator[list[BaseScores]]:
        fold, methods = jobs[0].fold, [METHODS[job.candidate] for job in jobs]
        old = partial(self._old, fold.first)
        new, rows = self._halves(fold)
        history = self._history(fold.first)
        unlearned = history.periods > self._history(self._old_target(fold.first)).periods.max()
        case = Case(old, self._recipe, lambda: self._features, history, unlearned, new, fold.last, self._settings)
        return ([method.tested(case, rows)] for method in methods)

    def _split(self, fold: RepairFold) -> tuple[Corpus, Corpus]:
        """Return the new rows, of which a few are labelled, and the rows to score."""
        corpus, seed = self._timeline.corpus, self._settings.seed
        pool, rows = halves(corpus.take((corpus.periods >= fold.first) & (corpus.periods <= fold.last)), seed)
        new = few_labelled(pool, fold.quota, [seed])
        return new.take(new.annotated | (np.arange(len(new)) < MAX_HALF)), rows.sample(MAX_HALF, seed)

    def _folds(self, quota: Quota) -> list[RepairFold]:
        """Return the folds, latest first. Small periods are merged, so that a fold has more rows than it labels."""
        timeline, min_rows, folds, last, size = self._timeline, self._settings.min_rows, list[RepairFold](), None, 0
        for period, rows in reversed(timeline.corpus.period_sizes.items()):
            last, size = period if last is None else last, size + rows
            if size >= max(min_rows, min(3 * quota.total, len(timeline.corpus) / 4)):
                past = timeline.past(period)
                if len(folds) == WINDOWS or len(past) < min_rows or not past.can_be_learned:
                    break
                folds.append(RepairFold(period, last, quota))
                last, size = None, 0
        return folds

    def _resembles(self, fold: RepairFold) -> bool:
        return len(self._timeline.past_indices(fold.first)) >= SIMILAR_SIZE * self._real_size

    def _history(self, period: int) -> Corpus:
        past = self._timeline.past(period).latest(MAX_HISTORY)
        return latest(past) if past.has_spans else past

    def _old_target(self, period: int) -> int:
        """Return the period that the old model of the fold at `period` was trained for."""
        return period - self._lag if len(self._history(period - self._lag)) >= self._settings.min_rows else period

    def _fit_old(self, period: int) -> Predictor:
        history = self._history(target := self._old_target(period))
        no_model, no_rows = partial(cast, Predictor, None), history.take(slice(0))
        unlearned = np.ones(len(history), bool)
        case = Case(no_model, self._recipe, lambda: self._features, history, unlearned, no_rows, target, self._settings)
        return replace(refitted(case), novelty=case.novelty)
