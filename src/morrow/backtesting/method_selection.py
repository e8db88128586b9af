"""`auto` for `adapt`: backtests each repair method on the history's latest windows, with the same labelling budget."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from morrow.adaptation import COMBINED, KEEP, METHODS, REFIT, usable_methods
from morrow.adaptation.base import Case, Method, Recipe
from morrow.adaptation.carry import carried_over
from morrow.adaptation.points import PointsMethod, latest
from morrow.adaptation.refit import refitted
from morrow.backtesting.labelling import Quota, few_labelled, halves
from morrow.backtesting.runner import Job, Runner
from morrow.backtesting.selection import Gain, ValidationResults, bootstrap_test, select
from morrow.backtesting.timeline import SIMILAR_SIZE, Timeline
from morrow.data.corpus import Corpus
from morrow.errors import count
from morrow.executor import Local
from morrow.features.precomputed import Features
from morrow.learners.base import Workspace
from morrow.learners.stacking import BaseScores
from morrow.metrics.intervals import paired_changes
from morrow.metrics.scores import METRICS, Metric
from morrow.model.predictor import Predictor
from morrow.model.scores import Scores
from morrow.progress import bar
from morrow.settings.groups import AdaptSettings

WINDOWS = 3  # the most folds to compare methods on
MAX_HISTORY, MAX_HALF = 8000, 1500  # the most rows in a fold's history, and in each half of its window


class RepairFold(NamedTuple):
    """A window of periods. One half of its rows is labelled up to the quota, and the other half is scored."""

    first: int
    last: int
    quota: Quota


class Decision(NamedTuple):
    method: Method
    reason: str
    comparison: Sequence[dict[str, Any]] = ()
    validation: Sequence[tuple[Corpus, Scores]] = ()  # the method's scores on folds whose models resemble the real one
    cross_validated: Sequence[tuple[Corpus, Scores]] | None = None  # its scores on the newly labelled rows, if known

    @classmethod
    def named(cls, method: str) -> Decision:
        return cls(METHODS[method], f"Used {method}, as asked.")

    def apply(self, case: Case) -> Predictor:
        method, repaired = self.method, self.method.repair(case)
        if not method.learns_labels:
            return repaired
        return replace(repaired if method.trains_encoder else carried_over(case, repaired), novelty=case.novelty)


def comparison_line(
    name: str, results: ValidationResults, kept: ValidationResults, gain: Gain | None, metric: Metric
) -> dict[str, Any]:
    """Return what the manifest records about one method, given the results of `keep` on the same rows."""
    return {
        "method": name,
        "stretches": len(results.folds),
        "score": metric.score(results.outcomes),
        "change": results.change_from(kept, metric)._asdict(),
        "ahead": bool(gain and gain.significant),
    }


class MethodSelection:
    """In each fold, the old model is simulated by one with the same recipe that is `lag` periods out of date."""

    def __init__(
        self, history: Corpus, settings: AdaptSettings, features: Features, recipe: Recipe, lag: int = 0
    ) -> None:
        self._timeline, self._settings = Timeline(history, settings), settings
        self._features, self._recipe, self._lag = features, recipe, lag
        self._metric = METRICS[self._timeline.metric]
        self._runner = Runner(self._repair_and_score, Local())
        self._old, self._halves, self.decide = cache(self._fit_old), cache(self._split), cache(self._decide)

    def validate(self, name: str, quota: Quota) -> Decision:
        """Backtest a method that the user named, to calibrate its confidence and fit any stacking weights."""
        folds = [fold for fold in self._folds(quota) if METHODS[name].is_stacked or self._resembles(fold)]
        for fold in folds:
            self._run([name], fold)
        return self._decision(name, folds, Decision.named(name).reason)

    def _decide(self, quota: Quota, new_names: bool) -> Decision:
        """Select a method. If there are new labels or slots (`new_names`), it must be one that can add them."""
        folds, metric, has_new_rows = self._folds(quota), self._metric, quota.total or self._lag or new_names
        if not folds:
            name = REFIT if has_new_rows else KEEP
            return Decision(METHODS[name], f"The history is too short to compare methods on, so {name} was used.")
        names = remaining = usable_methods(self._timeline.corpus, bool(quota.total))
        with bar("Comparing repair methods", len(folds)) as advance:
            for done, fold in enumerate(folds, 1):
                self._run(remaining, fold)
                remaining = remaining if fold == folds[-1] else self._drop_losers(remaining, folds[:done])
                advance(1)
        if not all(self._runner.results[REFIT, fold].scores[0].task.names for fold in folds):  # no labels to stack
            names, remaining = ([name for name in each if name != COMBINED] for each in (names, remaining))
        tried = {name: [fold for fold in folds if (name, fold) in self._runner.results] for name in names}
        results = {name: self._results(name, own) for name, own in tried.items()}
        eligible = {name: results[name] for name in remaining if METHODS[name].learns_labels or not new_names}
        default = KEEP if not has_new_rows else COMBINED if COMBINED in names else REFIT
        best, gains = select(eligible, default, partial(bootstrap_test, metric))
        scores = {name: metric.score(each.outcomes) for name, each in results.items()}
        comparison = [
            comparison_line(name, results[name], self._results(KEEP, tried[name]), gains.get(name), metric)
            for name in names
        ]
        given = f"up to {count(int(quota.total), 'label')}" if quota.total else "no labels"
        span = " to ".join(dict.fromkeys(map(self._timeline.corpus.calendar.name, (folds[-1].first, folds[0].last))))
        found = "no method was clearly better than keeping the model"
        if best != KEEP:
            figures = f"{metric.title} {scores[best] or 0:.1%} against {scores[KEEP] or 0:.1%} for keep"
            found = f"{best} had {figures}, and no other method was clearly better"
        return self._decision(best, folds, f"In a backtest on {span} with {given}, {found}.", comparison)

    def _decision(self, name: str, folds: list[RepairFold], reason: str, comparison: Sequence[dict] = ()) -> Decision:
        method, scored = self._calibrated(name, folds)
        similar = [each for each, fold in zip(scored, folds, strict=True) if self._resembles(fold)]
        return Decision(method, reason, comparison, similar)

    def _calibrated(self, name: str, folds: list[RepairFold]) -> tuple[Method, list[tuple[Corpus, Scores]]]:
        scored = [(self._halves(fold)[1], self._runner.results[name, fold].scores[0]) for fold in folds]
        return METHODS[name].calibrated(scored, self._timeline.metric)

    def _results(self, name: str, folds: list[RepairFold]) -> ValidationResults:
        return ValidationResults(self._calibrated(name, folds)[1])

    def _drop_losers(self, names: list[str], folds: list[RepairFold]) -> list[str]:
        """Drop the methods that are significantly worse than `refit`, so that they are not tried on older folds."""
        outcomes = {name: self._results(name, folds).outcomes for name in names if not METHODS[name].is_stacked}
        changes = paired_changes(self._metric, outcomes[REFIT], outcomes, np.zeros(len(outcomes[REFIT])), 0)
        worse = {name for name, change in changes.items() if change.verdict(self._metric) == "worse"}
        return [name for name in names if name == KEEP or name not in worse]

    def _run(self, names: list[str], fold: RepairFold) -> None:
        """Run methods on a fold. Vector-only methods share no work with the rest, so the two groups run in parallel."""
        kinds = [[name for name in names if isinstance(METHODS[name], PointsMethod) == kind] for kind in (True, False)]
        self._runner.run("", [[Job(name, fold) for name in kind] for kind in kinds])

    def _repair_and_score(self, jobs: Sequence[Job], _: Workspace) -> Iterator[list[BaseScores]]:
        """Yield each job's scores. The old model is fitted only if needed, by a method that does not learn labels."""
        fold, methods = jobs[0].fold, [METHODS[job.candidate] for job in jobs]
        old: Any = None if all(each.learns_labels for each in methods) else self._old(fold.first)
        new, rows = self._halves(fold)
        history = self._history(fold.first)
        case = Case(old, self._recipe, lambda: self._features, history, new, fold.last, self._settings)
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
        real_size = min(len(self._timeline.corpus), MAX_HISTORY)
        return len(self._timeline.past_indices(fold.first)) >= SIMILAR_SIZE * real_size

    def _history(self, period: int) -> Corpus:
        past = self._timeline.past(period).latest(MAX_HISTORY)
        return latest(past) if past.has_spans else past

    def _fit_old(self, period: int) -> Predictor:
        period -= self._lag if len(self._history(period - self._lag)) >= self._settings.min_rows else 0
        history = self._history(period)
        no_model, no_rows = cast(Predictor, None), history.take(slice(0))
        case = Case(no_model, self._recipe, lambda: self._features, history, no_rows, period, self._settings)
        return replace(refitted(case), novelty=case.novelty)
