"""Scores a model on labelled rows, alone or as a release gate against an older one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from morrow.data.corpus import Corpus, objects, present
from morrow.data.label_map import load_label_map, translation
from morrow.data.periods import NO_PERIOD
from morrow.data.read import read_corpus
from morrow.data.select import annotated, leave_out
from morrow.errors import InputError, count, listing
from morrow.metrics.by_label import by_label, by_slot
from morrow.metrics.intervals import paired_changes
from morrow.metrics.scores import METRICS, Outcomes, chosen_metric, metric_names, scores
from morrow.model.inputs import with_date_format
from morrow.model.predictor import Predictor, true_spans
from morrow.progress import notes
from morrow.settings import Settings

Scored = tuple[Predictor, Mapping[str, Any]]  # a model's predictor and manifest


def evaluate(
    models: Sequence[Scored], data: Any, *, all_periods: bool = False, tolerance: float = 0.0, **options: Any
) -> dict[str, Any]:
    """Score the first model, and compare it with the second if there is one.

    Periods that either trained on are left out, unless `all_periods` is set or there are no others.
    The gate passes unless the first is worse by more than `tolerance` points.
    """
    if not tolerance >= 0:
        raise InputError(f"--tolerance is {tolerance}. Give zero or more points.")
    predictor, manifest = models[0]
    period = predictor.calendar.kind if predictor.calendar.dated else None
    task = None if manifest["task"] == "both" else manifest["task"]
    own = {"period": period, "metric": manifest["settings"]["metric"], "task": task}
    settings = Settings.of(defaults=own, **options)
    mapping = {**manifest["settings"].get("label_map", {}), **load_label_map(settings.label_map)}
    settings = replace(settings, label_map=mapping)
    rows = with_date_format(lambda each: read_corpus(data, each, manifest["columns"]), settings, manifest)
    rows, seen = _unseen_if_any(annotated(rows, settings), models, all_periods)
    notes(rows.notes)

    names, metric = metric_names(rows), chosen_metric(settings.metric, rows)
    new, *old = (_outcomes(each, rows, settings) for each in models)
    if any(METRICS[metric].score(each) is None for each in (new, *old)):
        raise InputError(f"{METRICS[metric].title} is undefined on these rows. Give another --metric.")
    known = {_names(manifest, rows).get(name, name) for name in (*predictor.labels, *manifest["slots"])}
    result = {
        "model": manifest["id"],
        "rows": len(rows),
        "metric": metric,
        "scores": scores(new, [metric, *names]),
        "periods": [
            {
                "period": rows.calendar.name(period),
                "rows": size,
                **scores(new.take(rows.periods == period), [metric, *names]),
            }
            for period, size in rows.period_sizes.items()
        ],
        "labels": by_label(new),
        "slots": by_slot(new),
        "new_labels": sorted({*rows.label_names, *rows.slot_names} - known),
        "trained_on_periods": seen,
        "notes": list(rows.notes),
    }
    result["verdict"] = f"{METRICS[metric].title} is {result['scores'][metric]:.1%} on {count(len(rows), 'row')}."
    if old:
        result.update(_gate(new, old[0], rows, metric, tolerance, settings.seed))
        result["against"] = {"model": models[1][1]["id"], "scores": scores(old[0], [metric, *names])}
    result["verdict"] = result["verdict"][0].upper() + result["verdict"][1:]
    for who, model, each in zip(("The model", "The old model"), models, (new, *old), strict=False):
        answered = each.take(each.labelled & present(each.predicted))
        if model[0].labels and (silent := int(each.labelled.sum()) - len(answered)):
            right = (
                f", and {METRICS['accuracy'].score(answered):.1%} of its answers were right" if len(answered) else ""
            )
            result["verdict"] += f" {who} abstained on {count(silent, 'row')}, counted as errors{right}."
    if seen:
        result["verdict"] += " These rows are from periods used in training, so the score flatters."
    return result


def _unseen_if_any(rows: Corpus, models: Sequence[Scored], keep_all: bool) -> tuple[Corpus, list[str]]:
    """The rows to score, and the names of the periods among them that a model trained on."""
    seen, known = np.zeros(len(rows), bool), True
    for predictor, manifest in models:
        calendar = predictor.calendar
        if calendar.dated:
            periods = calendar.periods(rows.times)
            seen |= np.isin(periods, [calendar.find(name, "") for name in manifest["periods"]])
            known &= bool((periods != NO_PERIOD).all()) and not manifest.get("adaptation", {}).get("undated")
        elif calendar.kind == rows.calendar.kind == "named":
            trained = [place for place, name in enumerate(rows.calendar.names) if name in manifest["periods"]]
            seen |= np.isin(rows.periods, trained)
        else:
            known = False
    who = "the model" if len(models) == 1 else "one of the models"
    if not known:
        rows = rows.noting(f"Without times on both sides, Morrow cannot tell whether {who} trained on a row.")
    names = [rows.calendar.name(period) for period in rows.take(seen).period_sizes]
    strays = (rows.periods == NO_PERIOD) & (10 * np.sum(rows.periods == NO_PERIOD) < len(rows))  # no test set alone
    if seen.any() and not (keep_all or (seen | strays).all()):
        why = f"from periods that {who} trained on ({names[0]} to {names[-1]}); --all-periods scores them too"
        return leave_out(rows, seen, why), []
    if names:
        rows = rows.noting(
            f"Scoring periods that {who} trained on: {listing(names, 4)}. "
            "For an honest score, train with --until and evaluate on later rows."
        )
    return rows, names


def _names(manifest: Mapping[str, Any], rows: Corpus) -> dict[str, str]:
    return translation(manifest["settings"].get("label_map", {}), rows.label_map)


def _outcomes(model: Scored, rows: Corpus, settings: Settings) -> Outcomes:
    """As the model answers, so an abstention is an error. An older model's names follow the label map."""
    predictor, manifest = model
    mapping, guesses = _names(manifest, rows), predictor.answering(settings).guess(rows)
    threshold = manifest.get("threshold") if settings.abstain is None else settings.abstain
    guesses.labels[guesses.confidences.round(6) < (threshold or 0)] = None
    spans = [
        [{**span, "label": name} for span in row if (name := mapping.get(span["label"], span["label"]))]
        for row in guesses.spans
    ]
    labels = [mapping.get(label) or label for label in guesses.labels]
    return Outcomes(rows.labels, objects(labels), true_spans(rows), objects(spans))


def _gate(new: Outcomes, old: Outcomes, rows: Corpus, name: str, tolerance: float, seed: int) -> dict[str, Any]:
    metric = METRICS[name]
    change = paired_changes(metric, old, {"new": new}, rows.periods, seed)["new"]
    loss = 100 * (change.value if metric.lower_is_better else -change.value)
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
    """The labels of which fewer rows are now found, most rows first."""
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
