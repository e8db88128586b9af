"""`auto` for repairing a fine-tuned model, which is judged on the newly labelled rows by cross-validation.

Its encoder has learned the history, so no backtest on that history could tell what a repair will do.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from morrow.adaptation import AUTO, CONTINUE, KEEP, METHODS, REFIT
from morrow.adaptation.base import Case
from morrow.backtesting.labelling import cross_validation_parts
from morrow.backtesting.method_selection import Decision, comparison_line
from morrow.backtesting.selection import ValidationResults, bootstrap_test, select
from morrow.errors import count
from morrow.metrics.scores import METRICS
from morrow.tasks import chosen_metric

ENOUGH_ROWS = 300  # no further part is held out once this many rows have been scored


def decide(case: Case, name: str) -> Decision:
    """Continue the model's training, or else refit its heads, unless `keep` is significantly better."""
    assert case.tuning
    if name not in (AUTO, CONTINUE):
        return Decision.named(name)
    repair = CONTINUE if case.tuning.update or name == CONTINUE else REFIT
    if name == AUTO and not (len(case.labelled) or case.tuning.unlearned.any()):
        return Decision(METHODS[KEEP], "The model has learned every labelled row, so it was kept.")
    if not (parts := cross_validation_parts(case.new)):
        reason = f"There are too few new labels to test a repair on, so {repair} was used."
        return Decision(METHODS[repair], reason if name == AUTO else Decision.named(name).reason)

    scored: dict[str, list] = {KEEP: [], repair: []}
    for part in parts:
        rest, rows = replace(case, new=case.new.with_labels_on(~part)), case.new.take(part)
        for each, folds in scored.items():
            folds.append((rows, METHODS[each].tested(rest, rows).weighted(np.ones(1))))
        if sum(len(rows) for rows, _ in scored[KEEP]) >= ENOUGH_ROWS:
            break
    results = {each: ValidationResults(folds) for each, folds in scored.items()}
    metric = METRICS[chosen_metric(case.settings.metric, case.history)]
    best, gains = select(results, repair, partial(bootstrap_test, metric))
    best = repair if name != AUTO or case.has_new_names else best
    comparison = [comparison_line(each, results[each], results[KEEP], gains[each], metric) for each in results]
    before, after = (line["score"] or 0 for line in comparison)
    reason = (
        f"In a cross-validation on {count(len(results[KEEP].rows), 'newly labelled row')}, "
        f"{repair} had {metric.title} {after:.1%} against {before:.1%} for keep. Used {best}."
    )
    return Decision(METHODS[best], reason, comparison, cross_validated=scored[best])
