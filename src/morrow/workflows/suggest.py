"""`suggest` lists the new rows that are most worth labelling, as the lines of a sheet."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from morrow.adaptation.suggestions import MAX_ROWS, suggested, worth_labelling
from morrow.data import markup, sheets
from morrow.data.corpus import Corpus, Span
from morrow.data.readers.folders import journals_in
from morrow.errors import InputError, count
from morrow.features.ngrams import count_ngrams
from morrow.features.precomputed import Features
from morrow.model.inputs import read_requests
from morrow.model.model import Model
from morrow.model.scores import Predictions
from morrow.progress import note, notes
from morrow.settings import Settings
from morrow.workflows import inputs
from morrow.workflows.sheet import MARKUP, PREDICTED_MARKUP

MAX_WANTED = 2000


def suggest(model: Model, data: Any, wanted: int, past: Any, settings: Settings) -> list[dict[str, Any]]:
    """Return the sheet's lines with the most useful first, so that a person can stop labelling at any point."""
    if not 1 <= wanted <= MAX_WANTED:
        raise InputError(f"-n is {wanted}. Give a number from 1 to {MAX_WANTED:,}.")
    rows = inputs.with_text(read_requests(data, settings, model.manifest, needs_times=True)[0])
    known = [] if past is None else _history_texts(past, model, settings)
    notes(rows.notes)
    with_feedback = _journal_texts(data, model, settings, labelled=True)
    rows, copies = worth_labelling(rows, {*known, *with_feedback}, settings.seed)
    if not len(rows):
        which = " that is not in the history" if known else " that has no label yet" if with_feedback else ""
        raise InputError(f"{rows.source} has no text{which}. Give newer rows.")
    if len(rows) < wanted:
        note(f"There are only {count(len(rows), 'distinct text')} to label.")

    predictor = model.predictor.as_frozen()
    rows = replace(rows, calendar=predictor.calendar, periods=predictor.calendar.place(rows.times, predictor.target))
    features = Features(predictor.network.encoder, [rows])
    grams = count_ngrams(known[-MAX_ROWS:]).grams if known else predictor.network.as_frozen().head.grams
    rows = rows.take(suggested(features, predictor, rows, copies, grams, wanted, settings.seed))
    predictions = predictor.scores(rows, features).predictions
    return [_line(model, rows, predictions, index) for index in range(len(rows))]


def _history_texts(past: Any, model: Model, settings: Settings) -> list[str]:
    """A journal holds every text that was served, but only those that got feedback are history."""
    texts = Counter(read_requests(past, settings, model.manifest, needs_times=False)[0].texts)
    return list(texts - Counter(_journal_texts(past, model, settings, labelled=False)))


def _journal_texts(data: Any, model: Model, settings: Settings, labelled: bool) -> list[str]:
    journals = (inputs.read_rows(path, model, settings) for path in journals_in(data))
    return [text for rows in journals for text in rows.texts[rows.annotated == labelled]]


def _line(model: Model, rows: Corpus, predictions: Predictions, index: int) -> dict[str, Any]:
    text = rows.texts[index]
    line: dict[str, Any] = {"row": int(rows.rows[index]), **({"id": rows.ids[index]} if "id" in rows.columns else {})}
    if not np.isnat(rows.times).all():
        line["time"] = None if np.isnat(rows.times[index]) else f"{rows.times[index].item().isoformat()}Z"
    line |= {"text": text, sheets.PREDICTION_COLUMN: predictions.labels[index]}
    if model.labels:
        line |= {"confidence": round(float(predictions.confidences[index]), 3), "label": None}
    if model.predictor.slots:
        spans = [Span(span["start"], span["end"], span["label"]) for span in predictions.spans[index]]
        line |= {PREDICTED_MARKUP: markup.write(text, spans), MARKUP: None}
    return line
