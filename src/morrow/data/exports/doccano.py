"""Converts doccano's exports, in which both a row's categories and its spans are lists."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from morrow.data.table import Table
from morrow.errors import count

_LISTS = ("label", "labels", "cats", "entities")


def with_label_and_spans(table: Table, text: str, labels: Sequence[str]) -> Table:
    """Convert doccano's lists, given the `text` and `labels` columns found so far. Other tables are unchanged."""
    lists = [name for name in _LISTS if _holds_lists(table.columns.get(name, []))]
    if not {"id", "doc_id"} & set(table.columns) or not set(labels) <= set(lists):
        return table
    columns = dict(table.columns)
    for name in lists:
        cells = columns[name]
        items = [item for cell in cells for item in cell or ()]
        if items and all(map(_span, items)):
            del columns[name]
            columns["spans"] = list(map(_spans, table.columns[text], cells, strict=True))
        elif name != "entities":
            del columns[name]
            columns["label" if name == "cats" else name] = cells
    if "spans" not in columns:
        return replace(table, columns=columns)
    # doccano writes an empty list for a row that nobody has opened. Only a category shows that somebody did.
    categories = zip(*(columns.get(name, [None] * len(table)) for name in ("label", "labels")), strict=True)
    untouched = [spans == [] and not any(own) for spans, own in zip(columns["spans"], categories, strict=True)]
    columns["spans"] = [None if skip else spans for spans, skip in zip(columns["spans"], untouched, strict=True)]
    note = (
        f"Read {count(sum(untouched), 'row')} with an empty list as not annotated, which is how doccano writes "
        "rows that nobody has opened. If every row was checked, name that column spans."
    )
    return replace(table, columns=columns, notes=[*table.notes, *[note] * any(untouched)])


def _holds_lists(cells: list[Any]) -> bool:
    return all(cell is None or isinstance(cell, list) for cell in cells) and any(cell is not None for cell in cells)


def _span(item: Any) -> list[Any] | None:
    parts = [item.get(key) for key in ("start_offset", "end_offset", "label")] if isinstance(item, dict) else item
    return parts if isinstance(parts, list) and len(parts) == 3 and type(parts[0]) is type(parts[1]) is int else None


def _spans(text: Any, items: list[Any] | None) -> list[Any] | None:
    """Return a row's spans with offsets in code points.

    doccano's editor counts UTF-16 units (an emoji is two), but imported spans keep their original offsets. Where the
    two counts differ, the one that puts more offsets on word boundaries is used.
    """
    if items is None:
        return None
    given = [span for span in map(_span, items) if span]
    if not isinstance(text, str) or max(text, default="") <= "\uffff":
        return given
    code_points = [index for index, char in enumerate(text + " ") for _ in range(1 + (char > "\uffff"))]
    if not all(0 <= start < end < len(code_points) for start, end, _ in given):
        return given
    converted = [[code_points[start], code_points[end], label] for start, end, label in given]
    return max(converted, given, key=lambda spans: sum(_boundaries(text, start, end) for start, end, _ in spans))


def _boundaries(text: str, start: int, end: int) -> int:
    """Return how many of the two offsets lie on a word boundary."""
    begins = text[start : start + 1].isalnum() and not text[start - 1 : start].isalnum()
    return begins + (text[end - 1 : end].isalnum() and not text[end : end + 1].isalnum())
