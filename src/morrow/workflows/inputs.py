"""Reads new rows and history for `drift`, `suggest` and `adapt`, with the model's columns, settings and calendar."""

from collections import Counter
from dataclasses import fields, replace
from itertools import repeat
from typing import Any

import numpy as np

from morrow.data.corpus import Corpus, codes
from morrow.data.label_map import load_label_map
from morrow.data.periods import NO_PERIOD, Calendar
from morrow.data.read import read_corpus
from morrow.data.select import leave_out
from morrow.errors import InputError
from morrow.features.encoder import Encoder
from morrow.features.prepared import pretrained_encoder
from morrow.learners import learner_named
from morrow.model.inputs import with_date_format
from morrow.model.model import Model
from morrow.settings import Settings
from morrow.settings.groups import FinetuneSettings, StrategySettings
from morrow.strategies import AUTO

INHERITED: tuple[str, ...] = ("label_map", "label_separator", "metric", "gap", "seed", "exact")
INHERITED += tuple(each.name for group in (FinetuneSettings, StrategySettings) for each in fields(group))
INHERITED = tuple(name for name in INHERITED if name not in ("device", "precision"))  # which suit one machine
# A history contains the new rows if it has this share of their one-off texts, of which there must be `MIN_RARE`.
CONTAINED, MIN_RARE = 0.75, 5


def settings_for(model: Model, **options: Any) -> Settings:
    """Return the user's options, with the model's training settings as the defaults."""
    trained, calendar = model.manifest["settings"], model.predictor.calendar
    defaults = {name: trained[name] for name in INHERITED if name in trained}
    task: Any = None if model.manifest["task"] == "both" else model.manifest["task"]
    settings = Settings.of(defaults=defaults, **options)
    if load_label_map(settings.label_map) != trained.get("label_map", {}):
        raise InputError("A model keeps the label map that it was trained with. To change it, train again.")
    period: Any = calendar.kind if calendar.dated else None
    return replace(settings, task=task, period=period, until=None, epochs=None)


def read_rows(data: Any, model: Model, settings: Settings) -> Corpus:
    """Read rows with any labels and spans that they have, by default from the model's columns."""
    hints = model.manifest["columns"]
    return with_date_format(lambda each: read_corpus(data, each, hints, model.names), settings, model.manifest)


def with_text(rows: Corpus) -> Corpus:
    return leave_out(rows, np.array([not text.strip() for text in rows.texts], bool), "without a text")


def in_calendar(history: Corpus, model: Model) -> Corpus:
    """Return the history with the model's kind of period, or raise an error if it has another kind."""
    ours, theirs = model.predictor.calendar, history.calendar
    if ours.kind == "none":
        return replace(history, calendar=ours, periods=np.zeros(len(history), np.int64))
    if ours.kind != theirs.kind:
        flag = "--time-col" if ours.dated else "--period-col"
        raise InputError(
            f"{history.source} lacks the {ours.unit}s that the model uses as periods. Name their column with {flag}."
        )
    return history


def split_history_and_new(history: Corpus, new: Corpus, model: Model) -> tuple[Corpus, Corpus, int]:
    """Return the history without the new rows or any later period, the new rows in its calendar, and the target.

    The target is the new rows' median period. If they have no times, it is the period after the history, or the
    model's own target if that is later.
    """
    calendar = history.calendar
    if calendar.kind == new.calendar.kind == "named":
        calendar = Calendar("named", tuple(dict.fromkeys([*calendar.names, *new.calendar.names])))
        numbers = np.r_[codes(new.calendar.names, calendar.names), NO_PERIOD]
        periods = numbers[np.where(new.periods == NO_PERIOD, -1, new.periods)]
    else:
        periods = calendar.place(new.times, NO_PERIOD if calendar.kind != "none" else 0)
    # A row that appears only in a sheet has no period, and its time must not affect the target.
    known = periods[(periods != NO_PERIOD) & (new.periods != NO_PERIOD)]
    if known.size and (history.periods <= known.max()).any():
        history = leave_out(history, history.periods > known.max(), "of the history from after the new rows")
    history = _without_new_rows(history, new)
    if known.size:
        target = int(np.quantile(known, 0.5, method="higher"))
    else:
        target = max(int(history.periods.max()) + 1, model.predictor.target if calendar.dated else 0)
    new = replace(new, calendar=calendar, periods=np.where(periods == NO_PERIOD, target, periods))
    return replace(history, calendar=calendar), new, target


def _without_new_rows(history: Corpus, new: Corpus) -> Corpus:
    """Leave the new rows out of the history, which may be a log that contains them.

    The overlap is detected from texts that occur only once. Where times are precise, equal text and time are enough.
    """
    timed = not (np.isnat(new.times).all() or np.isnat(history.times).all())
    new_keys, old_keys = (
        list(zip(rows.texts, rows.times.tolist() if timed else repeat(0), strict=False)) for rows in (new, history)
    )
    unmatched, matched = Counter(new_keys), np.zeros(len(history), bool)
    for index in np.argsort(history.periods, kind="stable")[::-1]:
        if unmatched[old_keys[index]] > 0:
            unmatched[old_keys[index]] -= 1
            matched[index] = True
    recent = history.periods >= np.sort(history.periods)[-len(new) :][0]
    in_new, in_history = Counter(new.texts), Counter(history.texts)
    rare = {text for text, size in in_new.items() if size == 1 and in_history[text] <= 1}
    shared = rare.intersection(history.texts[matched & (recent | timed)])
    contained = len(rare) >= MIN_RARE and len(shared) >= CONTAINED * len(rare)
    precise_times = timed and 2 * len(np.unique(new.times)) > len(new)
    if not (contained or precise_times) or not matched.any():
        return history
    if matched.all():
        raise InputError(f"Every row of {history.source} is among the new rows. Give --history the rows before them.")
    return leave_out(history, matched, "of the history that are among the new rows")


def neutral_encoder(model: Model, settings: Settings) -> Encoder:
    """Return an encoder that was not fine-tuned on the history, so that it treats old and new rows alike."""
    if not learner_named(model.manifest["learner"]).tunes_encoder:
        return model.predictor.network.encoder
    if settings.encoder == AUTO:
        settings = replace(settings, encoder=model.manifest["settings"]["encoder"])
    try:
        return pretrained_encoder(settings, exact=settings.exact)
    except InputError as error:
        raise InputError(f"This needs the encoder that the model was fine-tuned from. {error}") from None
