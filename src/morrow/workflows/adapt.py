"""`adapt` repairs a model from its history and from new rows, of which a few may have labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from morrow.adaptation import AUTO, CONTINUE, KEEP, METHODS, require
from morrow.adaptation.base import Case, Recipe, Tuning
from morrow.backtesting.forecast import track_record
from morrow.backtesting.labelling import Quota
from morrow.backtesting.method_selection import Decision, MethodSelection
from morrow.backtesting.recalibration import recalibrate, repaired_threshold
from morrow.backtesting.relabelling import relabelled, with_fewer_before
from morrow.backtesting.threshold import answered
from morrow.backtesting.tuned_selection import decide
from morrow.data.corpus import Corpus
from morrow.data.periods import NO_PERIOD
from morrow.data.select import history as learnable
from morrow.data.select import require_labels
from morrow.errors import InputError, count
from morrow.executor import executor
from morrow.features.precomputed import Features
from morrow.learners import learner_named
from morrow.model.int8 import check_int8
from morrow.model.learned import LearnedRows, fingerprints
from morrow.model.manifest import Manifest, provenance
from morrow.model.model import Model
from morrow.model.predictor import Predictor
from morrow.model.scores import Scores
from morrow.progress import note, notes
from morrow.settings import THRESHOLD_SETTINGS, Settings
from morrow.tasks import chosen_metric
from morrow.workflows import inputs
from morrow.workflows.abstaining import with_inherited_threshold
from morrow.workflows.labelled import new_rows

MIN_HISTORY = 0.5  # a repair needs at least this share of the number of rows that the model learned from
MAX_FINGERPRINTS = 100  # the most labelled texts to record, so that a later repair can warn if it lacks them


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
    _check_history(model, history, new, given - len(history), settings)
    notes([*history.notes, *new.notes])
    require_labels(history)
    require_labels(history.followed_by(new))
    if settings.method == CONTINUE and not inputs.has_tuned_encoder(model):
        raise InputError("continue trains the encoder further, and this model's is frozen. Use --method refit.")
    labelled, named = int(new.annotated.sum()), METHODS.get(settings.method)
    if named and named.needs_labels and not labelled:
        raise InputError(f"{named.name} needs labels on some new rows. Give --labels, or use another --method.")
    if named and labelled and not named.learns_labels:
        note(f"{named.name} learns nothing from labels, so the labels of {count(labelled, 'row')} were not used.")

    current = _up_to_date(history, model)
    case = _case(model, current, new, target, settings)
    decision = _decide(case, current, model, settings)
    predictor, confidence = _repaired(case, model, decision, settings)
    # A labelled row without a time of its own was only assumed to be from the new rows' period.
    assumed = np.isnat(case.labelled.times) | (not history.calendar.dated)
    known = history.followed_by(replace(case.labelled, periods=np.where(assumed, NO_PERIOD, case.labelled.periods)))
    facts = _facts(model, case, history, decision, predictor, settings) | confidence
    return Model.of(predictor, facts, _learned(model, decision, known))


def _check_history(model: Model, history: Corpus, new: Corpus, left_out: int, settings: Settings) -> None:
    """Refuse a history that is too small. A model stores no rows, so a refit knows only the rows that it is given."""
    remedy = "Give all the rows that it learned from, with any earlier sheets"
    if left_out:
        remedy = f"Its other {left_out:,} are among the new rows or later. Give new rows that follow the history"
    needed = {"labels": (model.labels, history.label_names), "slots": (model.predictor.slots, history.slot_names)}
    for kind, (in_model, in_history) in needed.items():
        if in_model and not in_history:
            raise InputError(f"{history.source} has no {kind}, but the model predicts them. {remedy}.")
    if settings.method != AUTO and not METHODS[settings.method].learns_labels:
        return
    had, rows = model.manifest["rows"], len(history) + new.annotated.sum()
    if rows < MIN_HISTORY * had:
        raise InputError(
            f"{history.source} has {count(len(history), 'labelled row')} to use, and the model learned from {had:,}. "
            f"{remedy}, or train a new model."
        )
    earlier = set(_earlier_fingerprints(model))
    given = _fingerprints(np.r_[history.texts, new.texts[new.annotated]]) if earlier else set()
    if lacking := len(earlier - given):
        note(
            f"An earlier repair used {count(lacking, 'labelled text')} that this one lacks. "
            "Give the earlier --labels again to keep what the model learned from them."
        )
    elif rows < had:
        note(f"The model learned from {had:,} rows, and the repair has only {rows:,}.")


def _up_to_date(history: Corpus, model: Model) -> Corpus:
    """Relabel the rows from before a break as training did, or else a refit would bring the old labels back."""
    if not (found := model.manifest.get("label_break")):
        return history
    time, frozen = np.datetime64(found["time"].removesuffix("Z")), model.predictor.as_frozen()

    def scores(rows: Corpus) -> Scores:
        return frozen.scores(rows, Features(frozen.network.encoder, [rows]), spans=False)

    return relabelled(with_fewer_before(history, time, found["ratio"]), time, found["successors"], scores)


def _case(model: Model, history: Corpus, new: Corpus, target: int, settings: Settings) -> Case:
    learner, tuning = learner_named(model.manifest["learner"]), None
    if learner.tunes_encoder:
        update = learner.updater(model.predictor, settings) if settings.method in (AUTO, CONTINUE) else None
        tuning = Tuning(update, _unlearned(model, history))
    old = model.predictor if tuning and tuning.update else model.predictor.as_frozen()
    recipe = Recipe.of(model.manifest["strategy"], model.manifest.get("strengths"))
    features = cache(lambda: Features(old.network.encoder, [history, new], executor(settings.ray)))
    return Case(old, recipe, features, history.undated_as_oldest(), new, target, settings, tuning)


def _unlearned(model: Model, history: Corpus) -> np.ndarray:
    """Return a mask of the rows from periods that the model has not seen, or whose text it has not seen."""
    names, learned = history.calendar.name, model.learned
    unseen = [period for period in history.period_sizes if names(period) not in model.manifest["periods"]]
    new_text = learned and ~np.isin(fingerprints(history.texts), np.r_[learned.dated, learned.undated])
    return np.isin(history.periods, unseen) | (False if new_text is None else new_text)


def _decide(case: Case, history: Corpus, model: Model, settings: Settings) -> Decision:
    if case.tuning:
        return decide(case, settings.method)
    quota, learned, name = Quota.of(case.labelled), model.manifest["periods"], history.calendar.name
    seen = [period for period, size in history.period_sizes.items() if 2 * learned.get(name(period), 0) >= size]
    lag = int(history.periods[-1]) - seen[-1] if seen else 1
    if settings.method == AUTO:
        return MethodSelection(history, settings, case.features, case.recipe, lag).decide(quota, case.has_new_names)
    if not model.labels or (settings.method == KEEP and not _is_new_target(model, settings)):
        return Decision.named(settings.method)
    labelled = history.for_task("label").take(history.labelled)
    return MethodSelection(labelled, settings, case.features, case.recipe, lag).validate(settings.method, quota)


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


def _learned(model: Model, decision: Decision, known: Corpus) -> LearnedRows | None:
    """Return the fingerprints of the rows that the old model or the repair learned from, or None if unknown.

    A model from before format 3 has no fingerprints, so its rows are known only if the history seems to hold them all.
    """
    if not decision.method.learns_labels:
        return model.learned
    if model.learned:
        return LearnedRows.of(known).including(model.learned)
    complete = len(known) >= model.manifest["rows"] and not model.manifest.get("adaptation", {}).get("undated")
    return LearnedRows.of(known) if complete else None


def _fingerprints(texts: np.ndarray) -> set[str]:
    return {f"{each:08x}" for each in fingerprints(texts)}


def _earlier_fingerprints(model: Model) -> list[str]:
    """Formats before 3 hashed texts in another way, so their fingerprints are not used."""
    stored = model.manifest.get("adaptation", {}).get("labelled_marks", [])
    return stored if model.manifest["format_version"] > 2 else []


def _facts(
    model: Model, case: Case, history: Corpus, decision: Decision, predictor: Predictor, settings: Settings
) -> Manifest:
    """Start from the old model's manifest, and replace what the repair changes."""
    old, unchanged, learns = model.manifest, decision.method.name == KEEP, decision.method.learns_labels
    facts = old | provenance(history.followed_by(case.labelled), case.target)
    if learns:
        facts["periods"] = old["periods"] | facts["periods"]
    else:
        facts |= Manifest(rows=old["rows"], periods=old["periods"], trained_through=old["trained_through"])
        facts["target"] = old["target"] if unchanged else facts["target"]
    unlabelled, undated = case.new.take(~case.new.annotated), old.get("adaptation", {}).get("undated")
    labelled = _fingerprints(case.labelled.texts) if learns else _earlier_fingerprints(model)
    return facts | Manifest(
        settings={name: value for name, value in old["settings"].items() if name not in THRESHOLD_SETTINGS}
        | {name: value for name, value in settings.to_dict().items() if name in THRESHOLD_SETTINGS},
        strengths=old.get("strengths"),
        expected=old.get("expected") if unchanged else None,
        quick=None if settings.exact else old.get("quick") if unchanged else check_int8(predictor, unlabelled),
        notes=[*history.notes_to_save, *case.new.notes_to_save],
        adaptation={
            "from": model.id,
            "method": decision.method.name,
            "reason": decision.reason,
            "metric": chosen_metric(settings.metric, history),
            "comparison": list(decision.comparison),
            "new_rows": len(case.new),
            "labelled_rows": len(case.labelled),
            "labelled_marks": sorted(labelled)[:MAX_FINGERPRINTS],
            "undated": bool(undated or (learns and history.calendar.dated and np.isnat(case.labelled.times).any())),
            "new_labels": sorted(set(predictor.labels) - set(model.labels)),
            "new_slots": sorted(set(predictor.slots) - set(case.old.slots)),
        },
    )
