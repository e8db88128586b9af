"""From a table to a corpus: gives columns their meaning and rows their periods."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from morrow.data import markup, spans
from morrow.data.cells import as_label, as_text
from morrow.data.columns import ALL_USUAL, USUAL_NAMES, find_columns, missing
from morrow.data.corpus import Corpus, Span, codes, objects
from morrow.data.label_map import apply_label_map, load_label_map
from morrow.data.periods import NO_PERIOD, Calendar
from morrow.data.readers import read_table
from morrow.data.table import Table, is_blank, plain
from morrow.data.times import parse_times
from morrow.errors import InputError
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
        corpus = to_corpus(table, settings, [*USUAL_NAMES, "markup"], hints or {})
    return apply_label_map(
        corpus.narrowed(settings.task), load_label_map(settings.label_map), report_unused=hints is None
    )


def _regrouped(corpus: Corpus, settings: Settings) -> Corpus:
    """A corpus that was read before, in periods of another length."""
    if corpus.calendar.dated and settings.period:
        calendar = Calendar(settings.period)
        corpus = replace(corpus, calendar=calendar, periods=calendar.periods(corpus.times))
    return corpus


def open_table(data: Any, settings: Settings, hints: Columns, keep_empty: bool = False) -> Table:
    named = [name for names in (*_asked(settings).values(), *hints.values()) for name in names]
    return read_table(data, ALL_USUAL | set(map(plain, named)), keep_empty)


def to_corpus(table: Table, settings: Settings, roles: Sequence[str], hints: Columns) -> Corpus:
    """Read the columns that have one of `roles`, and no others."""
    columns = find_columns(table, [role for role in roles if role in USUAL_NAMES], _asked(settings), hints)
    if "text" not in columns and "tokens" not in columns:
        raise missing(table.source, "text", list(table.columns))
    blank: list[Any] = [None] * len(table)
    cells = {role: table.columns[columns[role][0]] if role in columns else blank for role in USUAL_NAMES}
    parts = [_each(table, as_text, table.columns[name]) for name in columns.get("text", ())]
    texts = ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)] or [""] * len(table)
    annotated, notes = blank, list(table.notes)
    if "tokens" in columns or "spans" in columns:
        both = _each(table, _text_and_spans, texts, cells["spans"], cells["tokens"], cells["tags"])
        annotated = [found for _, found in both]
        # Labels belong to the text as it was written, even where the tokens spell something else.
        texts = [old if old and settings.task == "label" else new for old, (new, _) in zip(texts, both, strict=True)]
    elif "markup" in roles and markup.is_used(texts, asked=settings.task in ("spans", "both")):
        texts, annotated = map(list, zip(*map(markup.parse, texts), strict=True))
        notes.append("Read [text](slot) in the texts as markup for spans.")

    times, order = parse_times(cells["time"], settings.date_format, table.where)
    if order:
        notes.append(f"Dates are read {order}.")
    if "period" in columns:
        calendar, periods = _named_periods(_each(table, as_label, cells["period"]), times)
    elif np.isnat(times).all():
        calendar, periods = Calendar("none"), np.zeros(len(table), np.int64)
    else:
        calendar = Calendar(settings.period or "month")
        periods = calendar.periods(times)
    return Corpus(
        source=table.source,
        rows=np.arange(len(table)),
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
    """Order names by their earliest row: by its time, else by the name if all are dates, else by the file."""
    if np.isnat(times).all():
        try:
            times, _ = parse_times(names, None, str)
        except InputError:
            times = np.arange(len(names))
    ordered = tuple(dict.fromkeys(name for row in np.argsort(times, kind="stable") if (name := names[row])))
    periods = codes(names, ordered)
    return Calendar("named", ordered), np.where(periods < 0, NO_PERIOD, periods)
