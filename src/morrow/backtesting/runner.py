"""The one loop that scores candidates (strategies or repair methods) on folds, and caches the scores."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from morrow.executor import MAX_THREADS, Executor, Local
from morrow.learners.base import Workspace
from morrow.learners.stacking import BaseScores
from morrow.progress import bar


class Job(NamedTuple):
    candidate: str
    fold: Any  # hashable, with a repr that identifies it
    work: float = 0.0  # its share of the progress bar
    later: tuple[int, ...] = ()  # further periods to score the same model on
    spans: bool = True


class Result(NamedTuple):
    scores: Sequence[BaseScores]  # for the fold's own rows, and then for each later period
    seconds: float


Experiment = Callable[[Sequence[Job], Workspace], Iterator[Sequence[BaseScores]]]
"""Yields the scores of some jobs on one fold. It needs nothing from other folds, so it can run on any machine."""


class Store(Protocol):
    def load(self, job: Job) -> Result | None: ...

    def save(self, job: Job, result: Result) -> None: ...


class Runner:
    def __init__(
        self, experiment: Experiment, executor: Executor, workspace: Workspace | None = None, store: Store | None = None
    ) -> None:
        """A `workspace` marks the jobs as slow. `store` keeps their results beyond this run."""
        self._experiment, self._executor, self._workspace, self._store = experiment, executor, workspace, store
        self.results: dict[tuple[str, Any], Result] = {}  # by candidate and fold

    def run(self, title: str, groups: Iterable[Sequence[Job]], parallel: int = MAX_THREADS) -> None:
        """Run the jobs that have no result yet. The jobs of a group share a fold, and run in order on one worker."""
        todo = [jobs for group in groups if (jobs := [job for job in group if not self.has_result(job)])]
        experiment, workspace, slow = self._experiment, self._workspace or Workspace(), bool(self._workspace)
        in_process = slow and isinstance(self._executor, Local)
        with bar(title, sum(job.work for jobs in todo for job in jobs)) as advance:
            found: Iterable[Iterable[Result]]
            if in_process:  # each result is saved as soon as it exists, and the learner reports its own progress
                found = (_results(experiment, workspace._replace(advance=advance), jobs) for jobs in todo)
            else:
                found = self._executor.map(_run_group, (experiment, workspace), todo, heavy=slow, most=parallel)
            for jobs, results in zip(todo, found, strict=True):
                for job, result in zip(jobs, results, strict=True):
                    self.results[job.candidate, job.fold] = result
                    if self._store:
                        self._store.save(job, result)
                    advance(0 if in_process else job.work)

    def has_result(self, job: Job) -> bool:
        """Return whether the job has a result that covers its later periods, first loading any that is stored."""
        key = job.candidate, job.fold
        if key in self.results and len(self.results[key].scores) > len(job.later):
            return True
        if stored := self._store and self._store.load(job):
            self.results[key] = stored
        return bool(stored)


def _run_group(shared: tuple[Experiment, Workspace], jobs: Sequence[Job]) -> list[Result]:
    return list(_results(*shared, jobs))


def _results(experiment: Experiment, workspace: Workspace, jobs: Sequence[Job]) -> Iterator[Result]:
    started = time.perf_counter()
    for scores in experiment(jobs, workspace):
        yield Result(scores, time.perf_counter() - started)
        started = time.perf_counter()
