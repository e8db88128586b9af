"""Scores a model on labelled rows, alone or as a release gate against an older one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from morrow.data.corpus import Corpus, objects
from morrow.data.label_map import load_label_map, translation
from morrow.data.read import open_table, read_corpus, to_corpus
from morrow.data.roles import renamed
from morrow.data.select import annotated
from morrow.data.spelling import matching
from morrow.errors import InputError, count
from morrow.metrics.abstention import at_threshold, at_thresholds
from morrow.metrics.by_label import by_label, by_slot
from morrow.metrics.intervals import paired_change
from morrow.metrics.scores import METRICS, Outcomes, scores
from morrow.model.inputs import with_date_format
from morrow.model.model import Model
from morrow.model.scores import Predictions
from morrow.model.unseen import unseen_rows
from morrow.progress import notes
from morrow.settings import Settings
from morrow.tasks import chosen_metric, metric_names


def evaluate(
    models: Sequence[Model], data: Any, *, all_periods: bool = False, tolerance: float = 0.0, **options: Any
) -> dict[str, Any]:
    """Score the first model's top predictions on rows that it has not seen, and compare it with the second if any.

    The gate passes unless the first is worse by more than `tolerance` points.
    """
    if not tolerance >= 0:
        raise InputError(f"--tolerance is {tolerance}. Give zero or more points.")
    settings = _settings(models, options)
    # An older model without slots has no use for --entities, which is no reason to refuse the comparison.
    models = [
        each.with_entities(settings.entities, settings.encoding) if each is models[0] or each.predictor.slots else each
        for each in models
    ]
    model, columns = models[0], models[0].manifest["columns"]
    rows = with_date_format(lambda each: read_corpus(data, each, columns, model.names), settings, model.manifest)
    rows = annotated(rows, settings)
    if any(each.entities and each.entities.entries for each in models) and rows.has_spans:
        rows = rows.with_note("Spans are found with today's entity list, which may have names from after these rows.")
    texts = [_own_texts(data, each, rows, settings) for each in models]
    rows, trained_periods = unseen_rows(rows, models, texts, all_periods)
    notes(rows.notes)

    metric = chosen_metric(settings.metric, rows)
    names, same_texts = [metric, *metric_names(rows)], settings.text_col or rows.has_spans
    inputs = [rows if same_texts else replace(rows, texts=_own_texts(data, each, rows, settings)) for each in models]
    predictions = [_predictions(each, model_rows, settings) for each, model_rows in zip(models, inputs, strict=True)]
    new, *old = outcomes = [each.outcomes(rows) for each in predictions]
    if any(METRICS[metric].score(each) is None for each in outcomes):
        raise InputError(f"{METRICS[metric].title} is undefined on these rows. Give another --metric.")
    thresholds = [each.threshold if settings.abstain is None else settings.abstain for each in models]
    own, *against = results = [
        {"model": each.id, "scores": scores(found, names), **_abstention(each, found, predicted, threshold, thresholds)}
        for each, found, predicted, threshold in zip(models, outcomes, predictions, thresholds, strict=True)
    ]
    result = {
        **own,
        "rows": len(rows),
        "metric": metric,
        "periods": [
            {"period": rows.calendar.name(period), "rows": size, **scores(new.take(rows.periods == period), names)}
            for period, size in rows.period_sizes.items()
        ],
        "labels": by_label(new),
        "slots": by_slot(new),
        "new_labels": sorted({*rows.label_names, *rows.slot_names} - set(_names(model, rows).values())),
        "trained_on_periods": trained_periods,
        "notes": list(rows.notes),
        "verdict": f"{METRICS[metric].title} is {own['scores'][metric]:.1%} on {count(len(rows), 'row')}.",
    }
    if old:
        result |= {**_gate(new, old[0], rows, metric, tolerance, settings.seed), "against": against[0]}
    result["verdict"] = result["verdict"][0].upper() + result["verdict"][1:] + _abstention_sentences(results)
    if all_periods and not old:
        result["verdict"] += " As asked, this includes any rows and periods used in training."
    elif trained_periods:
        result["verdict"] += " No model learned these rows, but one trained on other rows of the same periods."
    return result


def _settings(models: Sequence[Model], options: dict[str, Any]) -> Settings:
    """Return the user's options over the first model's. Both models' tasks are scored, so a dropped task counts."""
    trained, calendar = models[0].manifest["settings"], models[0].predictor.calendar
    tasks = {each.manifest["task"] for each in models}
    defaults = {
        "period": calendar.kind if calendar.dated else None,
        "metric": trained["metric"],
        "label_separator": trained.get("label_separator"),
        "task": tasks.pop() if tasks in ({"label"}, {"spans"}) else None,
    }
    settings = Settings.of(defaults=defaults, **options)
    return replace(settings, label_map={**trained.get("label_map", {}), **load_label_map(settings.label_map)})


def _own_texts(data: Any, model: Model, rows: Corpus, settings: Settings) -> np.ndarray:
    """Return the rows' texts from the columns that this model was trained on, if the data has those columns."""
    columns = model.manifest["columns"]
    wanted = columns.get("text", [])
    if isinstance(data, Corpus) or wanted in ([], rows.columns.get("text")) or not set(wanted) <= set(rows.header):
        return rows.texts
    settings = replace(settings, text_col=tuple(wanted))
    own = to_corpus(open_table(data, settings, {}), settings, ["text"], {}, "markup" in columns)
    return own.texts[np.searchsorted(own.rows, rows.rows)]


def _names(model: Model, rows: Corpus) -> dict[str, str]:
    return names_in_rows(model.names, model.manifest["settings"].get("label_map", {}), rows)


def names_in_rows(names: Iterable[str], trained_with: Mapping[str, str], rows: Corpus) -> dict[str, str]:
    """Map each of a model's labels and slots to its name in the rows, following their label map and spelling."""
    mapping = translation(trained_with, rows.label_map)
    mapped = {name: renamed(name, mapping) for name in names}
    spelled = matching(set(mapped.values()) - set(rows.label_map.values()), {*rows.label_names, *rows.slot_names})
    return {name: spelled.get(new, new) for name, new in mapped.items()}


def _predictions(model: Model, rows: Corpus, settings: Settings) -> Predictions:
    """Return the top prediction for every row, ignoring the model's threshold."""
    return with_names(model.predictor.exact(settings.exact).predict(rows), _names(model, rows))


def with_names(predictions: Predictions, names: Mapping[str, str]) -> Predictions:
    """Return the predictions with their labels and slots renamed, and without the spans of retired slots."""
    spans = [
        [{**span, "label": names[span["label"]]} for span in row if names[span["label"]]] for row in predictions.spans
    ]
    return Predictions(
        objects([names.get(label) or label for label in predictions.labels]), predictions.confidences, objects(spans)
    )


def _abstention(
    model: Model, outcomes: Outcomes, predictions: Predictions, threshold: float | None, shown: Sequence[float | None]
) -> dict[str, Any]:
    """Return precision and coverage at the model's own threshold, at the standard ones and at those in `shown`."""
    if not (model.labels and outcomes.labelled.any()):
        return {"abstention": None, "thresholds": []}
    return {
        "abstention": at_threshold(outcomes, predictions.confidences, threshold) if threshold else None,
        "thresholds": at_thresholds(outcomes, predictions.confidences, filter(None, shown)),
    }


def _abstention_sentences(results: Sequence[dict[str, Any]]) -> str:
    sentences = ""
    for who, result in zip(("the model", "the old model"), results, strict=False):
        if found := result["abstention"]:
            precision = "" if found["precision"] is None else f" with {found['precision']:.1%} precision"
            coverage = f"{who} answers {found['coverage']:.1%} of the rows{precision}"
            sentences += f" At its threshold of {found['threshold']:g}, {coverage}."
    return sentences and f" That counts the top prediction for every row, as if nothing abstained.{sentences}"


def _gate(new: Outcomes, old: Outcomes, rows: Corpus, name: str, tolerance: float, seed: int) -> dict[str, Any]:
    metric = METRICS[name]
    change = paired_change(metric, old, new, rows.periods, seed)
    loss = -100 * metric.gain(change.value)
    passed = loss <= tolerance + 1e-9
    how = "the same" if loss == 0 else f"{abs(loss):.2f} points {'worse' if loss > 0 else 'better'}"
    noise = "" if loss == 0 else ", within noise" if change.verdict(metric) == "noise" else ", beyond noise"
    return {
        "passed": passed,
        "change": change._asdict(),
        "regressions": _regressions(by_label(new), by_label(old)),
        "slot_regressions": _regressions(by_slot(new), by_slot(old)),
        "verdict": f"{'Passed' if passed else 'Failed'}: {metric.title} is {metric.score(new):.1%} against the "
        f"old model's {metric.score(old):.1%} on {count(len(rows), 'row')}, {how}{noise}.",
    }


def _regressions(new: list[dict[str, Any]], old: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the labels whose recall fell, starting with the one that lost the most rows."""
    before = {line["label"]: line["recall"] for line in old}
    lines = [
        {
            "label": line["label"],
            "rows": line["rows"],
            "old_recall": before[line["label"]],
            "recall": line["recall"],
            "rows_lost": round((before[line["label"]] - line["recall"]) * line["rows"]),
        }
        for line in new
        if line["rows"] and line["recall"] < before[line["label"]]
    ]
    return sorted(lines, key=lambda line: -line["rows_lost"])
