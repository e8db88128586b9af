"""The first steps of both `backtest` and `train`: read the history, and pick the learner and the encoder for it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from morrow.backtesting.backtester import Backtester
from morrow.backtesting.backtesters import Backtesters
from morrow.backtesting.candidates import require
from morrow.backtesting.encoder_selection import EncoderSelection
from morrow.backtesting.timeline import Timeline
from morrow.data.corpus import Corpus
from morrow.data.read import read_corpus
from morrow.data.select import annotated, history, leave_out
from morrow.errors import InputError
from morrow.learners import learner_named
from morrow.learners.base import Learner
from morrow.progress import notes
from morrow.settings import Settings
from morrow.strategies import ONLINE


def read_history(data: Any, settings: Settings) -> Corpus:
    learner_named(settings.learner)  # so that an unknown name is refused before a long read
    return history(read_corpus(data, settings), settings)


def open_backtesters(data: Any, settings: Settings) -> Backtesters:
    """Return the backtesters over the dated rows. Undated rows are left out, since they may be later than a fold."""
    rows = read_history(data, settings)
    dated = leave_out(rows, rows.undated, "without a time, which may be later than a fold; train learns from them")
    timeline = Timeline(dated, settings, undated_left_out=len(rows) - len(dated))
    selection = encoder_selection(dated, settings, (name for name in settings.strategies if name != ONLINE))
    folds = timeline.folds()
    targets = [*_still_serving(timeline, folds[0], settings.delay_seconds), *folds]
    chosen = {target: selection.choose(timeline.past(target)).name for target in targets}
    # An encoder that gives way to another need not embed all the rows from then on.
    ends = dict(zip(chosen.values(), [*list(chosen)[1:], None], strict=True))
    by_name = {name: backtester_for(timeline, replace(settings, encoder=name), end) for name, end in ends.items()}
    return Backtesters({target: by_name[name] for target, name in chosen.items()}, folds)


def _still_serving(timeline: Timeline, fold: int, delay: int | None) -> list[int]:
    """Return the earlier target whose model serves as this fold begins, if its own labels are `delay` seconds late."""
    calendar = timeline.corpus.calendar
    if not (delay and calendar.dated):
        return []
    (target,) = calendar.periods(calendar.start(np.array([fold])) - np.timedelta64(delay, "s")) + timeline.settings.gap
    return [int(target)] if target < fold and len(timeline.past_indices(target)) else []


def encoder_selection(corpus: Corpus, settings: Settings, strategies: Iterable[str]) -> EncoderSelection:
    """Print the data's notes, and refuse any of the `strategies` that does not apply, before encoders are tried."""
    kind = _learner(corpus, settings)
    notes(corpus.notes)
    for name in strategies:
        require(name, corpus, kind)
    return EncoderSelection(settings, kind.tunes_encoder)


def backtester_for(timeline: Timeline, settings: Settings, end: int | None = None) -> Backtester:
    """`settings` must name an encoder. Any targets will be before the period `end`."""
    corpus = timeline.corpus
    learner = _learner(corpus, settings)(settings, timeline.metric, _dev_rows(corpus, settings))
    return Backtester(timeline, learner, _explicit_settings(settings, corpus), end)


def _learner(corpus: Corpus, settings: Settings) -> type[Learner]:
    return learner_named(settings.learner, may_tune=corpus.has_spans and settings.preset != "fast")


def _explicit_settings(settings: Settings, corpus: Corpus) -> Settings:
    """Return settings that reproduce the model, with the label map, period and columns that the rows were read by."""
    columns: dict[str, Any] = {
        f"{role}_col": names if role == "text" else names[0]
        for role, names in corpus.columns.items()
        if role in ("text", "label", "time", "period")
    }
    period: Any = corpus.calendar.kind if corpus.calendar.dated else None
    return replace(settings, label_map=corpus.label_map or None, period=period, **columns)


def _dev_rows(corpus: Corpus, settings: Settings) -> Corpus | None:
    if not settings.dev:
        return None
    if corpus.calendar.kind != "none":
        raise InputError("--dev is for data without times. With times, choose rows with --validation all or recent.")
    settings = replace(settings, task=corpus.task)
    rows = annotated(read_corpus(settings.dev, settings, corpus.columns), settings)
    notes(rows.notes)
    return rows
