"""Decides whether the latest answers were worse than their model's forecast."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from morrow.data.corpus import Corpus
from morrow.errors import count
from morrow.metrics.intervals import sampling_variance
from morrow.metrics.scores import METRICS, Outcomes
from morrow.model.manifest import base_id
from morrow.settings.groups import FoldSettings
from morrow.workflows.score.answers import Answers

RECENT_PERIODS = 3  # only labels from this many of the last periods with answers are judged, plus --gap
FALSE_ALARM_RATE = 0.01  # from sampling noise alone, if the true score is the forecast's value
NEARLY_ALL_WRONG = 0.9  # from this error on a part of the answers, feedback probably covers only mistakes

Facts = Mapping[str, Mapping[str, Any]]  # by model id
_ENDINGS = {
    "worse": "That is worse than forecast.",
    "noise": "That is outside the interval, but within the sampling noise of so few labels.",
    "within": "That is as forecast.",
    "better": "That is better than forecast.",
}


def judge(answers: Answers, outcomes: Outcomes, facts: Facts, settings: FoldSettings) -> dict[str, Any]:
    """Return `checks`, `verdict` and `passed`, which is None if nothing could be judged."""
    rows = answers.rows
    periods = _latest_periods(rows, settings)
    window = np.isin(rows.periods, periods)
    when = " to ".join(dict.fromkeys(rows.calendar.name(period) for period in (periods[0], periods[-1])))
    when = f" in {when}" if rows.calendar.dated else ""

    checks, gaps, few = [], [], defaultdict[str, dict[str, np.ndarray]](dict)
    forecasts = {each: facts.get(base_id(each)) or facts.get(each) for each in dict.fromkeys(answers.models[window])}
    for model, known in forecasts.items():
        if not (known and known["expected"]):
            gaps.append(f"{model} has no forecast." if known else "The forecast is in the model, so give --model.")
            continue
        own, metric = window & (answers.models == model), known["expected"]["metric"]
        usable = own & _can_be_scored(rows, metric, known["task"]) & ~answers.lack_top_label
        if usable.sum() >= settings.min_rows:
            checks.append(_check({model: usable}, outcomes, forecasts))
        else:
            few[metric][model] = usable
    for metric, group in few.items():  # models that are replaced often are judged together
        if (size := int(sum(each.sum() for each in group.values()))) >= settings.min_rows:
            checks.append(_check({model: each for model, each in group.items() if each.any()}, outcomes, forecasts))
        else:
            gaps.append(_too_few(list(group), size, metric, when, settings.min_rows))

    checks = [{**check, "periods": [rows.calendar.name(period) for period in periods]} for check in checks]
    passed = all(check["status"] != "worse" for check in checks) if checks else None
    sentences = [*(_sentence(check, when) for check in checks), *dict.fromkeys(gaps)]
    if passed is False:
        sentences += _selection_warning(outcomes.take(window))
    lead = {True: "Passed:", False: "Failed:", None: "Nothing could be judged."}[passed]
    return {"checks": checks, "passed": passed, "verdict": " ".join([lead, *sentences])}


def _latest_periods(rows: Corpus, settings: FoldSettings) -> list[int]:
    """Return the last period with labels, and those before it while it has only just begun or has too few."""
    recent = list(rows.period_sizes)[-(RECENT_PERIODS + settings.gap) :]
    labelled = rows.take(rows.annotated & np.isin(rows.periods, recent))
    sizes, chosen = labelled.period_sizes, list[int]()
    for period in reversed(sizes):
        chosen.insert(0, period)
        if sum(map(sizes.__getitem__, chosen)) >= settings.min_rows and len(chosen) > labelled.ends_in_partial_period:
            return chosen
    return recent


def _can_be_scored(rows: Corpus, metric: str, task: str) -> np.ndarray:
    """Return a mask of the rows with all that the forecast's metric counts. SemER on labels alone is another scale."""
    if metric == "span-f1" or task == "spans":
        return rows.tagged
    return rows.labelled & rows.tagged if metric in ("semer", "exact-match") and task == "both" else rows.labelled


def _check(group: Mapping[str, np.ndarray], outcomes: Outcomes, forecasts: Mapping[str, Any]) -> dict[str, Any]:
    """Compare the score on these models' rows with their forecasts, which are averaged over the rows."""
    own, sizes = [forecasts[model]["expected"] for model in group], [each.sum() for each in group.values()]
    expected = {key: float(np.average([each[key] for each in own], weights=sizes)) for key in ("value", "low", "high")}
    metric, scored = METRICS[own[0]["metric"]], outcomes.take(np.any(list(group.values()), axis=0))
    value = metric.score(scored)
    value = expected["value"] if value is None else value  # span F1 where no span was expected or found
    worst, best = sorted((metric.gain(expected["low"]), metric.gain(expected["high"])))
    # The sample's own variance is 0 if every row is wrong, however few they are. So the forecast's is a floor.
    variance = max(sampling_variance(metric, scored), expected["value"] * (1 - expected["value"]) / len(scored))
    beyond_noise = metric.gain(expected["value"] - value) > ndtri(1 - FALSE_ALARM_RATE) * np.sqrt(variance)
    if metric.gain(value) < worst:
        status = "worse" if beyond_noise else "noise"
    else:
        status = "better" if metric.gain(value) > best else "within"
    return {
        "models": list(group),
        "rows": len(scored),
        "metric": own[0]["metric"],
        "score": value,
        "expected": {**expected, "level": own[0]["level"]},
        "status": status,
    }


def _who(models: list[str]) -> str:
    return models[0] if len(models) == 1 else f"{len(models)} models together"


def _sentence(check: Mapping[str, Any], when: str) -> str:
    expected = check["expected"]
    interval = f"{expected['level']:.0%} interval {expected['low']:.1%} to {expected['high']:.1%}"
    return (
        f"{_who(check['models'])} had {METRICS[check['metric']].title} {check['score']:.1%} on "
        f"{count(check['rows'], 'row')}{when}, against a forecast of {expected['value']:.1%} ({interval}). "
        f"{_ENDINGS[check['status']]}"
    )


def _too_few(models: list[str], size: int, metric: str, when: str, needed: int) -> str:
    found = f"{_who(models)} had {count(size, 'labelled row')}{when}, and judging takes {needed} (--min-rows)."
    if metric not in ("semer", "span-f1", "exact-match"):
        return found
    return (
        f"{found} The forecast is of {METRICS[metric].title}, so only rows with true spans count. "
        "To judge by labels alone, train with --metric error."
    )


def _selection_warning(outcomes: Outcomes) -> list[str]:
    labelled = int(outcomes.labelled.sum())
    if not 0 < labelled < len(outcomes) or outcomes.wrong.sum() < NEARLY_ALL_WRONG * labelled:
        return []
    return [
        f"Only {labelled:,} of {count(len(outcomes), 'answer')} got a label, and nearly all of those were wrong. "
        "If people report only mistakes, add --assume-correct."
    ]
