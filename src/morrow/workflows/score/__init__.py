"""`score` says how served answers really did, once their true labels are known, and judges that by the forecast."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from morrow.data.corpus import Span, objects
from morrow.data.label_map import load_label_map
from morrow.data.periods import Calendar
from morrow.data.select import leave_out
from morrow.data.times import period_bounds
from morrow.errors import InputError, count, listing
from morrow.metrics.abstention import answered, at_thresholds
from morrow.metrics.by_label import by_label, by_slot
from morrow.metrics.scores import Outcomes, scores
from morrow.model.evaluation import names_in_rows, with_names
from morrow.model.inputs import with_date_format
from morrow.model.manifest import base_id, scoring_facts
from morrow.model.model import Model
from morrow.progress import notes
from morrow.settings import Settings
from morrow.tasks import metric_names
from morrow.workflows.score.answers import Answers, Source, open_source, read_answers
from morrow.workflows.score.join import with_labels
from morrow.workflows.score.judge import judge


def score(data: Any, labels: Any, model: Model | None, assume_correct: bool, options: dict[str, Any]) -> dict[str, Any]:
    source = open_source(data, Settings.of(**options), model)
    facts = {**source.models, **({model.id: scoring_facts(model.manifest)} if model else {})}
    latest = facts[model.id] if model else next(reversed(facts.values()), {})
    settings = _settings(latest, facts, options)
    hints, known = latest.get("columns", {}), [*latest.get("labels", ()), *latest.get("slots", ())]
    dated = partial(with_date_format, settings=settings, manifest={"settings": latest})
    answers, joined = dated(lambda each: read_answers(source, each, hints, known, own_labels=labels is None)), None
    if model:
        _require_model(answers, model, source)
    if labels is not None:
        answers, joined = dated(lambda each: with_labels(answers, labels, each, hints, known))
    answers = _in_row_names(_with_top_labels(_selected(answers, settings), model), facts)
    answers = _assumed_correct(answers) if assume_correct else answers
    rows = answers.rows
    if not rows.annotated.any():
        remedy = "Check that both have the same ids or texts." if joined else "Send feedback, or give --labels."
        raise InputError(" ".join([f"No answer in {rows.source} has a true label.", *rows.notes, remedy]))
    notes(rows.notes)

    outcomes, names = answers.predictions.outcomes(rows), metric_names(rows)
    if rows.has_spans and rows.label_names:
        names = [*dict.fromkeys([*names, "error"])]

    def line(which: np.ndarray) -> dict[str, Any]:
        return _line(outcomes.take(which), answers.abstained[which], names)

    confidences = answers.predictions.confidences
    has_curve = bool(rows.label_names) and not answers.lack_top_label.any() and not np.isnan(confidences).all()
    return {
        "data": rows.source,
        **line(np.ones(len(rows), bool)),
        "periods": [{"period": rows.calendar.name(each), **line(rows.periods == each)} for each in rows.period_sizes],
        "models": [{"model": each, **line(answers.models == each)} for each in dict.fromkeys(answers.models)],
        "labels": by_label(outcomes),
        "slots": by_slot(outcomes),
        "thresholds": at_thresholds(outcomes, confidences) if has_curve else [],
        "join": joined,
        "assume_correct": assume_correct,
        "notes": list(rows.notes),
        **judge(answers, outcomes, facts, settings),
    }


def _settings(latest: Mapping[str, Any], facts: Mapping[str, Any], options: dict[str, Any]) -> Settings:
    """Return the user's options over those of the latest model."""
    tasks = {each["task"] for each in facts.values()}
    defaults = {name: latest[name] for name in ("period", "gap", "label_separator") if name in latest}
    defaults["task"] = tasks.pop() if tasks in ({"label"}, {"spans"}) else None
    settings = Settings.of(defaults=defaults, **options)
    return replace(settings, label_map={**latest.get("label_map", {}), **load_label_map(settings.label_map)})


def _require_model(answers: Answers, model: Model, source: Source) -> None:
    if len(answers.models) and model.id not in map(base_id, answers.models):
        remedy = "Leave out --model." if source.is_journal else "Give --model the model that made them."
        raise InputError(
            f"The answers in {answers.rows.source} are from {listing(dict.fromkeys(answers.models), 3)}, "
            f"and --model is {model.id}. {remedy}"
        )


def _selected(answers: Answers, settings: Settings) -> Answers:
    """Return the answers that have a text and are not after --until, each in the period of its time."""
    rows = answers.rows.for_task(settings.task)
    rows = replace(rows, rows=np.arange(len(rows)))
    rows = leave_out(rows, np.array([not text.strip() for text in rows.texts], bool), "without a text")
    if settings.until and np.isnat(rows.times).all():
        raise InputError("--until needs rows with times. Name their column with --time-col.")
    if settings.until:
        rows = leave_out(rows, rows.times >= period_bounds(settings.until, "--until")[1], f"after {settings.until}")
    calendar = Calendar("none" if np.isnat(rows.times).all() else settings.period or "month")
    periods = calendar.periods(rows.times) if calendar.dated else np.zeros(len(rows), np.int64)
    return answers.take(rows.rows)._replace(rows=replace(rows, calendar=calendar, periods=periods))


def _with_top_labels(answers: Answers, model: Model | None) -> Answers:
    """A file from `predict` has no label where the model abstained, so predict those rows again if possible."""
    if model and (again := answers.lack_top_label & (answers.models == model.id)).any():
        labels, rows = answers.predictions.labels.copy(), answers.rows.take(again)
        labels[again] = model.predictor.predict(rows).labels
        answers = answers._replace(predictions=answers.predictions._replace(labels=labels))
    if unknown := int(answers.lack_top_label.sum()):
        message = f"Counted {count(unknown, 'abstention')} as errors. With --model, their top predictions count."
        answers = answers._replace(rows=answers.rows.with_note(message))
    return answers


def _in_row_names(answers: Answers, facts: Mapping[str, Any]) -> Answers:
    """Rename each model's predictions as the true labels were renamed, by the label map and by spelling."""
    labels, spans = answers.predictions.labels.copy(), answers.predictions.spans.copy()
    for model_id in dict.fromkeys(answers.models):
        own = answers.predictions.take(which := answers.models == model_id)
        predicted = {*filter(None, own.labels), *(span["label"] for row in own.spans for span in row)}
        label_map = (facts.get(model_id) or facts.get(base_id(model_id), {})).get("label_map", {})
        labels[which], _, spans[which] = with_names(own, names_in_rows(predicted, label_map, answers.rows))
    return answers._replace(predictions=answers.predictions._replace(labels=labels, spans=spans))


def _assumed_correct(answers: Answers) -> Answers:
    """Take each answer that got no feedback as right. An abstention gave no label, so it stays unlabelled."""
    rows, predictions = answers.rows, answers.predictions
    unchallenged = ~rows.labelled & ~answers.abstained
    labelled = replace(rows, labels=np.where(unchallenged, predictions.labels, rows.labels))
    if any(predictions.spans):
        found = [tuple(Span(span["start"], span["end"], span["label"]) for span in row) for row in predictions.spans]
        labelled = replace(labelled, spans=np.where(rows.tagged, rows.spans, objects(found)))
    assumed = count(int((labelled.annotated & ~rows.annotated).sum()), "answer")
    message = f"Counted {assumed} without feedback as right, so the real error may be higher."
    return answers._replace(rows=labelled.with_note(message))


def _line(outcomes: Outcomes, abstained: np.ndarray, names: list[str]) -> dict[str, Any]:
    return {
        "answers": len(outcomes),
        "rows": int((outcomes.labelled | outcomes.tagged).sum()),
        "scores": scores(outcomes, names),
        **answered(outcomes, ~abstained),
    }
