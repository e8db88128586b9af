"""Derives a backtest's scores, intervals and verdict from its long table of predictions."""

from typing import Any

import pandas as pd

from morrow.backtesting.timeline import SIMILAR_SIZE, Timeline
from morrow.errors import count
from morrow.metrics.by_label import by_label, by_slot
from morrow.metrics.intervals import LEVEL, Change, paired_change, paired_changes
from morrow.metrics.scores import METRICS, Outcomes, scores
from morrow.strategies import AUTO, ONLINE, POOLED
from morrow.tasks import metric_names

DOMINANT = 0.5  # the verdict names a period that holds more than this share of the scored rows


def summarise(predictions: pd.DataFrame, timeline: Timeline, folds: list[int]) -> dict[str, Any]:
    """Return the summary. Every strategy must have the same rows in the same order, and `pooled` must be present."""
    tables = {str(name): table for name, table in predictions.groupby("strategy", sort=False)}
    outcomes = {name: Outcomes.of(table) for name, table in tables.items()}
    periods = pd.factorize(tables[POOLED]["period"])[0]
    metric, names = METRICS[timeline.metric], [timeline.metric, *metric_names(timeline.corpus)]
    others = {name: each for name, each in outcomes.items() if name != POOLED}
    changes = paired_changes(metric, outcomes[POOLED], others, periods, timeline.settings.seed)
    featured = AUTO if AUTO in outcomes else POOLED

    summary: dict[str, Any] = {
        "metric": timeline.metric,
        "unit": timeline.corpus.calendar.unit,
        "rows": len(periods),
        "featured": featured,
        "strategies": [
            {
                "strategy": name,
                "scores": scores(each, names),
                "change": changes[name]._asdict() if name in changes else None,
                "against_pooled": changes[name].verdict(metric) if name in changes else None,
            }
            for name, each in outcomes.items()
        ],
        "periods": [
            {
                **_describe(timeline, fold),
                "auto_chose": tables[AUTO]["chosen"][periods == index].iloc[0] if AUTO in tables else None,
                "scores": {name: scores(each.take(periods == index), names) for name, each in outcomes.items()},
            }
            for index, fold in enumerate(folds)
        ],
        "labels": by_label(outcomes[featured]),
        "slots": by_slot(outcomes[featured]),
    }
    summary["online"] = None
    if changes.pop(ONLINE, None):  # it sees labels of the scored periods, so it is no rival to the strategies
        change = paired_change(metric, outcomes[featured], outcomes[ONLINE], periods, timeline.settings.seed)
        summary["online"] = {"against": featured, "change": change._asdict(), "verdict": change.verdict(metric)}
    return {
        "verdict": _verdict(summary, changes) + _online_verdict(summary, timeline) + _undated_caveat(timeline),
        **summary,
    }


def _online_verdict(summary: dict[str, Any], timeline: Timeline) -> str:
    """Say what quicker labels are worth, beside retraining once a period."""
    found, name = summary["online"], summary["metric"]
    score = {line["strategy"]: line["scores"][name] for line in summary["strategies"]}.get(ONLINE)
    if score is None:
        return ""
    value, *ends = (100 * METRICS[name].gain(found["change"][part]) for part in ("value", "low", "high"))
    worth = {"better": "better than", "worse": "worse than", "noise": "within noise of"}[found["verdict"]]
    return (
        f" Learning from each label as it arrives gave {score:.1%}, which is {worth} retraining {found['against']} "
        f"once a {summary['unit']}: a gain of {value:.1f} points "
        f"({LEVEL:.0%} interval {min(ends):.1f} to {max(ends):.1f})."
    )


def _undated_caveat(timeline: Timeline) -> str:
    dated, total = len(timeline.corpus), len(timeline.corpus) + timeline.undated_left_out
    if dated >= SIMILAR_SIZE * total:
        return ""
    return f" These scores are for the {dated:,} rows with a time, not for the model that train makes of all {total:,}."


def _describe(timeline: Timeline, fold: int) -> dict[str, Any]:
    rows, past, calendar = timeline.rows(fold), timeline.past(fold), timeline.corpus.calendar
    return {
        "period": calendar.name(fold),
        "rows": len(rows),
        "trained_through": calendar.name(int(past.periods[-1])),
        "training_rows": len(past),
        "new_labels": sorted(set(rows.label_names) - set(past.label_names)),
        "new_slots": sorted(set(rows.slot_names) - set(past.slot_names)),
    }


def _verdict(summary: dict[str, Any], changes: dict[str, Change]) -> str:
    metric, unit, periods = METRICS[summary["metric"]], summary["unit"], summary["periods"]
    score = {line["strategy"]: line["scores"][summary["metric"]] for line in summary["strategies"]}
    if score[POOLED] is None:
        return f"{metric.title} is undefined on the scored rows."
    span = " to ".join(dict.fromkeys([periods[0]["period"], periods[-1]["period"]]))
    figures = f"{score[POOLED]:.1%} with pooled (plain training on all history)"
    if AUTO in score:
        figures = f"{score[AUTO]:.1%} with auto and {figures}"
    sentences = [f"Over {count(len(periods), unit)} ({span}), next-{unit} {metric.title} was {figures}."]

    gains = {name: abs(change.value) for name, change in changes.items() if change.verdict(metric) == "better"}
    if gains:
        best = max(gains, key=lambda name: (gains[name], name == AUTO))
        low, high = sorted(100 * abs(end) for end in changes[best][1:])
        sentences.append(
            f"The best strategy, {best}, beat pooled by {100 * gains[best]:.1f} points "
            f"({LEVEL:.0%} interval {low:.1f} to {high:.1f})."
        )
    elif changes:
        sentences.append("No strategy beat pooled beyond noise.")
    largest = max(periods, key=lambda period: period["rows"])
    share = largest["rows"] / summary["rows"]
    if len(periods) == 1:
        sentences.append(f"One {unit} cannot show how much {unit}s differ.")
    elif share > max(DOMINANT, 1.5 / len(periods)):
        sentences.append(f"{largest['period']} dominates the score, with {share:.0%} of the rows.")
    return " ".join(sentences)
