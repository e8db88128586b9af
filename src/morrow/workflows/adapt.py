"""`adapt` repairs a model from its history and from new rows, of which a few may have labels."""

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
from morrow.data.select import history as learnable
from morrow.data.select import require_labels
from morrow.errors import InputError, count
from morrow.executor import executor
from morrow.features.precomputed import Features
from morrow.learners import learner_named
from morrow.model.manifest import Manifest
from morrow.model.model import Model
from morrow.model.predictor import Predictor
from morrow.model.unseen import has_learned
from morrow.progress import note, notes
from morrow.settings import Settings
from morrow.workflows import inputs
from morrow.workflows.abstaining import with_inherited_threshold
from morrow.workflows.labelled import new_rows
from morrow.workflows.repair_history import check_history, up_to_date, why_update
from morrow.workflows.repair_manifest import learned_after, provenance_after, repair_facts


def adapt(
    model: Model, data: Any, past: Any, sheets: Sequence[Any], settings: Settings, replaced: Manifest | None = None
) -> Model:
    """Return the repaired model. `replaced` is the manifest of the model that it will overwrite, if any."""
    require(settings.method)
    model = Model(model.predictor.exact(settings.exact), model.manifest, model.learned)
    history = learnable(inputs.in_calendar(inputs.read_rows(past, model, settings), model), settings)
    new = new_rows(model, data, sheets, history, settings)
    if model.labels:
        settings = with_inherited_threshold(with_inherited_threshold(settings, model.manifest), replaced)
    elif settings.abstain or settings.target_precision:
        raise InputError("A threshold applies to labels, and this model has none. Leave out the threshold.")
    given = len(history)
    history, new, target = inputs.split_history_and_new(history, new, model)
    notes([*history.notes, *new.notes])
    tuning, labelled = _tuning(model, settings), new.take(new.annotated)
    can_continue = bool(tuning and tuning.update)
    lacking = check_history(model, history, labelled, given - len(history), settings.method, can_continue)
    require_labels(history)
    require_labels(history.followed_by(new))

    current, unseen = up_to_date(history, model), new.annotated.copy()
    unseen[unseen] = ~has_learned(model, labelled)
    reason = why_update(model, lacking, can_continue) if settings.method == AUTO else ""
    case = _case(model, current, new, target, settings, Tuning(None) if tuning and reason else tuning)
    if settings.method != AUTO:
        _check_method(METHODS[settings.method], case)
    decision = _decide(case, current, model, settings, unseen, reason)
    if decision.method.name != KEEP or _is_new_target(model, settings):
        decision = with_test(case, decision, unseen, may_keep=settings.method == AUTO)
    predictor, confidence = _repaired(case, model, decision, settings)
    facts = model.manifest | provenance_after(model, case, history, unseen, decision.method) | confidence
    facts |= repair_facts(model, case, history, decision, predictor, settings)
    return Model.of(predictor, facts, learned_after(model, decision.method, history, labelled, complete=not lacking))


def _check_method(method: Method, case: Case) -> None:
    name, labelled = method.name, len(case.labelled)
    if method.trains_encoder and not case.tuning:
        raise InputError(f"{name} trains the encoder further, and this model's is frozen. Use --method refit.")
    if method.needs_labels and not labelled:
        raise InputError(f"{name} needs labels on some new rows. Give --labels, or use another --method.")
    if method.builds_on_old and method.learns_labels and not (labelled or case.unlearned.any()):
        raise InputError(f"{name} needs rows that the model has not learned. Give --labels, or a later --history.")
    if labelled and not method.learns_labels:
        note(f"{name} learns nothing from labels, so the labels of {count(labelled, 'row')} were not used.")


def _tuning(model: Model, settings: Settings) -> Tuning | None:
    if not (learner := learner_named(model.manifest["learner"])).tunes_encoder:
        return None
    return Tuning(learner.updater(model.predictor, settings) if settings.method in (AUTO, CONTINUE) else None)


def _case(model: Model, history: Corpus, new: Corpus, target: int, settings: Settings, tuning: Tuning | None) -> Case:
    old = replace(model.predictor, first=None) if tuning and tuning.update else model.predictor.as_frozen()
    recipe = Recipe.of(model.manifest["strategy"], model.manifest.get("strengths"))
    features = cache(lambda: Features(old.network.encoder, [history, new], executor(settings.ray)))
    unlearned = ~has_learned(model, history)
    return Case(lambda: old, recipe, features, history.undated_as_oldest(), unlearned, new, target, settings, tuning)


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
    # The threshold was tested without the cascade, whose first stage has other confidences.
    return replace(model.predictor, first=None) if unchanged else calibrated.predictor, {
        "threshold": threshold,
        "abstention": answered(calibrated.tested, threshold) if calibrated.backtested else None,
        "record": track_record(calibrated.backtested) if calibrated.backtested else [],
    }
