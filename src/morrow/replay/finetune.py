"""Replays the fine-tuned learner: shares runs between strategies, keeps within a budget, and resumes."""

import json
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from morrow.data.corpus import Corpus, codes, objects
from morrow.encoders.source import digest
from morrow.files import cache_folder, staged
from morrow.learners.calibration import HeldOut, fit_strengths
from morrow.learners.finetune.lesson import Lesson
from morrow.learners.finetune.school import School
from morrow.learners.finetune.student import Student
from morrow.metrics.scores import METRICS
from morrow.model.predictor import Guesses, Predictor
from morrow.progress import Advance, bar, duration, note
from morrow.replay.base import Replay
from morrow.replay.budget import SHARING, Cost, affordable
from morrow.replay.choice import Evidence
from morrow.replay.timeline import Timeline
from morrow.strategies import AUTO, POOLED, STRATEGIES, applicable

SCALE_PRIOR = (1.0, 0.5)  # of the label logits: mean and spread


class FinetuneReplay(Replay):
    learner = "finetune"

    def __init__(self, timeline: Timeline, dev: Corpus | None = None, rules: Sequence[str] = ()) -> None:
        """Trials are scored under each of the validation `rules`; by default, under the one in the settings."""
        super().__init__(timeline)
        settings = timeline.settings
        self._rules = list(rules or [settings.validation])
        self._school = School(settings, timeline.metric, dev)
        # Checkpoints and finished trials, under a name that any change of data or settings changes.
        content = [_content(rows) for rows in (timeline.corpus, dev) if rows]
        self._folder = cache_folder("runs") / digest([content, settings.to_dict(), self._school.version, self._rules])
        self._cost = cache(self._planned)
        self._contest = cache(self._plan_contest)
        self._seconds: dict[tuple[str, int], float] = {}

    def candidates(self, target: int) -> list[str]:
        return self._contest(target)[0]

    def usual_strategies(self, folds: Sequence[int]) -> list[str]:
        """Those that share the pooled run cost so little that they are scored even where `auto` has no budget."""
        wanted = {*super().usual_strategies(folds), *SHARING}
        return [name for name in applicable(self.timeline.corpus, self.learner) if name in wanted]

    def prepare(self, strategies: Sequence[str], targets: Sequence[int], *, scored: bool) -> None:
        wanted: dict[int, set[str]] = defaultdict(set)
        for target in targets:
            if scored:
                wanted[target] |= {POOLED, *strategies} - {AUTO}
            names, folds = self._contest(target) if AUTO in strategies else ([], [])
            for fold in folds:
                wanted[fold] |= set(names)
        work = sum(self._cost(name, period).own for period, names in wanted.items() for name in names)
        finalists = [] if scored else self.candidates(targets[0]) if AUTO in strategies else strategies
        final = max((self._cost(name, targets[0]).whole for name in finalists), default=0)
        note(f"Fine-tuning takes about {duration(work + final)} on a laptop's CPU, or less if it stops early.")
        if self._folder.exists():
            note("Resuming an earlier run.")
        with bar("Replaying history", work) as advance:
            for period, tried in sorted(wanted.items()):  # oldest first, so that auto has its evidence in time
                if scored and AUTO in strategies and period in targets:
                    tried.add(self.choose(AUTO, period).strategy)
                # The pooled run is kept only while those that share it follow it.
                for name in sorted(tried, key=lambda name: (name != POOLED, not self._cost(name, period).shared, name)):
                    self._try(name, period, advance)

    def evidence(self, strategy: str, target: int) -> Evidence | None:
        folds = self._contest(target)[1]
        if not folds:
            return None
        rows = self.timeline.corpus.take(np.isin(self.timeline.corpus.periods, folds))
        outcomes = Guesses.joined([self.guesses(strategy, fold) for fold in folds]).beside(rows)
        errors, _ = METRICS["semer"].tally(outcomes)
        return Evidence(rows.periods, outcomes, errors.toarray()[:, 0])

    def guesses(self, strategy: str, period: int, rule: str | None = None) -> Guesses:
        trial = json.loads(self._trial(strategy, period).read_bytes())[rule or self._rules[0]]
        return Guesses(objects(trial["labels"]), np.array(trial["confidences"]), objects(trial["spans"]))

    def build(self, strategy: str, target: int) -> Predictor:
        with bar(f"Fine-tuning {strategy}", self._cost(strategy, target).whole) as advance:
            student = self._school.teach(self._lesson(strategy, target), self._rules[0], self._folder, advance)
        return self._predictor(strategy, student, export=True)

    def seconds(self, strategies: Sequence[str]) -> float:
        runs = {(name, period) for name, period in self._seconds if name in strategies}
        runs |= {(POOLED, period) for name, period in runs if self._cost(name, period).shared}
        return sum(self._seconds[run] for run in runs)

    def finish(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _lesson(self, strategy: str, target: int) -> Lesson:
        situation = self.timeline.situation(target)
        return self._school.lesson(situation, STRATEGIES[strategy].plan(situation))

    def _planned(self, strategy: str, period: int) -> Cost:
        lesson = self._lesson(strategy, period)
        if strategy == POOLED or not lesson.plan.begins_as_pooled:
            return Cost(self._school.seconds(lesson), 0.0)
        return Cost(self._school.seconds(lesson) if lesson.plan.second_pass else 0.0, self._cost(POOLED, period).own)

    def _plan_contest(self, target: int) -> tuple[list[str], list[int]]:
        names, folds = applicable(self.timeline.past(target), self.learner), self.timeline.earlier_folds(target)
        return affordable(names, folds, target, self._cost, 60 * self.timeline.settings.budget)

    def _trial(self, strategy: str, period: int) -> Path:
        return self._folder / f"{strategy}.{period}.json"

    def _try(self, strategy: str, period: int, advance: Advance) -> None:
        """Train on the period's past, and store the predictions for the period."""
        path = self._trial(strategy, period)
        if path.exists():
            advance(self._cost(strategy, period).own)
        else:
            started, lesson, trial = time.perf_counter(), self._lesson(strategy, period), {}
            for rule in self._rules:
                student = self._school.teach(lesson, rule, self._folder, advance)
                guesses = self._predictor(strategy, student).guess(self.timeline.rows(period), quiet=True)
                trial[rule] = {name: column.tolist() for name, column in vars(guesses).items()}
            with staged(path) as new:
                new.write_text(json.dumps({**trial, "seconds": time.perf_counter() - started}))
        self._seconds[strategy, period] = json.loads(path.read_bytes())["seconds"]

    def _predictor(self, strategy: str, student: Student, export: bool = False) -> Predictor:
        lesson = student.lesson
        situation, plan, labels = lesson.situation, lesson.plan, lesson.rows.label_names
        scale, *trust = fit_strengths(self._held_out(strategy, student), [SCALE_PRIOR], len(plan.forecasts))
        correction = plan.settled(trust, situation).of(codes(labels, situation.past.label_names))
        network = student.export(scale) if export else student.live(scale)
        return Predictor(network, labels, correction, situation.calendar, situation.target)

    def _held_out(self, strategy: str, student: Student) -> list[HeldOut]:
        """The validation rows: those of each earlier fold with the forecasts made for it, and then the rest."""
        lesson = student.lesson
        rows, labels, count = lesson.validation, lesson.rows.label_names, len(lesson.plan.forecasts)
        if not (labels and len(rows)):
            return []
        seasons = lesson.situation.calendar.season(lesson.situation.calendar.place(rows.times, lesson.situation.target))
        logits, _ = student.live().run(list(rows.texts), seasons)
        every = HeldOut(logits[None], np.zeros((count, len(labels))), codes(rows.labels, labels))
        folds = [] if lesson.dev else self.timeline.earlier_folds(lesson.situation.target)
        parts = [every.take(~np.isin(rows.periods, folds))]
        for fold in folds:
            then, forecasts = self.timeline.situation(fold), np.zeros((count, len(labels)))
            if count and then.past.label_names:
                made = STRATEGIES[strategy].plan(then).forecasts_at(fold, then)
                forecasts[:, codes(then.past.label_names, labels)] = made
            own = every.take(rows.periods == fold)
            parts.append(HeldOut(own.scores, forecasts, own.truth))
        return parts


def _content(rows: Corpus) -> list[list]:
    return [column.tolist() for column in (rows.texts, rows.labels, rows.spans, rows.periods)]
