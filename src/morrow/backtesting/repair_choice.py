"""Decides on a repair, and tests it against the old model on labelled rows that neither of them learned."""

from dataclasses import replace

import numpy as np

from morrow.adaptation import CONTINUE, KEEP, METHODS, REFIT, UPDATE
from morrow.adaptation.base import Case
from morrow.backtesting.decision import Decision, RepairTest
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


def choose(case: Case, selection: MethodSelection | None, why_update: str = "") -> Decision:
    """Return `auto`'s method. `why_update` is a sentence on what training again would forget, if anything.

    A fine-tuned model has no `selection`: its encoder has learned the history, so a backtest there would say nothing.
    """
    quota = Quota.of(case.labelled)
    if selection and not why_update:
        return selection.decide(quota)
    if not (quota.total or case.unlearned.any()):
        return Decision(METHODS[KEEP], "There is no labelled row that the model has not learned.")
    if why_update:
        decision = selection.validate(UPDATE, quota) if selection else Decision.named(UPDATE)
        return decision._replace(reason=f"{why_update} Retraining could forget them, so the old model was updated.")
    if case.tuning and case.tuning.update:
        return Decision(METHODS[CONTINUE], "The model is fine-tuned, so its training was continued.")
    return Decision(METHODS[REFIT], "The model's fine-tuning cannot be continued, so its heads were refitted.")


def history_to_test_on(case: Case, unseen: np.ndarray) -> np.ndarray:
    """Return a mask of the history's rows that `with_test` will score, and that the choice must therefore not see.

    They are the latest third of its unlearned rows, and are used only if the new rows have too few labels.
    """
    history, indices = case.history, np.flatnonzero(case.unlearned)
    size = min(len(indices) // 3, MAX_LATEST_ROWS)
    if size < MIN_LABELLED or cross_validation_parts(case.new.with_labels_on(unseen), PARTS):
        return np.zeros(len(history), bool)
    ties = np.random.default_rng(0).permutation(len(indices))  # rows of one period may be sorted by text
    order = np.lexsort((ties, history.times[indices].view(np.int64), history.periods[indices]))
    return np.isin(np.arange(len(history)), indices[order[-size:]])


def with_test(case: Case, decision: Decision, unseen: np.ndarray, may_keep: bool) -> Decision:
    """Return the decision with its test. `unseen` masks the new labelled rows that the old model has not learned.

    If `may_keep`, a significantly worse repair gives way to `keep`, unless it adds a label or a slot.
    """
    method, latest = decision.method, history_to_test_on(case, unseen)
    if latest.any():
        splits = [(_without(case, latest), case.history.take(latest))]
    else:
        is_slow = not method.builds_on_old and len(case.history) > MAX_HISTORY
        splits = _cross_validation(case, unseen, FEWER_PARTS if is_slow else PARTS)
    if not splits:
        return decision
    before = [(rows, case.scores(case.old, rows)) for _, rows in splits]
    if method.name == KEEP:
        return decision._replace(held_out=before)

    def score(_: None, split: tuple[Case, Corpus]) -> tuple[Corpus, Scores]:
        return split[1], decision.scores(*split)

    after = list(Local().map(score, None, splits, heavy=method.trains_encoder))
    metric = METRICS[chosen_metric(case.settings.metric, case.history)]
    test = RepairTest(method.name, ValidationResults(before), ValidationResults(after), metric, not latest.any())
    decision = decision._replace(test=test, held_out=after, comparison=decision.comparison or test.comparison())
    if may_keep and not test.passed and not case.has_new_names:
        reason = f"{method.name} was chosen first, and then failed its test."
        return decision._replace(method=METHODS[KEEP], reason=reason, validation=(), held_out=before)
    return decision


def _cross_validation(case: Case, unseen: np.ndarray, size: int) -> list[tuple[Case, Corpus]]:
    """Return each part of the unseen new labels, after the case in which no copy of their texts can be learned."""
    parts = cross_validation_parts(case.new.with_labels_on(unseen), size)
    needed = np.searchsorted(np.cumsum([part.sum() for part in parts]), ENOUGH_ROWS) + 1
    groups = case.new.followed_by(case.history.take(case.unlearned)).text_groups
    splits = []
    for part in parts[:needed]:
        in_new, in_history = np.split(np.isin(groups, groups[: len(part)][part]), [len(part)])
        copies = np.isin(np.arange(len(case.history)), np.flatnonzero(case.unlearned)[in_history])
        splits.append((replace(_without(case, copies), new=case.new.with_labels_on(~in_new)), case.new.take(part)))
    return splits


def _without(case: Case, history_rows: np.ndarray) -> Case:
    return replace(case, history=case.history.take(~history_rows), unlearned=case.unlearned[~history_rows])
