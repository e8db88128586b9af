"""From a table to a corpus: gives columns their meaning and rows their periods."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from morrow.data import markup, sheets, spans
from morrow.data.cells import as_label, as_text
from morrow.data.columns import ALL_USUAL, USUAL_NAMES, find_columns, missing
from morrow.data.corpus import Corpus, Span, codes, objects
from morrow.data.label_map import apply_label_map, load_label_map
from morrow.data.periods import NO_PERIOD, Calendar
from morrow.data.readers import read_table
from morrow.data.table import Table, is_blank, plain
from morrow.data.times import parse_times
from morrow.errors import InputError, listing
from morrow.settings import Settings

MODEL_ID = re.compile(r"morrow-[0-9a-f]{12}")
"""A model's id. In a row's `model` field it marks the row as a prediction."""

Columns = Mapping[str, Sequence[str]]


def read_corpus(data: Any, settings: Settings, hints: Columns | None = None) -> Corpus:
    """Read data to learn from or to score on, with every row kept. `hints` are a model's own columns."""
    if isinstance(data, Corpus):
        corpus = _regrouped(data, settings)
    else:
        table = open_table(data, settings, hints or {})
        for row, mark in enumerate(table.columns.get("model", ())):
            if isinstance(mark, str) and MODEL_ID.fullmatch(mark):
                raise InputError(
                    f"{table.where(row)} is a prediction by {mark}, and a guess is not a label. "
                    "Remove such rows, or check their labels and remove their 'model' field."
                )
        roles = [role for role in USUAL_NAMES if settings.task != "label" or role not in ("spans", "tags")]
        corpus = to_corpus(table, settings, roles, hints or {}, marked_up=None)
        if corpus.columns.get("label") == [sheets.MARK]:
            raise InputError(
                f"{table.source}: {sheets.MARK} holds guesses, and a guess is not a label. "
                "Put the labels that you have checked in a column of their own."
            )
    return apply_label_map(
        corpus.narrowed(settings.task), load_label_map(settings.label_map), report_unused=hints is None
    )


def _regrouped(corpus: Corpus, settings: Settings) -> Corpus:
    """A corpus that was read before, in periods of another length."""
    for role, names in _asked(settings).items():
        if list(map(plain, names)) not in ([], list(map(plain, corpus.columns.get(role, ())))):
            raise InputError(f"{corpus.source} has been read already. Give {role}_col to morrow.read.")
    if corpus.calendar.dated and settings.period:
        calendar = Calendar(settings.period)
        corpus = replace(corpus, calendar=calendar, periods=calendar.periods(corpus.times))
    return corpus


def open_table(data: Any, settings: Settings, hints: Columns, keep_empty: bool = False) -> Table:
    named = [name for names in (*_asked(settings).values(), *hints.values()) for name in names]
    return read_table(data, ALL_USUAL | set(map(plain, named)), keep_empty)


def to_corpus(table: Table, settings: Settings, roles: Sequence[str], hints: Columns, marked_up: bool | None) -> Corpus:
    """Read the columns that have one of `roles`, and no others. With `marked_up` None, the texts decide it."""
    columns = find_columns(table, roles, _asked(settings), hints)
    if "text" in columns and "tags" not in columns:
        columns.pop("tokens", None)
    if "text" not in columns and "tokens" not in columns:
        raise missing(table.source, "text", list(table.columns))
    blank: list[Any] = [None] * len(table)
    cells = {role: table.columns[columns[role][0]] if role in columns else blank for role in USUAL_NAMES}
    parts = [_each(table, as_text, table.columns[name]) for name in columns.get("text", ())]
    texts = ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)] or [""] * len(table)
    annotated, notes = blank, list(table.notes)
    expected = settings.task in ("spans", "both") or "markup" in hints
    if "tokens" in columns or "spans" in columns:
        pairs = _each(table, _text_and_spans, texts, cells["spans"], cells["tokens"], cells["tags"])
        texts, annotated = map(list, zip(*pairs, strict=True))
    elif marked_up or (marked_up is None and markup.is_used(texts, expected)):
        columns["markup"] = columns["text"]
        texts, annotated = map(list, zip(*map(markup.parse, texts), strict=True))
        notes.append("Read [text](slot) in the texts as markup for spans.")

    times, order = parse_times(cells["time"], settings.date_format, table.where)
    if order:
        notes.append(f"Dates are read {order}.")
    if "period" in columns:
        calendar, periods = _named_periods(_each(table, as_label, cells["period"]), times)
        notes.append(f"The periods are in the order {listing(calendar.names)}.")
    elif np.isnat(times).all():
        calendar, periods = Calendar("none"), np.zeros(len(table), np.int64)
    else:
        calendar = Calendar(settings.period or "month")
        periods = calendar.periods(times)
    return Corpus(
        source=table.source,
        rows=np.array(table.positions or range(len(table)), np.int64),
        ids=objects([None if is_blank(cell) else cell for cell in cells["id"]]),
        texts=objects(texts),
        labels=objects(blank if settings.task == "spans" else _each(table, as_label, cells["label"])),
        spans=objects(annotated),
        times=times,
        periods=periods,
        calendar=calendar,
        columns=columns,
        header=tuple(table.columns),
        notes=tuple(notes),
    )


def _asked(settings: Settings) -> Columns:
    single = {role: getattr(settings, f"{role}_col") for role in ("label", "time", "id", "period")}
    return {"text": settings.text_col, **{role: [name] for role, name in single.items() if name}}


def _each(table: Table, read: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
    """Apply `read` to each row's cells, and name the row where it fails."""
    values = []
    try:
        for cells in zip(*columns, strict=True):
            values.append(read(*cells))
    except InputError as error:
        raise InputError(f"{table.where(len(values))}: {error}") from None
    return values


def _text_and_spans(text: str, offsets: Any, tokens: Any, tags: Any) -> tuple[str, tuple[Span, ...] | None]:
    words = [] if is_blank(tokens) else [as_text(token) for token in spans.as_list(tokens, "tokens")]
    text = text or as_text(" ".join(words))
    if not is_blank(offsets):
        return text, spans.from_offsets(text, offsets)
    if not is_blank(tags):
        return spans.from_tags(text, words, [str(tag) for tag in spans.as_list(tags, "tags")])
    return text, None


def _named_periods(names: list[str | None], times: np.ndarray) -> tuple[Calendar, np.ndarray]:
    """Order names by their earliest time. Without times, names that are all numbers or dates give the order."""
    if np.isnat(times).all():
        try:
            numbered = all(name is None or name.isdecimal() for name in names)
            times = np.array([int(name or 0) for name in names]) if numbered else parse_times(names, None, str)[0]
        except InputError:
            times = np.arange(len(names))
    ordered = tuple(dict.fromkeys(name for row in np.argsort(times, kind="stable") if (name := names[row])))
    periods = codes(names, ordered)
    return Calendar("named", ordered), np.where(periods < 0, NO_PERIOD, periods)
