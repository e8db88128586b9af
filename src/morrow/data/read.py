"""Turns a table into a corpus: finds the role of each column, parses the cells and assigns rows to periods."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from types import NoneType
from typing import Any

import numpy as np

from morrow.data import sheets
from morrow.data.annotations import annotations, from_markup, has_markup, unread_notes
from morrow.data.cells import as_label, as_text
from morrow.data.columns import ALL_USUAL, USUAL_NAMES, find_columns, missing
from morrow.data.corpus import Corpus, codes, objects
from morrow.data.exports import prodigy
from morrow.data.exports.flat import in_usual_columns
from morrow.data.joined import refuse_joined
from morrow.data.label_map import apply_label_map, load_label_map
from morrow.data.periods import NO_PERIOD, Calendar
from morrow.data.readers import read_in_parts, read_table
from morrow.data.roles import roles_as_known
from morrow.data.spans import are_tags
from morrow.data.spelling import respelled
from morrow.data.strays import stray_rows
from morrow.data.table import Table, is_blank, plain
from morrow.data.times import parse_times
from morrow.errors import InputError, listing
from morrow.settings.groups import DataSettings

ONLINE_SUFFIX = "+online"  # follows the id of a model that the server has updated from feedback
# In a row's `model` field, a model id marks the row as a prediction.
MODEL_ID = re.compile(rf"morrow-[0-9a-f]{{12}}(?:{re.escape(ONLINE_SUFFIX)})?")

Columns = Mapping[str, Sequence[str]]
_SPLIT_COLUMNS = ("split", "partition")
_SPLITS = ("train", "training", "dev", "development", "val", "valid", "validation", "test", "testing")


def read_corpus(data: Any, settings: DataSettings, hints: Columns | None = None, known: Collection[str] = ()) -> Corpus:
    """Read data for training or evaluation, keeping rows that have no text or no label.

    `hints` are the columns that a model was trained on, by role, and `known` are its labels and slots.
    """
    if isinstance(data, Corpus):
        return _relabelled(_with_period(data, settings), settings, hints, known)
    return labelled_corpus(open_table(data, settings, hints or {}), settings, hints, known)


def labelled_corpus(
    table: Table,
    settings: DataSettings,
    hints: Columns | None = None,
    known: Collection[str] = (),
    broken: list[str] | None = None,
) -> Corpus:
    """Do what `read_corpus` does, for a table that is already open."""
    for row, mark in enumerate(table.columns.get("model", ())):
        if isinstance(mark, str) and MODEL_ID.fullmatch(mark):
            raise InputError(
                f"{table.where(row)} is a prediction by {mark}, and predictions cannot be used as labels. "
                "Remove such rows, or check their labels and remove their 'model' field."
            )
    roles = [role for role in USUAL_NAMES if settings.task != "label" or role not in ("spans", "tags")]
    corpus = to_corpus(table, settings, roles, hints or {}, marked_up=None, broken=broken)
    if corpus.columns.get("label") == [sheets.PREDICTION_COLUMN]:
        raise InputError(
            f"{table.source}: {sheets.PREDICTION_COLUMN} holds predictions, which cannot be used as labels. "
            "Put the labels that you have checked in a column of their own."
        )
    corpus = _relabelled(prodigy.without_rejected(corpus, table), settings, hints, known)
    refuse_joined(corpus, settings.label_separator, {*known, *corpus.label_map.values()}, table.where)
    return corpus


def _relabelled(corpus: Corpus, settings: DataSettings, hints: Columns | None, known: Collection[str]) -> Corpus:
    mapping = load_label_map(settings.label_map)
    corpus = respelled(roles_as_known(corpus.for_task(settings.task), known), known, corpus.label_map or mapping)
    return apply_label_map(corpus, mapping, report_unused=hints is None)


def _with_period(corpus: Corpus, settings: DataSettings) -> Corpus:
    """Return an existing corpus with the period length in `settings`. Its columns can no longer be changed."""
    for role, names in user_columns(settings).items():
        if list(map(plain, names)) not in ([], list(map(plain, corpus.columns.get(role, ())))):
            raise InputError(f"{corpus.source} has been read already. Give {role}_col to morrow.read.")
    if corpus.calendar.dated and settings.period:
        calendar = Calendar(settings.period)
        corpus = replace(corpus, calendar=calendar, periods=calendar.periods(corpus.times))
    return corpus


def open_table(data: Any, settings: DataSettings, hints: Columns, keep_empty: bool = False) -> Table:
    return read_table(data, _expected_names(settings, hints), keep_empty, **_reader_options(settings, hints))


def open_parts(data: Any, settings: DataSettings, hints: Columns, rows: int) -> Iterator[Table]:
    return read_in_parts(data, _expected_names(settings, hints), rows, **_reader_options(settings, hints))


def _reader_options(settings: DataSettings, hints: Columns) -> dict[str, Any]:
    columns = {"asked": user_columns(settings), "hints": hints}
    return {"git_times": settings.git_times, "encoding": settings.encoding, **columns}


def time_cells(table: Table, settings: DataSettings, hints: Columns) -> list[Any]:
    """Return the unparsed cells of the time column, or [] if there is none."""
    table = in_usual_columns(table, [user_columns(settings), hints], annotations=False)
    names = find_columns(table, ["time"], user_columns(settings), hints).get("time")
    return table.columns[names[0]] if names else []


def to_corpus(
    table: Table,
    settings: DataSettings,
    roles: Sequence[str],
    hints: Columns,
    marked_up: bool | None,
    *,
    date_order: str | None = None,
    broken: list[str] | None = None,
) -> Corpus:
    """Build a corpus from the columns that have one of `roles`. If `marked_up` is None, markup is auto-detected.

    For a part of a file, pass the whole file's `date_order`. Pass a list as `broken` to collect span errors in it.
    """
    table = in_usual_columns(table, [user_columns(settings), hints], annotations="label" in roles)
    columns = find_columns(table, roles, user_columns(settings), hints)
    untagged_tokens = "tokens" in columns and "tags" not in columns
    if untagged_tokens and "label" in columns and are_tags(table.cells(columns["label"][0])):
        columns["tags"] = columns.pop("label")
    if "text" in columns and "tags" not in columns:
        columns.pop("tokens", None)
    if "text" not in columns and "tokens" not in columns:
        raise missing(table.source, "text", list(table.columns))
    blank: list[Any] = [None] * len(table)
    cells = {role: table.columns[columns[role][0]] if role in columns else blank for role in USUAL_NAMES}
    text_columns = [_convert_cells(table, as_text, table.columns[name]) for name in columns.get("text", ())]
    first, *others = text_columns or [[""] * len(table)]
    texts = ["\n".join(filter(None, row)) for row in zip(first, *others, strict=True)] if others else first
    annotated, notes = blank, list(table.notes)
    if "tokens" in columns or "spans" in columns:
        texts, annotated = annotations(table, texts, cells, broken)
    if "text" in columns and (
        marked_up or (marked_up is None and has_markup(table, texts, annotated, settings.task, hints))
    ):
        columns["markup"] = columns["text"]
        texts, annotated = from_markup(table, texts, annotated, marked_up is None and "spans" in roles, broken)
        notes.append("Read [text](slot) in the texts as markup for spans.")
    elif "spans" in roles and all(own is None for own in annotated):
        notes += unread_notes(table)

    times = np.full(len(table), "NaT", "datetime64[us]")
    if "time" in columns:
        times, order = parse_times(cells["time"], settings.date_format, table.where, date_order)
        notes += [f"Dates are read {order}."] if order else []
    if "time" in roles and table.times is not None:
        times = np.where(np.isnat(times), table.times, times)
    if "period" in columns:
        if (strays := stray_rows(times, Calendar("month"))).any():  # a stray date would misplace its whole period
            notes.append(f"{table.where(int(strays.argmax()))}: times that lie this far from the rest are not used.")
            times = np.where(strays, np.datetime64("NaT", "us"), times)
        calendar, periods = _named_periods(_labels(table, cells["period"]), times)
        notes.append(f"The periods are in the order {listing(calendar.names)}.")
    elif np.isnat(times).all():
        calendar, periods = Calendar("none"), np.zeros(len(table), np.int64)
        notes += _split_notes(table) if "period" in roles else []
    else:
        calendar = Calendar(settings.period or "month")
        periods = calendar.periods(times)
    return Corpus(
        source=table.source,
        rows=np.array(table.positions or range(len(table)), np.int64),
        ids=objects([None if is_blank(cell) else cell for cell in cells["id"]] if "id" in columns else blank),
        texts=objects(texts),
        labels=objects(blank if settings.task == "spans" else _labels(table, cells["label"])),
        spans=objects(annotated),
        times=times,
        periods=periods,
        calendar=calendar,
        columns=columns,
        header=tuple(table.columns),
        notes=tuple(notes),
        entries=table.entries,
    )


def user_columns(settings: DataSettings) -> Columns:
    single = {role: getattr(settings, f"{role}_col") for role in ("label", "time", "id", "period")}
    return {"text": settings.text_col, **{role: [name] for role, name in single.items() if name}}


def _expected_names(settings: DataSettings, hints: Columns) -> frozenset[str]:
    return ALL_USUAL | {plain(name) for names in (*user_columns(settings).values(), *hints.values()) for name in names}


def _convert_cells(table: Table, read: Callable[[Any], Any], cells: Sequence[Any]) -> list[Any]:
    """Return `read(cell)` for each cell, adding the row's location to any error."""
    values = []
    try:
        for cell in cells:
            values.append(read(cell))
    except InputError as error:
        raise InputError(f"{table.where(len(values))}: {error}") from None
    return values


def _labels(table: Table, cells: Sequence[Any]) -> list[str | None]:
    """Return the cells as labels. Labels repeat a lot, so each distinct string is converted only once."""
    return _convert_cells(table, cache(as_label) if set(map(type, cells)) <= {str, NoneType} else as_label, cells)


def _named_periods(names: list[str | None], times: np.ndarray) -> tuple[Calendar, np.ndarray]:
    """Order named periods by earliest time or, without times, as splits, numbers, dates or by their first row."""
    if (splits := _ordered_splits(names)) and len(np.unique(times)) == 1:  # one shared time gives no order either
        times = codes(names, splits)
    elif np.isnat(times).all():
        try:
            numbered = all(name is None or name.isdecimal() for name in names)
            times = np.array([int(name or 0) for name in names]) if numbered else parse_times(names, None, str)[0]
        except InputError:
            times = np.arange(len(names))
    ordered = tuple(dict.fromkeys(name for row in np.argsort(times, kind="stable") if (name := names[row])))
    periods = codes(names, ordered)
    return Calendar("named", ordered), np.where(periods < 0, NO_PERIOD, periods)


def _ordered_splits(cells: Sequence[Any]) -> list[str]:
    """Return a column's distinct values in the order train, dev, test, or [] unless all are names of splits."""
    names = sorted({str(cell).strip() for cell in cells if not is_blank(cell)})
    ordered = [name for split in _SPLITS for name in names if plain(name) == split]
    return ordered if len(ordered) == len(names) else []


def _split_notes(table: Table) -> list[str]:
    """Return a note on how to hold out the test rows, if a `split` or `partition` column marks some."""
    note = "The rows of every {0} are read. To hold out {1}, give --period-col {0} --until {2}."
    found = {name: _ordered_splits(table.cells(name)) for name in table.columns if plain(name) in _SPLIT_COLUMNS}
    return [note.format(name, own[-1], own[-2]) for name, own in found.items() if own[1:] and "test" in plain(own[-1])]
