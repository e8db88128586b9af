"""`adapt` repairs a model from its history and from new rows, of which a few may have labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from morrow.adaptation import AUTO, CONTINUE, KEEP, METHODS, require
from morrow.adaptation.base import Case, Method, Recipe, Tuning
from morrow.backtesting.decision import Decision
from morrow.backtesting.forecast import track_record
from morrow.backtesting.labelling import Quota
from morrow.backtesting.method_selection import MethodSelection
from morrow.backtesting.recalibration import recalibrate, repaired_threshold
from morrow.backtesting.repair_choice import choose, history_to_test_on, with_test
from morrow.backtesting.threshold import answered
from morrow.data.corpus import Corpus
from morrow.data.periods import NO_PERIOD
from morrow.data.select import history as learnable
from morrow.data.select import require_labels
from morrow.errors import InputError, count
from morrow.executor import executor
from morrow.features.precomputed import Features
from morrow.learners import learner_named
from morrow.model.int8 import check_int8
from morrow.model.learned import LearnedRows
from morrow.model.manifest import Manifest, provenance
from morrow.model.model import Model
from morrow.model.predictor import Predictor
from morrow.model.unseen import has_learned
from morrow.progress import note, notes
from morrow.settings import THRESHOLD_SETTINGS, Settings
from morrow.tasks import chosen_metric
from morrow.workflows import inputs
from morrow.workflows.abstaining import with_inherited_threshold
from morrow.workflows.labelled import new_rows
from morrow.workflows.repair_history import check_history, marks_after, up_to_date, why_update


def adapt(
    model: Model, data: Any, past: Any, sheets: Sequence[Any], settings: Settings, replaced: Manifest | None = None
) -> Model:
    """Return the repaired model. `replaced` is the manifest of the model that it will overwrite, if any."""
    require(settings.method)
    history = learnable(inputs.in_calendar(inputs.read_rows(past, model, settings), model), settings)
    new = new_rows(model, data, sheets, history, settings)
    if model.labels:
        settings = with_inherited_threshold(with_inherited_threshold(settings, model.manifest), replaced)
    elif settings.abstain or settings.target_precision:
        raise InputError("A threshold applies to labels, and this model has none. Leave out the threshold.")
    given = len(history)
    history, new, target = inputs.split_history_and_new(history, new, model)
    notes([*history.notes, *new.notes])
    tuning = _tuning(model, settings)
    can_continue = bool(tuning and tuning.update)
    lacking = check_history(
        model, history, new.take(new.annotated), given - len(history), settings.method, can_continue
    )
    require_labels(history)
    require_labels(history.followed_by(new))
    if settings.method == CONTINUE and not inputs.has_tuned_encoder(model):
        raise InputError("continue trains the encoder further, and this model's is frozen. Use --method refit.")
    labelled, named = int(new.annotated.sum()), METHODS.get(settings.method)
    if named and named.needs_labels and not labelled:
        raise InputError(f"{named.name} needs labels on some new rows. Give --labels, or use another --method.")
    if named and labelled and not named.learns_labels:
        note(f"{named.name} learns nothing from labels, so the labels of {count(labelled, 'row')} were not used.")

    current, unseen = up_to_date(history, model), new.annotated.copy()
    unseen[unseen] = ~has_learned(model, new.take(unseen))
    reason = why_update(model, lacking, can_continue) if settings.method == AUTO else ""
    case = _case(model, current, new, target, settings, Tuning(None) if tuning and reason else tuning)
    decision = _decide(case, current, model, settings, unseen, reason)
    if decision.method.name != KEEP or _is_new_target(model, settings):
        decision = with_test(case, decision, unseen, may_keep=settings.method == AUTO)
    predictor, confidence = _repaired(case, model, decision, settings)
    # A labelled row without a time of its own was only assumed to be from the new rows' period.
    assumed = np.isnat(case.labelled.times) | (not history.calendar.dated)
    known = history.followed_by(replace(case.labelled, periods=np.where(assumed, NO_PERIOD, case.labelled.periods)))
    facts = model.manifest | _provenance(model, case, history, unseen, decision.method) | confidence
    facts |= _facts(model, case, history, decision, predictor, settings)
    return Model.of(predictor, facts, _learned(model, decision, known, complete=not lacking))


def _tuning(model: Model, settings: Settings) -> Tuning | None:
    if not (learner := learner_named(model.manifest["learner"])).tunes_encoder:
        return None
    return Tuning(learner.updater(model.predictor, settings) if settings.method in (AUTO, CONTINUE) else None)


def _case(model: Model, history: Corpus, new: Corpus, target: int, settings: Settings, tuning: Tuning | None) -> Case:
    old = model.predictor if tuning and tuning.update else model.predictor.as_frozen()
    recipe = Recipe.of(model.manifest["strategy"], model.manifest.get("strengths"))
    features = cache(lambda: Features(old.network.encoder, [history, new], executor(settings.ray)))
    unlearned = ~has_learned(model, history)
    return Case(old, recipe, features, history.undated_as_oldest(), unlearned, new, target, settings, tuning)


def _decide(
    case: Case, history: Corpus, model: Model, settings: Settings, unseen: np.ndarray, why_update: str
) -> Decision:
    """Backtest a named method too, where its confidence needs calibrating."""
    method, lag = settings.method, _lag(model, history)
    history = history.take(~history_to_test_on(case, unseen))
    if method == AUTO:
        selection = None if case.tuning else MethodSelection(case, history, lag, model.manifest["rows"])
        return choose(case, selection, why_update)
    if case.tuning or not model.labels or (method == KEEP and not _is_new_target(model, settings)):
        return Decision.named(method)
    labelled = history.for_task("label").take(history.labelled)
    return MethodSelection(case, labelled, lag, model.manifest["rows"]).validate(method, Quota.of(case.labelled))


def _lag(model: Model, history: Corpus) -> int:
    """Return the number of periods since the last one of which the model learned at least half."""
    learned, name = model.manifest["periods"], history.calendar.name
    seen = [period for period, size in history.period_sizes.items() if 2 * learned.get(name(period), 0) >= size]
    return int(history.periods[-1]) - seen[-1] if seen else 1


def _is_new_target(model: Model, settings: Settings) -> bool:
    return settings.target_precision not in (None, model.manifest["settings"].get("target_precision"))


def _repaired(case: Case, model: Model, decision: Decision, settings: Settings) -> tuple[Predictor, Manifest]:
    """Return the calibrated predictor, and the manifest's keys about its confidence and its threshold."""
    old, unchanged = model.manifest, decision.method.name == KEEP
    new_target, threshold = _is_new_target(model, settings), settings.abstain
    if unchanged and not new_target:
        threshold = model.threshold if threshold is None else threshold
        abstention = old.get("abstention") if threshold == model.threshold else None
        return model.predictor, {"threshold": threshold, "abstention": abstention, "record": old.get("record", [])}
    predictor = decision.apply(case)
    if not (predictor.labels and model.labels):
        return predictor, {"threshold": threshold, "abstention": None, "record": []}
    calibrated = recalibrate(case, decision, predictor, rescale=not unchanged)
    if settings.target_precision:
        old_threshold = None if new_target else model.threshold
        threshold = repaired_threshold(case, calibrated, settings.target_precision, old_threshold)
    return model.predictor if unchanged else calibrated.predictor, {
        "threshold": threshold,
        "abstention": answered(calibrated.tested, threshold) if calibrated.backtested else None,
        "record": track_record(calibrated.backtested) if calibrated.backtested else [],
    }


def _learned(model: Model, decision: Decision, known: Corpus, complete: bool) -> LearnedRows | None:
    """Return the fingerprints of the rows that the old model or the repair learned from, or None if unknown.

    A model from before format 3 has no fingerprints, so its rows are known only if the history is `complete`.
    """
    if not decision.method.learns_labels:
        return model.learned
    if model.learned:
        learned = LearnedRows.of(known).including(model.learned)
        return learned if complete else learned._replace(one_off_share=model.learned.one_off_share)
    return LearnedRows.of(known) if complete and not model.manifest.get("adaptation", {}).get("undated") else None


def _provenance(model: Model, case: Case, history: Corpus, unseen: np.ndarray, method: Method) -> Manifest:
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


def _facts(
    model: Model, case: Case, history: Corpus, decision: Decision, predictor: Predictor, settings: Settings
) -> Manifest:
    """Return the other keys of the old model's manifest that the repair changes."""
    old, method, test = model.manifest, decision.method, decision.test
    unchanged, learns = method.name == KEEP, method.learns_labels
    unlabelled, undated = case.new.take(~case.new.annotated), old.get("adaptation", {}).get("undated")
    return Manifest(
        settings={name: value for name, value in old["settings"].items() if name not in THRESHOLD_SETTINGS}
        | {name: value for name, value in settings.to_dict().items() if name in THRESHOLD_SETTINGS},
        strengths=old.get("strengths"),
        expected=old.get("expected") if unchanged else None,
        quick=None if settings.exact else old.get("quick") if unchanged else check_int8(predictor, unlabelled),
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
