"""What a repaired model records: the rows that it has learned, and how it was repaired."""

from collections import Counter
from dataclasses import replace

import numpy as np

from morrow.adaptation import KEEP
from morrow.adaptation.base import Case, Method
from morrow.backtesting.decision import Decision
from morrow.data.corpus import Corpus
from morrow.data.periods import NO_PERIOD
from morrow.model.learned import LearnedRows
from morrow.model.manifest import Manifest, provenance
from morrow.model.model import Model
from morrow.model.predictor import Predictor
from morrow.settings import THRESHOLD_SETTINGS, Settings
from morrow.tasks import chosen_metric
from morrow.workflows.repair_history import marks_after


def learned_after(
    model: Model, method: Method, history: Corpus, labelled: Corpus, complete: bool
) -> LearnedRows | None:
    """Return the fingerprints of the rows that the old model or the repair learned from, or None if unknown.

    A model from before format 3 has no fingerprints, so its rows are known only if the history is `complete`.
    """
    if not method.learns_labels:
        return model.learned
    # A labelled row without a time of its own was only assumed to be from the new rows' period.
    assumed = np.isnat(labelled.times) | (not history.calendar.dated)
    known = history.followed_by(replace(labelled, periods=np.where(assumed, NO_PERIOD, labelled.periods)))
    if model.learned:
        learned = LearnedRows.of(known).including(model.learned)
        return learned if complete else learned._replace(one_off_share=model.learned.one_off_share)
    return LearnedRows.of(known) if complete and not model.manifest.get("adaptation", {}).get("undated") else None


def provenance_after(model: Model, case: Case, history: Corpus, unseen: np.ndarray, method: Method) -> Manifest:
    """Return the keys that say which rows the repaired model has learned, and which period it is for."""
    old, facts = model.manifest, provenance(history.followed_by(case.labelled), case.target)
    if not method.builds_on_old:
        return facts | Manifest(periods=old["periods"] | facts["periods"])
    facts |= Manifest(rows=old["rows"], periods=old["periods"], trained_through=old["trained_through"])
    facts["annotated"] = old.get("annotated", {})
    if not method.learns_labels:
        return facts | Manifest(target=old["target"] if method.name == KEEP else facts["target"])
    if not len(rows := case.history.take(case.unlearned).followed_by(case.new.take(unseen))):
        return facts
    added, calendar = provenance(rows, case.target), rows.calendar
    periods = dict(Counter(old["periods"]) + Counter(added["periods"]))
    is_earlier = calendar.dated and rows.periods.max() < calendar.find(old["trained_through"], "")
    through = (old if is_earlier else added)["trained_through"]
    return facts | Manifest(rows=old["rows"] + len(rows), periods=periods, trained_through=through)


def repair_facts(
    model: Model, case: Case, history: Corpus, decision: Decision, predictor: Predictor, settings: Settings
) -> Manifest:
    """Return the other keys of the old model's manifest that the repair changes."""
    old, method, test = model.manifest, decision.method, decision.test
    unchanged, learns = method.name == KEEP, method.learns_labels
    undated = old.get("adaptation", {}).get("undated")
    return Manifest(
        settings={name: value for name, value in old["settings"].items() if name not in THRESHOLD_SETTINGS}
        | {name: value for name, value in settings.to_dict().items() if name in THRESHOLD_SETTINGS},
        strengths=old.get("strengths"),
        expected=old.get("expected") if unchanged else None,
        quick=old.get("quick"),
        notes=[*history.notes_to_save, *case.new.notes_to_save],
        adaptation={
            "from": model.id,
            "method": method.name,
            "passed": not test or test.passed,
            "test": test and test.to_dict(),
            "reason": decision.reason,
            "metric": chosen_metric(settings.metric, history),
            "comparison": list(decision.comparison),
            "new_rows": len(case.new),
            "labelled_rows": len(case.labelled),
            "labelled_marks": marks_after(model, case.labelled, method),
            "undated": bool(undated or (learns and history.calendar.dated and np.isnat(case.labelled.times).any())),
            "new_labels": sorted(set(predictor.labels) - set(model.labels)),
            "new_slots": sorted(set(predictor.slots) - set(case.old.slots)),
        },
    )
