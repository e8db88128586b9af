"""Reads an entity list, from a table or from the `lookup`, `synonym` and `regex` items of Rasa YAML."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from morrow.data import limits, sheets
from morrow.data.cells import as_text
from morrow.data.entries import COLUMNS, Entry, compiled
from morrow.data.readers import read_whole
from morrow.data.table import Table, filled, plain
from morrow.errors import InputError, listing

_NAMES = {**{name: name for name in COLUMNS}, "entity": "slot", "regex": "pattern"}
_LAYOUT = "Give a table with the columns slot, value and optionally canonical, or Rasa YAML with lookup items."


class EntityList(NamedTuple):
    source: str
    entries: Sequence[Entry]  # where two disagree, the later one counts


def read_entities(data: Any, encoding: str | None = None) -> tuple[EntityList, list[str]]:
    """Return the list in a file, a folder or a frame, and notes on it. A header without rows is an empty list."""
    table = read_whole(data, _NAMES, encoding=encoding)
    names = {name: _NAMES[plain(name)] for name in table.columns if plain(name) in _NAMES}
    entries, notes = list(table.entries), list(table.notes)
    if names or not (entries or (isinstance(data, list) and not data)):
        entries += _from_columns(table.without_empty_rows(), names)
        if unused := [name for name, cells in table.columns.items() if name not in names and filled(cells)]:
            notes.append(f"{table.source}: an entity list has the columns {listing(COLUMNS)}, not {listing(unused)}.")
    require_limits(found := EntityList(table.source, entries))
    return found, notes


def require_limits(found: EntityList) -> None:
    patterns = sum(1 for entry in found.entries if entry[-1])
    sizes = {"entries": (len(found.entries), limits.MAX_ENTRIES), "patterns": (patterns, limits.MAX_PATTERNS)}
    for noun, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"{found.source} has {size:,} {noun}, and the limit is {limit:,}. Keep the likeliest.")


def _from_columns(table: Table, names: dict[str, str]) -> list[Entry]:
    column = {role: name for name, role in names.items()}
    if len(column) < len(names) or "slot" not in column or not column.keys() & {"value", "pattern"}:
        has = f"has the columns {listing(table.columns)}" if table.columns else "has no entity list"
        raise InputError(f"{table.source} {has}. {_LAYOUT}")
    slots, values, canonicals, patterns = (
        _strings(table, table.columns[column[role]]) if role in column else [""] * len(table) for role in COLUMNS
    )
    entries = list(zip(slots, values, canonicals, patterns, strict=True))
    is_plain = all(slots) and all(values) and not any(patterns)  # as most long lists are, which saves the loop
    for row, entry in enumerate(() if is_plain else entries):
        try:
            _check(*entry)
        except InputError as error:
            raise InputError(f"{table.where(row)}: {error}") from None
    return entries


def _check(slot: str, value: str, canonical: str, pattern: str) -> None:
    if value and pattern:
        raise InputError("the row has both a value and a pattern. Give each a row of its own.")
    if not (value or pattern):
        raise InputError("the row has no value. Fill it in, or remove the row.")
    if not (slot or (value and canonical)):
        raise InputError("the row has no slot. Name one, or give a value and its canonical value for any slot.")
    if pattern:
        compiled(pattern)


def _strings(table: Table, cells: list[Any]) -> list[str]:
    """Return the cells as trimmed text, without the apostrophe that keeps a spreadsheet from running one."""
    if set(map(type, cells)) != {str}:
        cells = [_as_string(table, row, cell) for row, cell in enumerate(cells)]
    return [sheets.unguard(cell) if cell[:1] == "'" else cell for cell in map(str.strip, cells)]


def _as_string(table: Table, row: int, cell: Any) -> str:
    try:
        return as_text(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    except InputError:
        raise InputError(f"{table.where(row)}: a cell has several values. Give each a row of its own.") from None
