"""`backtest`: predicts each of the last periods from the periods before it, under each strategy."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from morrow.backtesting.after_break import break_facts, describe_break
from morrow.backtesting.backtester import Backtester
from morrow.backtesting.backtesters import Backtesters
from morrow.backtesting.details import details
from morrow.backtesting.forecast import forecast
from morrow.backtesting.online import Online
from morrow.backtesting.staleness import Staleness
from morrow.backtesting.summary import summarise
from morrow.backtesting.table import tabulate
from morrow.errors import InputError
from morrow.progress import notes
from morrow.settings import Settings
from morrow.strategies import AUTO, ONLINE, POOLED
from morrow.workflows.setup import open_backtesters

FORMAT = "morrow-backtest"


class BacktestResult(NamedTuple):
    predictions: pd.DataFrame
    stale: pd.DataFrame
    summary: dict[str, Any]
    mistakes: list[dict[str, Any]]  # the only field that holds whole texts


def backtest(data: Any, settings: Settings, *, simulated: bool = False) -> BacktestResult:
    if settings.dev:
        raise InputError("--dev rows could be from a period that a backtest scores. Use --dev with train alone.")
    if settings.methods and not settings.shots:
        raise InputError("--methods needs a few labels per period to repair from. Give --shots too, such as 10.")
    if ONLINE in settings.strategies and settings.label_delay is None:
        raise InputError("The strategy online needs to know how late the labels are. Give --label-delay, such as 1d.")
    delay, backtesters = settings.delay_seconds, open_backtesters(data, settings)
    timeline, corpus = backtesters.timeline, backtesters.timeline.corpus
    folds, latest = backtesters.folds, backtesters.latest
    compared = [name for fold in folds for name in latest.comparison(fold)[0]]
    named = [name for name in settings.strategies if name != ONLINE] or [AUTO] * bool(settings.strategies)
    names = list(dict.fromkeys([POOLED, *(named or [*latest.default_strategies(folds), AUTO])]))
    featured = AUTO if AUTO in names else POOLED
    online = None if delay is None else Online(backtesters, folds, featured, np.timedelta64(delay, "s"))
    folds = online.folds if online else folds
    staleness, shots = Staleness(backtesters, folds, featured), None
    if settings.shots:
        from morrow.backtesting.shots import Shots

        shots = Shots(backtesters, folds, featured)
    notes(timeline.remarks(folds))
    backtesters.prepare(names, folds, staleness.later)
    tables = [_predict(backtesters.at(fold), name, fold) for name in names for fold in folds]
    if online:
        backtesters.prepare([featured], online.targets)
        tables.append(online.measure())
    predictions = pd.concat(tables, ignore_index=True)
    stale, ageing = staleness.measure()
    more, mistakes = details(predictions[predictions["strategy"] == featured], timeline)

    summary = {
        "format": FORMAT,
        "data": Path(corpus.source).name,
        "simulated": simulated,
        "learner": latest.learner.name,
        **summarise(predictions, timeline, folds),
        "staleness": ageing,
        **more,
        "adaptation": None,
        "shared_seconds": round(sum(each.shared_seconds for each in backtesters.distinct), 2),
        "settings": latest.settings.to_dict(),
        "notes": [*corpus.notes_to_save, *timeline.remarks(folds)],
    }
    for line in summary["strategies"]:
        name = featured if line["strategy"] == ONLINE else line["strategy"]
        seconds = sum(
            each.seconds(compared) + each.break_seconds if name == AUTO else each.seconds([name])
            for each in backtesters.distinct
        )
        line["seconds"] = round(seconds + (online.seconds if online and line["strategy"] == ONLINE else 0), 2)
    for line, fold in zip(summary["periods"], folds, strict=True):
        choice = (backtester := backtesters.at(fold)).choose(featured, fold)
        line["encoder"] = backtester.settings.encoder
        tested = backtester.forward_test(choice.strategy, choice.fold)
        line["expected"] = tested and forecast(backtester, choice, tested)
        line["after_break"] = choice.label_break and choice.label_break["date"]
    summary["label_breaks"] = _breaks(backtesters, folds, featured)
    summary["verdict"] = " ".join([summary["verdict"], *map(describe_break, summary["label_breaks"])])
    if shots:
        adapted, summary["adaptation"] = shots.measure()
        predictions = pd.concat([predictions, adapted], ignore_index=True)
    for each in backtesters.distinct:
        each.finish()
    return BacktestResult(predictions, stale, summary, [] if settings.no_text else mistakes)


def _breaks(backtesters: Backtesters, folds: list[int], featured: str) -> list[dict[str, Any]]:
    """Return the breaks that `auto` allowed for, and any in the last fold, each as it was first found."""
    timeline, following = backtesters.timeline, folds[-1] + 1 + backtesters.settings.gap
    found = [facts for fold in folds if (facts := backtesters.at(fold).choose(featured, fold).label_break)]
    if featured == AUTO and (latest := backtesters.latest.find_break(following)):
        found.append(break_facts(latest, timeline.past(following)))
    breaks: list[dict[str, Any]] = []
    for facts in found:
        known = {name for each in breaks for name in each["stopped"] + each["changed"]}
        own = {key: [name for name in facts[key] if name not in known] for key in ("stopped", "changed")}
        periods = timeline.corpus.calendar.periods(np.array([each["date"] for each in (*breaks[-1:], facts)], "M8[D]"))
        if any(own.values()) and not (breaks and (facts["or_earlier"] or periods[1] <= periods[0])):
            breaks.append({key: facts[key] for key in ("date", "or_earlier", "started")} | own)
    return breaks


def _predict(backtester: Backtester, name: str, period: int) -> pd.DataFrame:
    timeline, choice = backtester.timeline, backtester.choose(name, period)
    more = backtester.recorded_settings
    predictions, chosen = backtester.predictions(choice.strategy, choice.fold), choice.strategy
    return tabulate(timeline, timeline.rows(period), predictions, name, timeline.through(period), chosen=chosen, **more)
