"""Orders a backtest's jobs, works out what each costs, and tells the user how long slow ones will take."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from morrow.backtesting.runner import Job
from morrow.backtesting.timeline import Fold, Timeline
from morrow.learners.base import Cost, Learner
from morrow.progress import duration
from morrow.strategies import POOLED, STRATEGIES


class Workload:
    def __init__(self, timeline: Timeline, learner: Learner) -> None:
        self._timeline, self._learner = timeline, learner
        self._situation, self._cost = cache(timeline.situation), cache(self._planned)
        self._pace = cache(lambda: learner.pace(timeline.situation(timeline.last_target)))
        # Quick fits are run on every earlier fold. Slow ones keep within the budget, and their scores are cached.
        self.is_slow = bool(learner.cost(timeline.situation(timeline.last_target), STRATEGIES[POOLED]))

    def cost(self, strategy: str, fold: Fold | int) -> Cost:
        return self._cost(strategy, fold if isinstance(fold, Fold) else Fold(fold)) if self.is_slow else {}

    def builds_on_pooled(self, strategy: str, fold: Fold) -> bool:
        return not self.is_slow or not self.cost(POOLED, fold).keys().isdisjoint(self.cost(strategy, fold))

    def priced(self, jobs: Iterable[Job]) -> list[Job]:
        """Return the jobs in the order to run them, each with the work that no earlier job or command has done.

        The largest fold is first. In a fold, `pooled` comes first and then the fits that share most with it.
        """

        def order(job: Job) -> tuple:
            name = job.candidate
            differs = self.cost(name, job.fold) != self.cost(POOLED, job.fold)
            return -job.fold.period, name != POOLED, differs, not self.builds_on_pooled(name, job.fold), name

        priced, done = [], set[str]()
        for job in sorted(jobs, key=order):
            cost, work = self.cost(job.candidate, job.fold), 0.0
            for run in reversed(list(cost)):
                if run in done or self._learner.is_cached(run):
                    break  # it is continued from, so the runs before it are not needed
                done.add(run)
                work += cost[run]
            priced.append(job._replace(work=work if self.is_slow else len(self._timeline.sides(job.fold)[0])))
        return priced

    def estimate(self, jobs: Iterable[Job]) -> str:
        """Return how long the jobs take, from a few timed training steps."""
        jobs, pace = self.priced(jobs), self._pace()
        rows = sum(len(part) for job in jobs for part in self._timeline.to_score(job.fold, job.later))
        return f"about {duration(pace.training * sum(job.work for job in jobs) + pace.scoring * rows)} on this machine"

    def _planned(self, strategy: str, fold: Fold) -> Cost:
        return self._learner.cost(self._situation(fold), STRATEGIES[strategy])


def by_fold(jobs: Iterable[Job]) -> list[Sequence[Job]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[job.fold].append(job)
    return list(groups.values())
