"""What the workflows need from a replay, whichever learner it runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from morrow.model.predictor import Guesses, Predictor
from morrow.replay.choice import Choice, Evidence, choose
from morrow.replay.timeline import Timeline
from morrow.strategies import AUTO, POOLED, STRATEGIES


class Replay(ABC):
    """Runs strategies on a timeline. Whatever it does for a target uses that target's past alone."""

    learner: str

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.shared_seconds = 0.0  # work that serves every strategy

    @abstractmethod
    def candidates(self, target: int) -> list[str]:
        """The strategies that `auto` compares for this target, `pooled` first."""

    @abstractmethod
    def prepare(self, strategies: Sequence[str], targets: Sequence[int], *, scored: bool) -> None:
        """Do the slow work behind these strategies (`auto` too), for targets to be scored or built."""

    @abstractmethod
    def evidence(self, strategy: str, target: int) -> Evidence | None:
        """How the strategy did on folds before the target; None if there are none."""

    @abstractmethod
    def guesses(self, strategy: str, period: int) -> Guesses:
        """The strategy's predictions for a period's rows."""

    @abstractmethod
    def build(self, strategy: str, target: int) -> Predictor:
        """The strategy's model for the target."""

    @abstractmethod
    def seconds(self, strategies: Sequence[str]) -> float:
        """The training time so far that these strategies would have needed on their own."""

    def usual_strategies(self, folds: Sequence[int]) -> list[str]:
        """What a backtest scores beside `auto` unless the user says."""
        return list(dict.fromkeys(name for fold in folds for name in self.candidates(fold)))

    def finish(self) -> None:  # noqa: B027
        """Delete whatever was kept so that a stopped run could resume."""

    def choose(self, strategy: str, target: int) -> Choice:
        """Settle `auto` from earlier folds. Any other name stands for itself."""
        if strategy != AUTO:
            return Choice(strategy, f"Trained {strategy}, as asked.")
        if self.timeline.corpus.calendar.kind == "none":
            return Choice(POOLED, "The data has no times, so pooled was trained.")
        evidence = {name: found for name in self.candidates(target) if (found := self.evidence(name, target))}
        if evidence:
            # What a strategy did on earlier folds says little if a pause in the data now leaves it few rows.
            now, then = map(self.timeline.situation, (target, int(evidence[POOLED].periods[-1])))
            for name in list(evidence):
                if STRATEGIES[name].plan(now).effective_rows < STRATEGIES[name].plan(then).effective_rows / 2:
                    del evidence[name]
        return choose(evidence, self.timeline)
