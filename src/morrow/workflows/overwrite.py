"""Decides whether `predict` may replace a file: only if it holds predictions, and no labels that would be lost."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from morrow.data import sheets
from morrow.data.columns import candidates
from morrow.data.read import MODEL_ID
from morrow.data.readers import read_in_parts
from morrow.data.table import Table, filled, is_blank, plain
from morrow.errors import InputError, quote

ADDED = {sheets.MARK: "label", "confidence": "confidence", "predicted_spans": "spans"}  # column: field
FIELDS = {"id", "text", "label", "confidence", "spans", "model", "abstained"}


def holds_predictions(path: Path) -> bool:
    """Whether a file is empty, or has just the shape in which `predict` writes."""
    if not path.is_file():
        return False
    try:
        return not path.stat().st_size or all(map(_is_predictions, _parts(path)))
    except InputError:
        return False


def refuse_lost_labels(old: Path, new: Path, columns: dict[str, list[str]]) -> None:
    """Both are tables of predictions. What the input has in neither, a person must have written into the old one.

    `columns` are the model's own.
    """
    had = {name for part in _parts(old) for name in _filled_columns(part)}
    first = next(_parts(old))
    labels = had & {*candidates(first, "label", [columns]), *candidates(first, "label", []), "markup"}
    labelled = {key for part in _parts(old) for key, cell in _label_cells(part, labels, columns) if not is_blank(cell)}
    names, still_filled, blank = set[str](), set[str](), set[tuple[str, int]]()
    for part in _parts(new):
        names |= part.columns.keys()
        still_filled |= _filled_columns(part)
        for key, cell in _label_cells(part, labels, columns):
            if not is_blank(cell):
                labelled.discard(key)
            elif key in labelled:
                blank.add(key)
    if lost := (had - names) | (labels - still_filled) | {name for name, _ in blank & labelled}:
        raise InputError(
            f"{old} has cells under {quote(min(lost))} that the input lacks, and they may be labels. "
            "It was left alone. Give another --out, or delete it."
        )


def _parts(path: Path) -> Iterator[Table]:
    return read_in_parts(path, {plain(name) for name in ADDED})


def _is_predictions(table: Table) -> bool:
    by_a_model = all(isinstance(mark, str) and MODEL_ID.fullmatch(mark) for mark in table.cells("model"))
    return list(table.columns)[-len(ADDED) :] == list(ADDED) or (by_a_model and table.columns.keys() <= FIELDS)


def _filled_columns(table: Table) -> set[str]:
    return {name for name, cells in table.columns.items() if name not in ADDED and filled(cells)}


def _label_cells(
    table: Table, names: Iterable[str], columns: dict[str, list[str]]
) -> Iterator[tuple[tuple[str, int], Any]]:
    """Each cell of these columns, under its column's name and a hash of its row's text."""
    texts = [table.columns[name] for name in candidates(table, "text", [columns])]
    for name in names:
        for cell, *text in zip(table.cells(name), *texts, strict=True):
            yield (name, hash(str(text))), cell
