"""`adapt`: a new model from an old one, the history, and new rows of which a few may have labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from morrow.adaptation import AUTO, KEEP, METHODS, require
from morrow.adaptation.base import Case, Recipe
from morrow.adaptation.carry import opened_up
from morrow.adaptation.points import PointsMethod
from morrow.data.corpus import Corpus
from morrow.data.select import history as learnable
from morrow.data.select import require_labels
from morrow.errors import InputError, count
from morrow.executor import executor
from morrow.learners.frozen.features import Features
from morrow.metrics.scores import chosen_metric
from morrow.model.model import Model
from morrow.model.predictor import Predictor
from morrow.model.quick import check_quick
from morrow.progress import note, notes
from morrow.replay.labelling import Quota
from morrow.replay.rehearsal import Decision, Rehearsals
from morrow.replay.timeline import Timeline
from morrow.settings import Settings
from morrow.workflows import inputs
from morrow.workflows.labelled import new_rows
from morrow.workflows.train import provenance

LEAST_HISTORY = 0.5  # of the rows that the model learned from
MOST_MARKS = 100  # of labelled texts, by which a later repair can tell that it lacks them


def adapt(model: Model, data: Any, past: Any, sheets: Sequence[Any], settings: Settings) -> Model:
    require(settings.method)
    history = learnable(inputs.in_calendar(inputs.read_rows(past, model, settings), model), settings)
    new = new_rows(model, data, sheets, history, settings)
    given = len(history)
    history, new, target = inputs.one_after_the_other(history, new, model)
    _check_history(model, history, new, given - len(history), settings)
    notes([*history.notes, *new.notes])
    require_labels(history)
    require_labels(history.followed_by(new))
    labelled, named = int(new.annotated.sum()), METHODS.get(settings.method)
    if named and named.needs_labels and not labelled:
        raise InputError(f"{named.name} needs labels on some new rows. Give --labels, or use another --method.")
    if named and labelled and not named.learns_labels:
        note(f"{named.name} learns nothing from labels, so those of {count(labelled, 'row')} were not used.")

    old, recipe = opened_up(model.predictor), Recipe.of(model.manifest["strategy"], model.manifest.get("strengths"))
    features = Features(old.network.reader, [history, new], executor(settings.ray))
    case = Case(old, recipe, features, history, new, target, settings)
    decision = (
        _decide(case, model)
        if settings.method == AUTO
        else Decision(settings.method, f"Used {settings.method}, as asked.")
    )
    predictor = model.predictor if decision.method == KEEP else decision.carry_out(case)
    return Model.of(predictor, _facts(model, case, decision, predictor))


def _check_history(model: Model, history: Corpus, new: Corpus, left_out: int, settings: Settings) -> None:
    """A model keeps no rows, so whatever learns again knows only what it is given."""
    remedy = "Give all the rows that it learned from, with any earlier sheets"
    if left_out:
        remedy = f"Its other {left_out:,} are among the new rows or later. Give new rows that follow the history"
    for kind, had, has in (
        ("labels", model.labels, history.label_names),
        ("slots", model.predictor.network.slots, history.slot_names),
    ):
        if had and not has:
            raise InputError(f"{history.source} has no {kind}, and the model has. {remedy}.")
    if settings.method != AUTO and not METHODS[settings.method].learns_labels:
        return
    had, rows = model.manifest["rows"], len(history) + new.annotated.sum()
    if rows < LEAST_HISTORY * had:
        raise InputError(
            f"{history.source} has {count(len(history), 'labelled row')} to use, and the model learned from {had:,}. "
            f"{remedy}, or train a new model."
        )
    earlier = set(model.manifest.get("adaptation", {}).get("labelled_marks", ()))
    given = {inputs.text_mark(text) for text in (*history.texts, *new.texts[new.annotated])} if earlier else set()
    if lacking := len(earlier - given):
        note(
            f"An earlier repair used {count(lacking, 'labelled text')} that this one lacks. "
            "Repeat --labels to keep what they taught."
        )
    elif rows < had:
        note(f"The model learned from {had:,} rows, and the repair has only {rows:,}.")


def _decide(case: Case, model: Model) -> Decision:
    """A fine-tuned encoder has seen the history's labels, so the replay runs on the encoder that it started from."""
    history, settings, features = case.history, case.settings, case.features
    if model.manifest["learner"] != "frozen" and len(history.period_sizes) > 1:
        features = Features(
            inputs.neutral_reader(model, settings, history.has_spans), [history], executor(settings.ray)
        )
    learned, name = model.manifest["periods"], history.calendar.name
    seen = [period for period, size in history.period_sizes.items() if 2 * learned.get(name(period), 0) >= size]
    lag = int(history.periods[-1]) - seen[-1] if seen else 1
    return Rehearsals(Timeline(history, settings), features, case.recipe, lag).decide(
        Quota.of(case.labelled), case.has_new_names
    )


def _facts(model: Model, case: Case, decision: Decision, predictor: Predictor) -> dict[str, Any]:
    old, settings, method, same = model.manifest, case.settings, METHODS.get(decision.method), decision.method == KEEP
    facts = {
        name: old.get(name) for name in ("learner", "task", "backtest", "columns", "settings", "strategy", "strengths")
    }
    facts |= provenance(case.known, case.target)
    learns = method is None or method.learns_labels
    if learns:
        facts["periods"] = old["periods"] | facts["periods"]
    else:
        facts |= {name: old[name] for name in ("rows", "periods", "trained_through", *["target"] * same)}
    unseen = case.new.take(~case.new.annotated)
    marks = {inputs.text_mark(text) for text in case.labelled.texts if learns}
    return (
        facts
        | {
            **{name: old.get(name) if same else None for name in ("expected", "abstention")},
            "record": []
            if isinstance(method, PointsMethod)
            else old.get("record", []),  # those heads are of another kind
            "threshold": model.threshold if settings.abstain is None else settings.abstain,
            "quick": None if settings.exact else old.get("quick") if same else check_quick(predictor, unseen),
            "notes": [*case.history.notes, *case.new.notes],
            "adaptation": {
                "from": model.id,
                "method": decision.method,
                "reason": decision.reason,
                "metric": chosen_metric(settings.metric, case.history),
                "comparison": list(decision.comparison),
                "new_rows": len(case.new),
                "labelled_rows": len(case.labelled),
                "labelled_marks": sorted(
                    marks.union(() if learns else old.get("adaptation", {}).get("labelled_marks", ()))
                )[:MOST_MARKS],
                "undated": bool(learns and case.history.calendar.dated and np.isnat(case.labelled.times).any()),
                "new_labels": sorted(set(predictor.labels) - set(model.labels)),
                "new_slots": sorted(set(predictor.network.slots) - set(case.old.network.slots)),
            },
        }
    )
