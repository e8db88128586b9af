"""Backtests strategies with any learner. Whatever it does for a target period uses that period's past alone."""

import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from morrow.backtesting.after_break import after_break, forward_predictions
from morrow.backtesting.candidates import (
    BRANCHES,
    SHARING,
    affordable,
    applicable,
    budget_seconds,
    contenders,
    on_own_chain,
)
from morrow.backtesting.runner import Job, Runner
from morrow.backtesting.saved_scores import SavedScores
from morrow.backtesting.selection import ValidationResults
from morrow.backtesting.strategy_selection import Choice, choose_after_break, choose_strategy
from morrow.backtesting.timeline import Fold, Timeline
from morrow.backtesting.workload import Workload, by_fold
from morrow.checksums import digest
from morrow.drift_detection.breaks import Break, latest_break
from morrow.errors import count
from morrow.executor import executor
from morrow.features.precomputed import Features
from morrow.features.prepared import pretrained_encoder, static_encoder
from morrow.learners.base import Fitted, Learner, Workspace
from morrow.learners.calibration import Calibration
from morrow.learners.keys import rows_key, settings_key
from morrow.learners.novelty import with_novelty
from morrow.learners.stacking import BaseScores
from morrow.model.scores import Predictions
from morrow.progress import bar, note
from morrow.settings import Settings
from morrow.settings.groups import FinetuneSettings, FoldSettings
from morrow.strategies import AUTO, BLEND, POOLED, STRATEGIES

SEARCHED_FOR_BREAKS = (POOLED, "label-forecast", BLEND)  # the strategies whose predictions may show a break
THRESHOLD_FOLDS, THRESHOLD_ROWS = 3, 500  # slow fits are added for a precision target until either is reached


class Backtester:
    def __init__(self, timeline: Timeline, learner: Learner, settings: Settings, end: int | None = None) -> None:
        """From the period `end` on, it can score only the samples that stale models are scored on."""
        self.timeline, self.learner, self.settings, self._end = timeline, learner, settings, end
        self.shared_seconds = 0.0  # the work that serves every strategy
        self.break_seconds = 0.0  # auto's work after a break in the labels
        self.earlier_folds, self.choose = cache(timeline.earlier_folds), cache(self._choose)
        self.comparison, self._calibration = cache(self._comparison), cache(self._calibrate)
        self._executor, self._workload = executor(settings.ray), Workload(timeline, learner)
        self.is_slow, self.workspace = self._workload.is_slow, Workspace()
        experiment = partial(_fit_and_score, timeline, learner)
        self.runner = Runner(experiment, self._executor)
        if self.is_slow:
            key = digest([learner.name, settings_key(settings, FinetuneSettings, FoldSettings)])
            self.workspace = Workspace(digest([key, *map(rows_key, filter(None, (timeline.corpus, learner.dev)))]))
            self.runner = Runner(experiment, self._executor, self.workspace, SavedScores(timeline, key))

    @cached_property
    def features(self) -> Features:
        timeline, settings, words = self.timeline, self.settings, self.timeline.corpus.has_spans
        is_fast, corpus = settings.preset == "fast", timeline.corpus
        encoder = static_encoder(settings, words) if is_fast else pretrained_encoder(settings, words, settings.exact)
        if self._end is None:
            return Features(encoder, [corpus], self._executor)
        samples = [timeline.sample(period) for period in corpus.period_sizes if period >= self._end]
        return Features(encoder, [corpus.take(corpus.periods < self._end), *samples], self._executor)

    def default_strategies(self, folds: Sequence[int]) -> list[str]:
        """Return what a backtest scores beside `auto`: those that it compares, and any that cost little."""
        cheap = BRANCHES if self.learner.is_chained else SHARING
        wanted = {*cheap, *(name for fold in folds for name in self.comparison(fold)[0])}
        return [name for name in applicable(self.timeline.corpus, self.learner) if name in wanted or not self.is_slow]

    def prepare(
        self,
        strategies: Sequence[str],
        targets: Sequence[int],
        *,
        scored: bool,
        later: Mapping[int, Sequence[int]] = {},
    ) -> None:
        """Run the fits that these strategies need for the targets. If `scored`, that includes the targets' own folds.

        `later` is for staleness. It maps a target, which may be a further one, to later periods to score its model on.
        """
        started = time.perf_counter()
        self.learner.prepare(lambda: self.features)
        self.shared_seconds += time.perf_counter() - started
        jobs = list(self._plan(strategies, targets, scored, later))
        if self.is_slow:
            self._announce(strategies, targets, scored, jobs)
        self.run("Backtesting", jobs)
        if scored and AUTO in strategies:  # auto can choose only now, and its choice may not have been fitted yet
            chosen = {target: self.choose(AUTO, target) for target in {*targets, *later}}
            jobs = [Job(own.strategy, own.fold, later=tuple(later.get(target, ()))) for target, own in chosen.items()]
            self.run("Scoring auto's choices", jobs)

    def run(self, title: str, jobs: Iterable[Job]) -> None:
        self.runner.run(title, by_fold(self._workload.priced(self._missing(jobs))), self.learner.parallel_fits)

    def predictions(self, strategy: str, fold: Fold, later: int | None = None) -> Predictions:
        """Return the predictions for the fold's rows, or for the later period that has the index `later` in its job."""
        scores = self.runner.results[strategy, fold].scores[0 if later is None else 1 + later]
        return scores.weighted(
            self._calibration(strategy, fold if fold.past else Fold(fold.period)).weights
        ).predictions

    def fit(self, strategy: str, target: Fold) -> tuple[Fitted, np.ndarray]:
        """Return the strategy's model for the target, and its calibration weights."""
        weights = self._calibration(strategy, target).weights
        (job,), situation = self._workload.priced([Job(strategy, target)]), self.timeline.situation(target)
        with bar(f"Training {strategy}", job.work * self.is_slow) as advance:
            models = self.learner.fit(situation, [STRATEGIES[strategy]], self.workspace._replace(advance=advance))
            return next(with_novelty(models, situation.past)), weights

    def validation(self, strategy: str, target: Fold, folds: Sequence[Fold] | None = None) -> ValidationResults | None:
        """Score the strategy on earlier folds, each with weights from the others, so that a stack cannot overfit."""
        calibration, tried = self._calibration(strategy, target), self._tried_folds(strategy, target)
        weights = dict(zip(tried, calibration.leave_one_out, strict=False))
        scored, folds = [], tried if folds is None else folds
        for fold in folds:
            scores = self._scores(strategy, fold).weighted(weights.get(fold, calibration.weights))
            scored.append((self.timeline.scored_rows(fold), scores))
        return ValidationResults(scored, folds) if scored else None

    def forward_test(self, strategy: str, target: Fold, required: bool = False) -> ValidationResults | None:
        """Return how models like the target's scored on later rows, which a forecast or a threshold must rest on.

        The test uses similar earlier folds, or else a split by time. Slow fits are added only if it is `required`.
        """
        if target.earlier is not None:
            return self.validation(strategy, target)
        timeline, period = self.timeline, target.period
        folds = [fold for fold in self._tried_folds(strategy, target) if timeline.resembles(fold.period, period)]
        if self.is_slow and not required:
            return self.validation(strategy, target, folds)
        for earlier in reversed(self.earlier_folds(period)):
            newer = [timeline.corpus.period_sizes[each.period] for each in folds if each.period > earlier]
            if len(newer) < THRESHOLD_FOLDS and sum(newer) < THRESHOLD_ROWS and timeline.resembles(earlier, period):
                folds = sorted({*folds, Fold(earlier)}, key=lambda fold: fold.period)
        split = None if folds else timeline.split_by_time(period)
        jobs = self._missing(Job(strategy, fold) for fold in ([split] if split else folds))
        if self.is_slow and jobs:
            note(f"Testing the threshold forward in time takes {self._workload.estimate(jobs)}.")
        self.run("Testing forward in time", jobs)
        if not split:
            return self.validation(strategy, target, folds)
        scores = self._scores(strategy, split).weighted(self._calibration(strategy, target).weights)
        return ValidationResults([(timeline.scored_rows(split), scores)], [split])

    def find_break(self, target: int) -> Break | None:
        """Look for a break in the labels, in the predictions that earlier folds made for the target's past."""
        timeline, names = self.timeline, [name for name in SEARCHED_FOR_BREAKS if name in self.comparison(target)[0]]
        folds = self._tried_folds(POOLED, Fold(target))
        if not (folds and timeline.corpus.calendar.dated and timeline.past(target).label_names):
            return None
        if tail := timeline.unscored_tail(target, folds[-1].period):
            self.run("Scoring the newest rows", [Job(name, tail, spans=False) for name in names])
        results = (
            self.validation(name, Fold(target), [*self._tried_folds(name, Fold(target)), *filter(None, [tail])])
            for name in names
        )
        return latest_break([forward_predictions(each) for each in results if each], self.settings.min_rows)

    @property
    def recorded_settings(self) -> dict[str, Any]:
        """The learner's settings that the table of predictions has a column for."""
        return {name: getattr(self.settings, name) for name in self.learner.recorded_settings}

    def seconds(self, strategies: Sequence[str]) -> float:
        """Return the training time so far that these strategies would have needed on their own."""
        results = {key: result for key, result in self.runner.results.items() if not key[1].name}
        own = {(name, fold) for name, fold in results if name in strategies}
        shared = {(POOLED, fold) for name, fold in own if self._workload.builds_on_pooled(name, fold)}
        return sum(results[key].seconds for key in own | shared if key in results)

    def finish(self) -> None:
        """Delete what was kept so that a stopped run could resume."""
        if self.is_slow:
            shutil.rmtree(self.workspace.folder, ignore_errors=True)
        self.learner.finish()

    def _missing(self, jobs: Iterable[Job]) -> list[Job]:
        return [job for job in jobs if not self.runner.has_result(job)]

    def _announce(self, strategies: Sequence[str], targets: Sequence[int], scored: bool, jobs: list[Job]) -> None:
        """Say what slow work is about to be done, and how long it will take."""
        names, folds = (strategies, targets) if scored else self.comparison(targets[0])
        calendar, missing = self.timeline.corpus.calendar, self._missing(jobs)
        if folds and len(names) > 1 and (scored or AUTO in strategies):
            span = " to ".join(dict.fromkeys(map(calendar.name, (folds[0], folds[-1]))))
            note(f"Comparing {', '.join(names[:-1])} and {names[-1]} on {count(len(folds), calendar.unit)}, {span}.")
        if self.workspace.folder.exists():
            note("Resuming an earlier run.")
        if len(missing) < len(jobs):
            note(f"The scores of {len(jobs) - len(missing)} of {count(len(jobs), 'model')} are in the cache.")
        if not scored:
            missing.append(Job(POOLED if AUTO in strategies else strategies[0], Fold(targets[0])))
        if missing:
            note(f"Fine-tuning takes {self._workload.estimate(missing)}.")

    def _plan(
        self, strategies: Sequence[str], targets: Sequence[int], scored: bool, later: Mapping[int, Sequence[int]]
    ) -> Iterator[Job]:
        """Yield one job for each strategy and fold that `prepare` needs."""
        needs_spans: dict[tuple[str, int], bool] = defaultdict(bool)  # by strategy and period
        featured: dict[int, list[str]] = {}  # the strategies that auto, or else pooled, may stand for at a target
        for target in {*targets, *later}:
            featured[target], folds = self.comparison(target) if AUTO in strategies else ([POOLED], [])
            names = {POOLED, *(strategies if target in targets else ())} - {AUTO}
            if self.is_slow:
                tested = {*featured[target]}
                if self.learner.is_chained:  # every strategy is calibrated on earlier folds
                    tested, folds = tested | names, self.comparison(target)[1]
                wanted = {(name, fold): True for name in tested for fold in folds}
            else:  # the named strategies need earlier folds too, but only to calibrate their labels
                names, folds = {*names, *featured[target]}, self.earlier_folds(target)
                wanted = {(name, fold): name in featured[target] or not scored for name in names for fold in folds}
            for key, spans in (wanted | {(name, target): True for name in names if scored}).items():
                needs_spans[key] |= spans
        for (name, period), spans in needs_spans.items():
            # A slow model other than pooled is scored on later periods only once auto has chosen it.
            goes_stale = name == POOLED or (not self.is_slow and name in featured.get(period, ()))
            yield Job(name, Fold(period), later=tuple(later.get(period, ())) if goes_stale else (), spans=spans)

    def _comparison(self, target: int) -> tuple[list[str], list[int]]:
        """Return the strategies that `auto` compares, and the folds."""
        names, folds = contenders(self.timeline.past(target), self.learner), self.earlier_folds(target)
        if not self.is_slow:
            return names, folds
        cost = self._workload.cost
        seconds = budget_seconds(self.settings.budget, cost(POOLED, target), self.learner)
        return affordable(names, on_own_chain(folds, target, cost), target, cost, seconds)

    def _choose(self, strategy: str, target: int) -> Choice:
        """Resolve `auto` from earlier folds. Any other name stands for itself."""
        if strategy != AUTO:
            return Choice(strategy, Fold(target), f"Trained {strategy}, as asked.")
        if (found := self.find_break(target)) and (choice := self._choose_after(found, target)):
            return choice
        return choose_strategy(self._validated(self.comparison(target)[0], Fold(target)), self.timeline, target)

    def _choose_after(self, found: Break, target: int) -> Choice | None:
        started, choice = time.perf_counter(), None
        if after := after_break(found, self.timeline, target, self.features, self.settings, self.is_slow):
            names = [name for name in (POOLED, BLEND) if name in self.comparison(target)[0]]
            jobs = self._missing(Job(name, fold) for name in names for fold in after.fold.earlier or ())
            if self.is_slow:
                estimate = self._workload.estimate([*jobs, Job(POOLED, after.fold)])
                note(f"The labels changed on {after.facts['date']}, so fine-tuning starts again and takes {estimate}.")
            self.run("Validating on the newest rows", jobs)
            choice = choose_after_break(self._validated(names, after.fold), after, self.timeline.metric)
        self.break_seconds += time.perf_counter() - started
        return choice

    def _validated(self, names: Sequence[str], target: Fold) -> dict[str, ValidationResults]:
        return {name: found for name in names if (found := self.validation(name, target))}

    def _tried_folds(self, strategy: str, target: Fold) -> list[Fold]:
        folds = map(Fold, self.comparison(target.period)[1]) if target.earlier is None else target.earlier
        return [fold for fold in folds if (strategy, fold) in self.runner.results]

    def _scores(self, strategy: str, fold: Fold) -> BaseScores:
        return self.runner.results[strategy, fold].scores[0]

    def _calibrate(self, strategy: str, target: Fold) -> Calibration:
        folds = self._tried_folds(strategy, target)
        held_out = [self._scores(strategy, fold).held_out(self.timeline.scored_rows(fold)) for fold in folds]
        return self.learner.calibrate(self.timeline.situation(target), STRATEGIES[strategy], held_out)


def _fit_and_score(
    timeline: Timeline, learner: Learner, jobs: Sequence[Job], workspace: Workspace
) -> Iterator[list[BaseScores]]:
    """The learner gets the fold's past, and its models get the rows to score without their labels."""
    fold: Fold = jobs[0].fold
    situation = timeline.situation(fold)
    strategies = [STRATEGIES[job.candidate] for job in jobs]
    models = with_novelty(learner.fit(situation, strategies, workspace), situation.past)
    later = list({period for job in jobs for period in job.later})
    parts = dict(zip((fold.period, *later), timeline.to_score(fold, later), strict=True))
    for job in jobs:
        model = next(models)
        yield [model.scores(parts[period], period, job.spans) for period in (fold.period, *job.later)]
        del model  # to free its memory before the next is fitted
