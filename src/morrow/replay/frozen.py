"""Replays the frozen learner: each past is fitted once, and its scores serve every later choice."""

import time
import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from morrow.data.corpus import Corpus, codes
from morrow.encoders.cache import exported
from morrow.encoders.graph import cores
from morrow.learners.calibration import HeldOut, fit_strengths
from morrow.learners.frozen.features import Features
from morrow.learners.frozen.heads import Design, Heads, Inputs
from morrow.model.predictor import Guesses, Predictor
from morrow.progress import Advance, bar
from morrow.replay.base import Replay
from morrow.replay.choice import Evidence
from morrow.replay.timeline import Timeline
from morrow.strategies import AUTO, POOLED, STRATEGIES, applicable
from morrow.strategies.base import Plan

HEAD_PRIORS = [(2.0, 4.0), (6.0, 4.0)]  # the strengths of n-grams alone and of both: mean and spread
BLEND_ROWS = 1000  # of a period, at most, go into a blend
ENOUGH_ROWS = 100  # with fewer in earlier folds, the blend also uses splits of the past
SPLITS = 5
MAX_THREADS = 6  # each holds one past's matrices


class FrozenReplay(Replay):
    learner = "frozen"

    def __init__(self, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._trials: dict[tuple[str, int], tuple[list[str], HeldOut]] = {}
        self._seconds: dict[str, float] = defaultdict(float)
        self._earlier_folds = cache(timeline.earlier_folds)
        self._splits = cache(self._fit_splits)
        self._strengths = cache(self._fit_strengths)

    @cached_property
    def features(self) -> Features:
        settings, started = self.timeline.settings, time.perf_counter()
        features = Features(self.timeline.corpus.texts, exported(settings.encoder, settings.max_length))
        self.shared_seconds = time.perf_counter() - started
        return features

    def candidates(self, target: int) -> list[str]:
        return applicable(self.timeline.corpus, self.learner)

    def prepare(self, strategies: Sequence[str], targets: Sequence[int], *, scored: bool) -> None:
        names = list(dict.fromkeys([POOLED, *(self.candidates(targets[0]) if AUTO in strategies else strategies)]))
        periods = {fold for target in targets for fold in self._earlier_folds(target)}
        order = sorted(periods.union(targets if scored else ()), reverse=True)
        _ = self.features  # made once, before the threads share it
        work = len(names) * sum(len(self.timeline.past(period)) for period in order)
        pool = ThreadPoolExecutor(min(cores(), MAX_THREADS))
        with bar("Replaying history", work) as advance, threadpool_limits(1):
            try:
                for spent in pool.map(lambda period: self._try(names, period, advance), order):
                    for name, seconds in spent.items():
                        self._seconds[name] += seconds
            finally:
                pool.shutdown(cancel_futures=True)

    def evidence(self, strategy: str, target: int) -> Evidence | None:
        folds = self._earlier_folds(target)
        if not folds:
            return None
        strengths, guesses, losses = self._strengths(strategy, target), [], []
        for fold in folds:
            labels, held_out = self._trials[strategy, fold]
            chances = np.exp(held_out.log_probabilities(strengths))
            true = np.where(held_out.truth >= 0, chances[np.arange(len(chances)), held_out.truth], 0)
            losses.append(np.square(chances).sum(axis=1) - 2 * true + 1)  # the Brier score
            guesses.append(Guesses.of(labels, chances))
        rows = self.timeline.corpus.take(np.isin(self.timeline.corpus.periods, folds))
        return Evidence(rows.periods, Guesses.joined(guesses).beside(rows), np.concatenate(losses))

    def guesses(self, strategy: str, period: int) -> Guesses:
        labels, held_out = self._trials[strategy, period]
        return Guesses.of(labels, np.exp(held_out.log_probabilities(self._strengths(strategy, period))))

    def build(self, strategy: str, target: int) -> Predictor:
        situation = self.timeline.situation(target)
        plan = STRATEGIES[strategy].plan(situation)
        design = Design(self.features, situation.past, situation.settings.seed)
        heads = design.fit(plan.weights)
        blend, trust = np.split(self._strengths(strategy, target), [len(HEAD_PRIORS)])
        if plan.correction:
            response = design.response(heads, plan.weights, blend)
            plan = replace(plan, correction=situation.no_correction().plus([plan.correction], [response]))
        correction = plan.settled(trust, situation)
        labels = [situation.past.label_names[code] for code in heads.kept]
        return Predictor(design.network(heads, blend), labels, correction.of(heads.kept), situation.calendar, target)

    def seconds(self, strategies: Sequence[str]) -> float:
        return sum(self._seconds[name] for name in {POOLED, *strategies})

    def _try(self, names: list[str], period: int, advance: Advance) -> dict[str, float]:
        """Fit each strategy on the period's past and score the period. Returns the seconds for each."""
        started, spent = time.perf_counter(), {}
        situation, rows = self.timeline.situation(period), self.timeline.rows(period)
        design = Design(self.features, situation.past, situation.settings.seed)
        inputs = design.inputs(rows.texts)
        for name in names:
            plan = STRATEGIES[name].plan(situation)
            forecasts = plan.forecasts_at(period, situation)
            self._trials[name, period] = _held_out(design.fit(plan.weights), situation.past, inputs, rows, forecasts)
            spent[name], started = time.perf_counter() - started, time.perf_counter()
            advance(len(situation.past))
        return spent

    def _fit_strengths(self, strategy: str, target: int) -> np.ndarray:
        evidence = [self._trials[strategy, fold][1] for fold in self._earlier_folds(target)]
        evidence = [part.take(_spread_over(len(part.truth))) for part in evidence]
        plan: Plan | None = None if evidence else STRATEGIES[strategy].plan(self.timeline.situation(target))
        forecasts = len(plan.forecasts if plan else evidence[0].forecasts)
        if sum(len(part.truth) for part in evidence) < ENOUGH_ROWS:
            evidence += [part.without_forecasts(forecasts) for part in self._splits(target)]
        return fit_strengths(evidence, HEAD_PRIORS, forecasts)

    def _fit_splits(self, target: int) -> list[HeldOut]:
        """Hold out fifths of the past in turn, with all copies of a text on one side."""
        past, seed = self.timeline.past(target), self.timeline.settings.seed
        sides = np.array([zlib.crc32(text.encode(), seed) % SPLITS for text in past.texts])
        parts: list[HeldOut] = []
        for side in range(SPLITS):
            rest, rows = past.take(sides != side), past.take(sides == side)
            if len(rows) and len(rest) and sum(len(part.truth) for part in parts) < BLEND_ROWS:
                design = Design(self.features, rest, seed)
                heads, none = design.fit(np.ones(len(rest))), np.zeros((0, len(rest.label_names)))
                parts.append(_held_out(heads, rest, design.inputs(rows.texts), rows, none)[1])
        return parts


def _held_out(
    heads: Heads, past: Corpus, inputs: Inputs, rows: Corpus, forecasts: np.ndarray
) -> tuple[list[str], HeldOut]:
    labels = [past.label_names[code] for code in heads.kept]
    return labels, HeldOut(heads.scores(inputs), forecasts[:, heads.kept], codes(rows.labels, labels))


def _spread_over(rows: int) -> np.ndarray:
    return np.linspace(0, rows - 1, min(rows, BLEND_ROWS)).astype(int)
