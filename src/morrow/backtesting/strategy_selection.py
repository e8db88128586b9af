"""`auto` for strategies: it keeps `pooled` unless another strategy was significantly better on earlier folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from statistics import NormalDist
from typing import Any

from morrow.backtesting.after_break import AfterBreak, describe_break
from morrow.backtesting.selection import ValidationResults, loss_test, select
from morrow.backtesting.timeline import Fold, Timeline
from morrow.errors import count
from morrow.metrics.intervals import LEVEL
from morrow.metrics.scores import METRICS
from morrow.strategies import BLEND, POOLED, STRATEGIES

BLEND_Z = 1.0  # the standard errors by which blend must gain. It shrinks toward pooled, so a mistake costs little.


@dataclass(frozen=True)
class Choice:
    strategy: str
    fold: Fold  # the target, with the rows to learn from
    reason: str
    folds: list[str] = field(default_factory=list)
    comparison: list[dict[str, Any]] = field(default_factory=list)
    label_break: dict[str, Any] | None = None

    @property
    def facts(self) -> dict[str, Any]:
        """What a manifest records."""
        return {name: getattr(self, name) for name in ("strategy", "reason", "folds", "comparison")}


def choose_strategy(results: Mapping[str, ValidationResults], timeline: Timeline, target: int) -> Choice:
    """Select the strategy for `target`. `results` holds each compared strategy's scores on the same earlier folds."""
    if len(results) < 2:
        why = "No comparison fits in --budget"
        if not timeline.earlier_folds(target):
            dated = timeline.corpus.calendar.kind != "none"
            why = "No earlier fold had at least half as many training rows" if dated else "The data has no times"
        return Choice(POOLED, Fold(target), f"{why}, so nothing was compared and pooled was trained.")
    calendar = timeline.corpus.calendar
    periods = list(results[POOLED].rows.period_sizes)
    # Drop a strategy whose effective sample size has halved since the last fold, as after a gap in the data.
    now, then = timeline.situation(target), timeline.situation(periods[-1])
    results = {
        name: each
        for name, each in results.items()
        if STRATEGIES[name].plan(now).effective_rows >= STRATEGIES[name].plan(then).effective_rows / 2
    }
    best, comparison, outcome = _compare(results, timeline.metric)
    where = f"On the {count(len(periods), f'earlier {calendar.unit}')} up to {calendar.name(periods[-1])}"
    return Choice(best, Fold(target), f"{where}, {outcome}", list(map(calendar.name, periods)), comparison)


def choose_after_break(results: Mapping[str, ValidationResults], found: AfterBreak, metric: str) -> Choice:
    """Select the strategy for a relabelled past. `results` holds any scores on the newest rows."""
    facts = found.facts
    reason = (
        f"{describe_break(facts)} The model learned from the {count(facts['rows_after'], 'row')} since, and from "
        f"{facts['rows_before']:,} older ones with their labels brought up to date."
    )
    if len(results) < 2:
        return Choice(POOLED, found.fold, reason, label_break=facts)
    (best, comparison, outcome), rows = _compare(results, metric), results[POOLED].rows
    reason += f" On the newest {count(len(rows), 'row')}, {outcome}"
    return Choice(best, found.fold, reason, list(map(rows.calendar.name, rows.period_sizes)), comparison, facts)


def _compare(results: Mapping[str, ValidationResults], name: str) -> tuple[str, list[dict[str, Any]], str]:
    """Return the selected strategy, every strategy's result, and the end of a sentence that says why."""
    metric = METRICS[name]
    bonferroni = NormalDist().inv_cdf(1 - (1 - LEVEL) / 2 / max(len(results) - 1, 1))
    z, brier = (BLEND_Z, True) if BLEND in results else (bonferroni, False)
    best, gains = select(results, POOLED, partial(loss_test, metric, z, brier))
    scores = {name: metric.score(each.outcomes) or 0.0 for name, each in results.items()}
    comparison = [
        {"strategy": name, "score": scores[name], "loss_gain": gain, "se": error, "clear": significant}
        for name, (gain, significant, error) in gains.items()
    ]
    found = f"{best} did better than pooled ({metric.title} {scores[best]:.1%} against {scores[POOLED]:.1%}), so it"
    found = "no strategy was clearly better than pooled, so pooled" if best == POOLED else found
    return best, comparison, f"{found} was trained."
