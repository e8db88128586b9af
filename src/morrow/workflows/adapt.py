"""`adapt`: a new model from an old one, the history, and new rows of which a few may have labels."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from morrow.adaptation import AUTO, KEEP, METHODS, require
from morrow.adaptation.base import Case, Recipe
from morrow.adaptation.carry import opened_up
from morrow.data.corpus import Corpus
from morrow.data.label_map import apply_label_map
from morrow.data.select import history as learnable
from morrow.data.select import require_labels
from morrow.errors import InputError, count, listing, quote
from morrow.executor import executor
from morrow.learners.frozen.features import Features
from morrow.metrics.scores import chosen_metric
from morrow.model.model import Model
from morrow.model.quick import check_quick
from morrow.progress import note, notes
from morrow.replay.rehearsal import Decision, Quota, Rehearsals
from morrow.replay.timeline import Timeline
from morrow.settings import Settings
from morrow.workflows import inputs
from morrow.workflows.sheet import read_sheet
from morrow.workflows.train import provenance


def adapt(model: Model, data: Any, past: Any, sheets: Sequence[Any], settings: Settings) -> Model:
    require(settings.method)
    history = learnable(inputs.in_calendar(inputs.read_rows(past, model, settings), model), settings)
    if model.predictor.network.slots and not history.slot_names:
        raise InputError(
            f"{history.source} has no spans, and the model has slots. Give the history that it learned from."
        )
    if model.labels and not history.label_names:
        raise InputError(f"{history.source} has no labels, and the model has. Give the history that it learned from.")
    new = _new_rows(model, data, sheets, history, settings)
    history = inputs.apart_from(history, new.take(new.annotated)) if new.annotated.any() else history
    new, target = inputs.placed(new, history, model)
    notes([*history.notes, *new.notes])
    labelled = int(new.annotated.sum())
    if settings.method != AUTO and METHODS[settings.method].needs_labels and not labelled:
        raise InputError(f"{settings.method} needs labels on some new rows. Give --labels, or use another --method.")
    require_labels(history.followed_by(new))

    old, manifest = opened_up(model.predictor), model.manifest
    recipe = Recipe.of(manifest["strategy"], manifest.get("strengths"))
    features = Features(old.network.reader, [history, new], executor(settings.ray))
    case = Case(old, recipe, features, history, new, target, settings)
    metric = chosen_metric(settings.metric, history)
    decision = (
        _decide(case, model)
        if settings.method == AUTO
        else Decision(settings.method, f"Used {settings.method}, as asked.")
    )
    learns = decision.method not in METHODS or METHODS[decision.method].learns_labels
    if labelled and not learns and settings.method != AUTO:
        note(f"{decision.method} learns nothing from labels, so those of {count(labelled, 'row')} were not used.")
    predictor = model.predictor if decision.method == KEEP else decision.carry_out(case)

    facts = {
        name: manifest.get(name)
        for name in ("learner", "task", "backtest", "columns", "settings", "strategy", "strengths")
    }
    learned = provenance(history.followed_by(new), target)
    if not learns:
        learned |= {name: manifest[name] for name in ("rows", "periods", "trained_through")}
    elif history.calendar.dated:
        learned = {
            **provenance(case.known, target),
            "periods": manifest["periods"] | provenance(case.known, target)["periods"],
        }
    unseen = new.take(~new.annotated)
    same = decision.method == KEEP
    quick = manifest.get("quick") if same else None if settings.exact else check_quick(predictor, unseen)
    adaptation = {
        "from": model.id,
        "method": decision.method,
        "reason": decision.reason,
        "metric": metric,
        "comparison": list(decision.comparison),
        "new_rows": len(new),
        "labelled_rows": labelled,
        "new_labels": sorted(set(predictor.labels) - set(model.labels)),
        "new_slots": sorted(set(predictor.network.slots) - set(old.network.slots)),
    }
    kept = {name: manifest.get(name) if same else None for name in ("expected", "abstention")}
    threshold = model.threshold if settings.abstain is None else settings.abstain
    more = {
        "record": manifest.get("record", []),
        "threshold": threshold,
        "quick": quick,
        "notes": [*history.notes, *new.notes],
    }
    return Model.of(predictor, {**facts, **learned, **kept, **more, "adaptation": adaptation})


def _new_rows(model: Model, data: Any, sheets: Sequence[Any], history: Corpus, settings: Settings) -> Corpus:
    """A sheet's row takes the place of the new row with its text."""
    new = inputs.with_text(inputs.read_rows(data, model, settings))
    if "markup" in new.columns:  # among unlabelled texts, one without markup has not been looked at
        new = new.showing(np.array([bool(spans) for spans in new.spans], bool) | (new.label_codes >= 0))
    if not len(new):
        raise InputError(f"{new.source} has no row with a text. Check --text-col.")
    _refuse_unknown(new, model, history, settings)
    for sheet in sheets:
        rows = apply_label_map(
            read_sheet(sheet, model, settings).narrowed(settings.task), history.label_map, report_unused=False
        )
        rows = rows.take(rows.annotated)
        if not len(rows):
            raise InputError(f"{rows.source} has no labels yet. Fill in its label column, or leave out --labels.")
        _refuse_unknown(rows, model, history, settings)
        place_of = {text.strip(): place for place, text in reversed(list(enumerate(new.texts)))}
        places = np.array([place_of.get(text.strip(), -1) for text in rows.texts])
        rows = replace(rows, times=np.where(places >= 0, new.times[places], rows.times))
        new = new.take(~np.isin(np.arange(len(new)), places)).followed_by(rows)
        new = new.noting(f"Read {count(len(rows), 'labelled row')} from {rows.source}.")
    return new


def _refuse_unknown(rows: Corpus, model: Model, history: Corpus, settings: Settings) -> None:
    for kind, known, found in (
        ("label", {*model.labels, *history.label_names}, [[label] if label else [] for label in rows.labels]),
        (
            "slot",
            {*model.predictor.network.slots, *history.slot_names},
            [[span.label for span in row or ()] for row in rows.spans],
        ),
    ):
        for row, text, names in zip(rows.rows, rows.texts, found, strict=True):
            if unknown := [name for name in names if name not in known and name not in settings.new_label]:
                lowered = {name.casefold(): name for name in known}
                near = [lowered[each] for each in difflib.get_close_matches(unknown[0].casefold(), lowered, 1)]
                where, name = f"{rows.source}, row {row + 1} ({quote(text, 30)})", quote(unknown[0])
                raise InputError(
                    f"{where}: the model has no {kind} {name}. "
                    f"Correct it{f' (to {listing(near)}?)' if near else ''}, or add it with --new-label {name}."
                )


def _decide(case: Case, model: Model) -> Decision:
    """A fine-tuned encoder has seen the history's labels, so the replay runs on the encoder that it started from."""
    history, settings, features = case.history, case.settings, case.features
    if model.manifest["learner"] != "frozen" and len(history.period_sizes) > 1:
        features = Features(
            inputs.neutral_reader(model, settings, history.has_spans), [history], executor(settings.ray)
        )
    names = list(map(history.calendar.name, history.period_sizes))
    through = model.manifest["trained_through"]
    seen = [
        period
        for period, name in zip(history.period_sizes, names, strict=True)
        if name == through or name in model.manifest["periods"]
    ]
    lag = int(history.periods[-1]) - seen[-1] if seen else 1
    return Rehearsals(Timeline(history, settings), features, case.recipe, lag).decide(
        Quota.of(case.labelled), case.has_new_names
    )
