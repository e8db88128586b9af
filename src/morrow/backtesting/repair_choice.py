"""Decides on a repair, and tests it against the old model on labelled rows that neither of them learned."""

from dataclasses import replace

import numpy as np

from morrow.adaptation import CONTINUE, KEEP, METHODS, REFIT, UPDATE
from morrow.adaptation.base import Case
from morrow.backtesting.decision import Decision, RepairTest, comparison_line
from morrow.backtesting.labelling import MIN_LABELLED, Quota, cross_validation_parts
from morrow.backtesting.method_selection import MAX_HISTORY, MethodSelection
from morrow.backtesting.selection import ValidationResults
from morrow.data.corpus import Corpus
from morrow.executor import Local
from morrow.metrics.scores import METRICS
from morrow.model.scores import Scores
from morrow.tasks import chosen_metric

PARTS, FEWER_PARTS = 3, 2  # in a cross-validation, and in one that retrains on a large history
ENOUGH_ROWS = 300  # no further part is held out once this many rows are to be scored
MAX_LATEST_ROWS = 1000  # the most rows to hold out of the history


def choose(case: Case, selection: MethodSelection | None, lacking: str = "", corrected: bool = False) -> Decision:
    """Return `auto`'s method. `lacking` says what the old model learned that the given rows lack, if anything.

    A fine-tuned model has no `selection`: its encoder has learned the history, so a backtest there would say nothing.
    """
    quota, has_new_rows = Quota.of(case.labelled), len(case.labelled) or case.unlearned.any()
    if selection and not lacking:
        return selection.decide(quota, corrected)
    if not has_new_rows:
        return Decision(METHODS[KEEP], "There is no labelled row that the model has not learned.")
    if lacking:
        decision = selection.validate(UPDATE, quota) if selection else Decision.named(UPDATE)
        return decision._replace(reason=f"{lacking} Retraining would forget them, so the old model was updated.")
    if case.tuning and case.tuning.update:
        return Decision(METHODS[CONTINUE], "The model is fine-tuned, so its training was continued.")
    return Decision(METHODS[REFIT], "The model's fine-tuning cannot be continued, so its heads were refitted.")


def tested(case: Case, decision: Decision, unseen: np.ndarray, may_keep: bool) -> Decision:
    """Return the decision with its test. `unseen` is a mask of the new rows that the old model has not learned.

    If `may_keep`, a significantly worse repair gives way to `keep`, unless it adds a label or a slot.
    """
    method = decision.method
    is_slow = not method.builds_on_old and len(case.history) > MAX_HISTORY
    cross_validated = _cross_validation(case, unseen, FEWER_PARTS if is_slow else PARTS)
    if method.name == KEEP or not (splits := cross_validated or _latest_rows(case)):
        return decision

    def score(_: None, split: tuple[Case, Corpus]) -> tuple[tuple[Corpus, Scores], tuple[Corpus, Scores]]:
        rest, rows = split
        return (rows, case.scores(case.old, rows)), (rows, decision.scores(rest, rows))

    scored = Local().map(score, None, splits, heavy=method.trains_encoder)
    before, after = map(ValidationResults, zip(*scored, strict=True))
    metric = METRICS[chosen_metric(case.settings.metric, case.history)]
    test = RepairTest(method.name, before, after, metric, bool(cross_validated))
    lines = [comparison_line(name, each, before, None, metric) for name, each in ((KEEP, before), (method.name, after))]
    decision = decision._replace(test=test, comparison=decision.comparison or lines)
    if may_keep and not test.passed and not case.has_new_names:
        return decision._replace(method=METHODS[KEEP], validation=())
    return decision


def _cross_validation(case: Case, unseen: np.ndarray, size: int) -> list[tuple[Case, Corpus]]:
    """Return the case without some of the unseen new labels, and the rows that have them, for each part."""
    parts = cross_validation_parts(case.new.with_labels_on(unseen), size)
    needed = np.searchsorted(np.cumsum([part.sum() for part in parts]), ENOUGH_ROWS) + 1
    groups = case.new.text_groups
    return [
        (replace(case, new=case.new.with_labels_on(~np.isin(groups, groups[part]))), case.new.take(part))
        for part in parts[:needed]
    ]


def _latest_rows(case: Case) -> list[tuple[Case, Corpus]]:
    """Hold out the latest third of the history's unlearned rows, if that is enough for a test."""
    history, indices = case.history, np.flatnonzero(case.unlearned)
    if (size := min(len(indices) // 3, MAX_LATEST_ROWS)) < MIN_LABELLED:
        return []
    ties = np.random.default_rng(0).permutation(len(indices))  # rows of one period may be sorted by text
    order = np.lexsort((ties, history.times[indices].view(np.int64), history.periods[indices]))
    held = np.isin(np.arange(len(history)), indices[order[-size:]])
    return [(replace(case, history=history.take(~held), unlearned=case.unlearned[~held]), history.take(held))]
