"""Lists the training runs that lead to a strategy's model, each of which continues from the one before."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from morrow.checksums import digest
from morrow.learners.finetune.chain import chain_file, stages
from morrow.learners.finetune.dataset import Dataset
from morrow.learners.finetune.steps import CHAIN_DROPOUT, StepDataset, branch_schedule, step_schedule
from morrow.learners.keys import rows_key
from morrow.strategies.base import Plan, Situation

FIRST_STEPS = 600  # a chain's first run aims at this many steps, fewer than usual since it is continued


class Run(NamedTuple):
    key: str  # a hash of all that its result depends on
    dataset: Callable[[], Dataset]
    in_chain: bool = False  # whether later periods' models continue from it


class RunPlanner:
    def __init__(self, dataset: Callable[[Situation, Plan], Dataset], key: str, chained: bool) -> None:
        """`key` is a hash of the settings and the encoder."""
        self._dataset, self._key, self._chained = dataset, key, chained
        self.chain = lru_cache(32)(self._chain)
        self._rows: dict[str, int] = {}  # for each run of a planned chain, the number of rows that it knows

    def runs(self, situation: Situation, plan: Plan) -> list[Run]:
        if chain := self.chain(situation, plan.season_token):
            return [*chain, self._branch(chain, situation, plan)]
        first = replace(plan, second_pass=None)
        key = digest([self._key, rows_key(situation.past), _plan_key(first)])
        runs = [Run(key, partial(self._dataset, situation, first))]
        if plan.second_pass:
            runs.append(Run(digest([key, _plan_key(plan)]), partial(self._dataset, situation, plan)))
        return runs

    def prune(self, latest: Situation) -> None:
        """Delete the checkpoints before those that the next period's models will continue from.

        That is the last one, or the one before if the last period gains rows. Late labels and undated rows need more.
        """
        gap = max(latest.target - int(latest.past.periods[-1]) - 1, 0)
        chains = (self.chain(latest, season_token) for season_token in (False, True))
        kept = {run.key for chain in chains for run in chain[-2 - gap - bool(latest.undated) :]}
        for key, rows in self._rows.items():
            if rows <= len(latest.past) and key not in kept:
                chain_file(key).unlink(missing_ok=True)

    def _chain(self, situation: Situation, season_token: bool) -> list[Run]:
        """Return the runs that all strategies share, or none if the models of this past are trained from scratch.

        Month tokens have a chain of their own, since a short branch could not learn what they mean.
        """
        (first, _), *later = stages(situation) if self._chained else [(situation, np.zeros(0))]
        if not later:
            return []
        start = self._dataset(first, _pooled(first, season_token))
        start = replace(start, wanted_steps=FIRST_STEPS, intent_dropout=CHAIN_DROPOUT)
        key = digest([self._key, "chain", season_token, rows_key(first.past)])
        runs, self._rows[key] = [Run(key, partial(replace, start), in_chain=True)], len(first.past)
        for stage, new in later:
            key = digest([key, rows_key(stage.past.take(new))])
            step = partial(self._step, stage, _pooled(stage, season_token), new, start if len(runs) == 1 else None)
            runs.append(Run(key, step, in_chain=True))
            self._rows[key] = len(stage.past)
        return runs

    def _step(self, situation: Situation, plan: Plan, new: np.ndarray, start: Dataset | None) -> Dataset:
        """The rows that the first run held out for validation are new to the step after it."""
        if start:
            new = new.copy()
            new[~new] = start.held_out
        dataset = self._dataset(situation, plan)
        return StepDataset.of(dataset, step_schedule(situation.past, new, dataset.settings))

    def _branch(self, chain: list[Run], situation: Situation, plan: Plan) -> Run:
        def dataset() -> Dataset:
            whole = self._dataset(situation, plan)
            return StepDataset.of(whole, branch_schedule(plan, whole.settings))

        return Run(digest([chain[-1].key, _plan_key(plan)]), dataset)


def _pooled(situation: Situation, season_token: bool) -> Plan:
    return Plan(np.ones(len(situation.past)), season_token=season_token)


def _plan_key(plan: Plan) -> list:
    second = plan.second_pass and [plan.second_pass.rows.tolist(), plan.second_pass.older_share]
    return [(plan.weights / plan.weights.max()).tolist(), second, plan.season_token, plan.auxiliary]
