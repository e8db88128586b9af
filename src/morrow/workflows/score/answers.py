"""Reads the answers to score, from a journal or from a file that `predict` wrote."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morrow.data import limits, sheets
from morrow.data.cells import as_label
from morrow.data.corpus import Corpus, objects, present
from morrow.data.journal import rows as journal
from morrow.data.journal.file import SUFFIXES
from morrow.data.read import MODEL_ID, Columns, labelled_corpus, open_table, to_corpus, user_columns
from morrow.data.readers.base import PART
from morrow.data.roles import slot_name
from morrow.data.spans import as_list
from morrow.data.table import Table, is_blank
from morrow.errors import InputError, count, quote
from morrow.model.model import Model
from morrow.model.scores import Predictions
from morrow.settings.groups import DataSettings

UNKNOWN_MODEL = "unknown"  # a table from `predict` does not name its model


class Source(NamedTuple):
    table: Table
    is_journal: bool
    models: dict[str, dict[str, Any]]  # what a journal records of each model, with the latest last
    model_id: str  # for answers that do not name their model


class Answers(NamedTuple):
    rows: Corpus  # with the true labels and spans
    predictions: Predictions  # the top label, also of an abstention if it is known
    abstained: np.ndarray
    models: np.ndarray

    def take(self, which: np.ndarray) -> Answers:
        return Answers(self.rows.take(which), self.predictions.take(which), self.abstained[which], self.models[which])

    @property
    def lack_top_label(self) -> np.ndarray:
        """A mask of the labelled rows on which a model abstained, and whose top prediction is not known."""
        return self.rows.labelled & self.abstained & ~present(self.predictions.labels)


def open_source(data: Any, settings: DataSettings, model: Model | None) -> Source:
    model_id = model.id if model else UNKNOWN_MODEL
    if isinstance(data, str | os.PathLike) and (path := Path(data)).suffix.lower() in SUFFIXES and path.is_file():
        limits.require_size(str(path), path.stat().st_size)
        table = Table.joined(journal.all_rows(path, PART, answers=True))
        return Source(table, True, journal.models(path), model_id)
    hints = {**(model.manifest["columns"] if model else {}), "": [sheets.PREDICTION_COLUMN]}
    return Source(open_table(data, settings, hints), False, {}, model_id)


def read_answers(
    source: Source, settings: DataSettings, hints: Columns, known: Collection[str], own_labels: bool
) -> Answers:
    """Return the answers with the labels that a journal has, or with `own_labels`, those in a table's label column."""
    table = source.table
    if source.is_journal:
        return _from_journal(table, settings, known)
    if sheets.PREDICTION_COLUMN in table.columns:
        if own_labels:
            rows = labelled_corpus(table, settings, hints, known)
        else:  # the column flags may be meant for the labels' file alone
            named = {**hints, **{role: names for role, names in user_columns(settings).items() if names}}
            plain = DataSettings(date_format=settings.date_format)
            rows = to_corpus(table, plain, ["text", "tokens", "id", "time"], named, "markup" in hints)
        predictions = _predictions(table, sheets.PREDICTION_COLUMN, "predicted_spans")
        return _from_file(rows, predictions, [source.model_id] * len(table))
    for row, mark in enumerate(table.cells("model")):
        if not (isinstance(mark, str) and MODEL_ID.fullmatch(mark)):
            raise InputError(
                f"{table.where(row)} is not a prediction. Give one journal, or what `morrow predict --out` wrote, "
                "and give the true labels as --labels."
            )
    rows = to_corpus(table, DataSettings(), ["text", "id", "time"], {}, marked_up=False)
    return _from_file(rows, _predictions(table, "label", "spans"), table.columns["model"])


def _from_journal(table: Table, settings: DataSettings, known: Collection[str]) -> Answers:
    served = table.take([row for row, model in enumerate(table.columns["model"]) if model])
    truth = replace(served, columns={name: cells for name, cells in served.columns.items() if name in journal.COLUMNS})
    rows = labelled_corpus(truth, DataSettings(label_map=settings.label_map, label_separator=""), {}, known)
    if unanswered := len(table) - len(served):
        rows = rows.with_note(f"Left out {count(unanswered, 'row')} that came as feedback, without an answer.")
    predictions = _predictions(served, "top_label", "predicted_spans")
    return Answers(rows, predictions, np.array(served.columns["abstained"], bool), objects(served.columns["model"]))


def _from_file(rows: Corpus, predictions: Predictions, models: list[str]) -> Answers:
    """A model without labels gives no confidence either, which tells its rows from abstentions."""
    abstained = ~present(predictions.labels) & ~np.isnan(predictions.confidences)
    return Answers(rows, predictions, abstained, objects(models))


def _predictions(table: Table, label: str, spans: str) -> Predictions:
    def column(name: str, read: Callable[[Any], Any]) -> list[Any]:
        values = []
        for row, cell in enumerate(table.cells(name)):
            try:
                values.append(read(cell))
            except ValueError, TypeError, KeyError, AttributeError:
                raise InputError(
                    f"{table.where(row)}: {quote(cell)} under {name} is not what `predict` writes. Predict again."
                ) from None
        return values

    confidences = column("confidence", lambda cell: np.nan if is_blank(cell) else float(cell))
    return Predictions(objects(column(label, as_label)), np.array(confidences, float), objects(column(spans, _spans)))


def _spans(cell: Any) -> list[dict[str, Any]]:
    """Return predicted spans with any role and group as part of the slot's name, which is how they are scored."""
    return [
        {
            "start": int(span["start"]),
            "end": int(span["end"]),
            "label": slot_name(str(span["label"]), span),
            "text": str(span["text"]),
        }
        for span in ([] if is_blank(cell) else as_list(cell, "spans"))
    ]
