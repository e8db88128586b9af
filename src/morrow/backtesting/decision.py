"""The repair that `adapt` decides on, with the evidence for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from morrow.adaptation import KEEP, METHODS
from morrow.adaptation.base import Case, Method
from morrow.adaptation.carry import carried_over
from morrow.backtesting.selection import Gain, ValidationResults
from morrow.data.corpus import Corpus
from morrow.metrics.intervals import Change, paired_changes
from morrow.metrics.scores import Metric
from morrow.model.predictor import Predictor
from morrow.model.scores import Scores

# The interval's level is high, because a false alarm discards the user's labels, and because suggested rows are hard
# and unlike each other, so that a cross-validation on them understates the gain.
TEST_LEVEL = 0.99


@dataclass(frozen=True, eq=False)
class RepairTest:
    """The results of the old model and of a repair, on labelled rows that neither of them learned."""

    method: str
    before: ValidationResults
    after: ValidationResults
    metric: Metric
    cross_validated: bool  # whether they are the newly labelled rows, rather than the latest of the history

    @cached_property
    def change(self) -> Change:
        before, after = self.before.outcomes, self.after.outcomes
        return paired_changes(self.metric, before, {"": after}, np.zeros(len(before)), 0, level=TEST_LEVEL)[""]

    @property
    def passed(self) -> bool:
        return self.change.verdict(self.metric) != "worse"

    def comparison(self) -> list[dict[str, Any]]:
        pairs = (KEEP, self.before), (self.method, self.after)
        return [comparison_line(name, results, self.before, None, self.metric) for name, results in pairs]

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "rows": len(self.before.rows),
            "cross_validated": self.cross_validated,
            "old_score": self.metric.score(self.before.outcomes),
            "score": self.metric.score(self.after.outcomes),
            "change": self.change._asdict(),
            "level": TEST_LEVEL,
            "verdict": self.change.verdict(self.metric),
        }


class Decision(NamedTuple):
    method: Method
    reason: str
    comparison: Sequence[dict[str, Any]] = ()
    validation: Sequence[tuple[Corpus, Scores]] = ()  # the method's scores on folds whose models resemble the real one
    held_out: Sequence[tuple[Corpus, Scores]] = ()  # its scores on the rows of the test
    test: RepairTest | None = None  # of this method, or of the one that lost to `keep`

    @classmethod
    def named(cls, method: str) -> Decision:
        return cls(METHODS[method], f"Used {method}, as asked.")

    def apply(self, case: Case) -> Predictor:
        repaired = self.method.repair(case)
        if self.method.builds_on_old:
            return repaired
        return replace(carried_over(case, repaired), novelty=case.merged_novelty)

    def scores(self, case: Case, rows: Corpus) -> Scores:
        """Return the scores that `apply`'s model would give, without exporting a network or fitting a detector."""
        if self.method.builds_on_old:
            return self.method.scores(case, rows).weighted(np.ones(1))
        return case.scores(replace(carried_over(case, self.method.repair(case)), novelty=case.old.novelty), rows)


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
