"""What `drift`, `suggest` and `adapt` read beside a model: new rows and history, in the model's own terms."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from morrow.data.corpus import Corpus
from morrow.data.label_map import load_label_map
from morrow.data.periods import NO_PERIOD
from morrow.data.read import read_corpus
from morrow.data.select import leave_out
from morrow.encoders.prepared import pretrained_reader
from morrow.encoders.reader import Reader
from morrow.errors import InputError
from morrow.model.inputs import with_date_format
from morrow.model.model import Model
from morrow.settings import Settings

INHERITED = (
    "label_map",
    "metric",
    "gap",
    "min_rows",
    "seed",
    "encoder",
    "max_length",
    "pooling",
    "exact",
    "weight",
    "half_life",
    "window",
)
CONTAINED = 0.9  # the share of the new rows in the history from which it is taken to hold them all


def settings_for(model: Model, **options: Any) -> Settings:
    """The user's options, over those that the model was trained with."""
    own, calendar = model.manifest["settings"], model.predictor.calendar
    defaults = {name: own[name] for name in INHERITED if name in own}
    task = None if model.manifest["task"] == "both" else model.manifest["task"]
    settings = Settings.of(defaults=defaults, **options)
    if settings.label_map not in (None, own.get("label_map")) and load_label_map(settings.label_map) != own.get(
        "label_map", {}
    ):
        raise InputError("A model keeps the label map that it was trained with. To change it, train again.")
    period: Any = calendar.kind if calendar.dated else None
    return replace(settings, task=task, period=period, until=None, epochs=None)


def read_rows(data: Any, model: Model, settings: Settings) -> Corpus:
    """With any labels and spans that they have."""
    hints = model.manifest["columns"]
    return with_date_format(lambda each: read_corpus(data, each, hints), settings, model.manifest)


def with_text(rows: Corpus) -> Corpus:
    return leave_out(rows, np.array([not text.strip() for text in rows.texts], bool), "without a text")


def in_calendar(history: Corpus, model: Model) -> Corpus:
    """A history whose periods are the model's. Named periods that the model has not seen follow its own."""
    ours, theirs = model.predictor.calendar, history.calendar
    if ours.kind == "none":
        return replace(history, calendar=ours, periods=np.zeros(len(history), np.int64))
    if ours.kind != theirs.kind:
        flag = "--time-col" if ours.dated else "--period-col"
        raise InputError(
            f"{history.source} lacks the {ours.unit}s that the model was trained by. Name their column with {flag}."
        )
    return history


def placed(new: Corpus, history: Corpus, model: Model) -> tuple[Corpus, int]:
    """The new rows in the history's periods, and the period that most are from.

    Without times they are from the period after the history, or from the model's target if that is later.
    """
    calendar = history.calendar
    target = int(history.periods.max()) + 1
    target = max(target, model.predictor.target) if calendar.dated else target
    periods = calendar.place(new.times, NO_PERIOD)
    if (periods != NO_PERIOD).any():
        target = int(np.quantile(periods[periods != NO_PERIOD], 0.5, method="higher"))
    return replace(new, calendar=calendar, periods=np.where(periods == NO_PERIOD, target, periods)), target


def apart_from(history: Corpus, new: Corpus) -> Corpus:
    """A log that has been given as the history may hold the new rows too."""
    waiting, inside = Counter(zip(new.texts, new.times.tolist(), strict=True)), []
    for key in zip(history.texts, history.times.tolist(), strict=True):
        inside.append(waiting[key] > 0 and key[1] is not None)
        waiting[key] -= inside[-1]
    if CONTAINED * len(new) <= sum(inside) < len(history):
        return leave_out(history, np.array(inside), "of the history that are among the new rows")
    return history


def neutral_reader(model: Model, settings: Settings, words: bool = False) -> Reader:
    """An encoder that has learned nothing from the history, so that old and new rows are alike to it."""
    if model.manifest["learner"] == "frozen":
        return model.predictor.network.reader
    return pretrained_reader(settings, words)
