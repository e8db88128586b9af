"""The backtesters of one history. There is one for each encoder that was chosen, which is usually one in all."""

from collections.abc import Mapping, Sequence

from morrow.backtesting.backtester import Backtester


class Backtesters:
    def __init__(self, by_target: Mapping[int, Backtester], folds: list[int]) -> None:
        """`by_target` has the scored periods, which are `folds`, and any earlier ones whose models serve in them."""
        self._by_target, self.folds = by_target, folds
        self.distinct, self.latest = list(dict.fromkeys(by_target.values())), by_target[folds[-1]]
        self.timeline, self.settings = self.latest.timeline, self.latest.settings

    def at(self, target: int) -> Backtester:
        """A target without a backtester of its own has that of the one before it, or else that of the first."""
        return self._by_target[max((each for each in self._by_target if each <= target), default=min(self._by_target))]

    def prepare(
        self, strategies: Sequence[str], targets: Sequence[int], later: Mapping[int, Sequence[int]] = {}
    ) -> None:
        """Score the strategies on the targets, as in `Backtester.prepare`."""
        for each in self.distinct:
            own = [target for target in targets if self.at(target) is each]
            stale = {target: periods for target, periods in later.items() if self.at(target) is each}
            if own or stale:
                each.prepare(strategies, own, scored=True, later=stale)
