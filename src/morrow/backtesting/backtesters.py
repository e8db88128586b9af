"""The backtesters of one history. There is one for each encoder that was chosen, which is usually one in all."""

from collections.abc import Mapping, Sequence

from morrow.backtesting.backtester import Backtester


class Backtesters:
    def __init__(self, by_fold: Mapping[int, Backtester]) -> None:
        """`by_fold` has the scored periods in order."""
        self._by_fold, self.folds = by_fold, list(by_fold)
        self.distinct, self.latest = list(dict.fromkeys(by_fold.values())), by_fold[self.folds[-1]]
        self.timeline, self.settings = self.latest.timeline, self.latest.settings

    def at(self, target: int) -> Backtester:
        """Return a fold's backtester. Any other target has that of the fold before it, or else that of the first."""
        return self._by_fold[max((fold for fold in self.folds if fold <= target), default=self.folds[0])]

    def prepare(
        self, strategies: Sequence[str], targets: Sequence[int], later: Mapping[int, Sequence[int]] = {}
    ) -> None:
        """Score the strategies on the targets, as in `Backtester.prepare`."""
        for each in self.distinct:
            own = [target for target in targets if self.at(target) is each]
            stale = {target: periods for target, periods in later.items() if self.at(target) is each}
            if own or stale:
                each.prepare(strategies, own, scored=True, later=stale)
