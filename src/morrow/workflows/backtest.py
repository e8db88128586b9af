"""`backtest`: predicts each of the last periods from the periods before it, under each strategy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from morrow.errors import InputError
from morrow.model.predictor import true_spans
from morrow.progress import notes
from morrow.replay.base import Replay
from morrow.replay.summary import summarise
from morrow.settings import Settings
from morrow.strategies import AUTO, POOLED, require
from morrow.workflows.setup import open_replay

FORMAT = "morrow-backtest"


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """`predictions` has a row for each scored row and strategy. Every score in `summary` derives from it."""

    predictions: pd.DataFrame
    summary: dict[str, Any]

    @property
    def verdict(self) -> str:
        return self.summary["verdict"]

    def __repr__(self) -> str:
        return f"<Backtest: {self.verdict}>"


def backtest(data: Any, settings: Settings, *, simulated: bool = False) -> Backtest:
    if settings.dev:
        raise InputError("--dev rows could be from a period that a backtest scores. Use --dev with train alone.")
    replay = open_replay(data, settings)
    timeline, corpus = replay.timeline, replay.timeline.corpus
    folds = timeline.folds()
    compared = [name for fold in folds for name in replay.candidates(fold)]
    names = list(dict.fromkeys([POOLED, *(settings.strategies or [*replay.usual_strategies(folds), AUTO])]))
    for name in names:
        require(name, corpus, replay.learner)
    notes(timeline.remarks(folds))
    replay.prepare(names, folds, scored=True)
    predictions = pd.concat([_predict(replay, name, fold) for name in names for fold in folds], ignore_index=True)

    summary = {
        "format": FORMAT,
        "data": Path(corpus.source).name,
        "simulated": simulated,
        "learner": replay.learner,
        **summarise(predictions, timeline, folds),
        "shared_seconds": round(replay.shared_seconds, 2),
        "settings": timeline.settings.to_dict(),
        "notes": [*corpus.notes, *timeline.remarks(folds)],
    }
    for line in summary["strategies"]:
        line["seconds"] = round(replay.seconds(compared if line["strategy"] == AUTO else [line["strategy"]]), 2)
    replay.finish()
    return Backtest(predictions, summary)


def _predict(replay: Replay, name: str, period: int) -> pd.DataFrame:
    timeline = replay.timeline
    rows, calendar = timeline.rows(period), timeline.corpus.calendar
    chosen = replay.choose(name, period).strategy
    guesses = replay.guesses(chosen, period)
    table = pd.DataFrame(
        {
            "row": rows.rows,
            "period": calendar.name(period),
            "strategy": name,
            "seed": timeline.settings.seed,
            "label": rows.labels,
            "predicted": guesses.labels,
            "confidence": guesses.confidences,
            "trained_through": calendar.name(int(timeline.past(period).periods[-1])),
            "chosen": chosen,
        }
    )
    if replay.learner == "finetune":
        table = table.assign(validation=timeline.settings.validation)
    if timeline.corpus.has_spans:
        table = table.assign(spans=true_spans(rows), predicted_spans=guesses.spans)
    return table.sort_values("row")
