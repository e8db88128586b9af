"""The table that every reader returns, before any column has been given a role such as text or label."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from morrow.data.entries import Entry
from morrow.errors import count

SkipCounts = Counter[tuple[str, str]]
"""Counts that add up over parts and files, keyed by a note's template and noun, as in `("Skipped {}.", "row")`."""


@dataclass(frozen=True)
class Table:
    """Named columns of plain Python values. `places` holds the line or row number of each row in its source."""

    source: str
    columns: dict[str, list[Any]]
    places: list[int]
    place_word: str = "row"
    notes: list[str] = field(default_factory=list)
    positions: list[int] | None = None  # each row's index in the input; None means 0, 1, 2, ...
    skipped: SkipCounts = field(default_factory=Counter)
    origins: list[str] | None = None  # `2024-03.csv, line` for each row, where rows come from several files
    times: np.ndarray | None = None  # fallback times for rows without one, such as the date in the file's name
    ignored: tuple[str, ...] = ()  # columns that are never auto-detected, because their names mislead in this format
    entries: Sequence[Entry] = ()  # the entity list that came with the rows, as in Rasa YAML
    verbatim: list[bool] | None = None  # the rows whose text is never markup, such as a journal's; None means none

    def __len__(self) -> int:
        return len(self.places)

    def where(self, row: int) -> str:
        """Return a row's location for a message, such as `tickets.csv, line 12`."""
        origin = self.origins[row] if self.origins else f"{self.source}, {self.place_word}"
        return f"{origin} {self.places[row]}"

    @classmethod
    def of_records(
        cls, source: str, records: Sequence[Mapping[str, Any]], places: Iterable[int], place_word: str
    ) -> Table:
        """Build a table from one mapping per row. A missing key becomes a blank cell."""
        names = dict.fromkeys(chain.from_iterable(records))
        columns = {str(name): [record.get(name) for record in records] for name in names}
        return cls(source, columns, list(places), place_word)

    @classmethod
    def joined(cls, parts: Iterable[Table]) -> Table:
        """Concatenate tables under the first one's source. A column that a table lacks is filled with blanks."""
        first, *others = parts
        if not others:
            return first
        tables = [first, *others]
        names = dict.fromkeys(name for table in tables for name in table.columns)
        skipped: SkipCounts = Counter()
        for table in tables:
            skipped.update(table.skipped)
        has_verbatim = any(table.verbatim for table in tables)
        return replace(
            first,
            columns={name: _chained(table.cells(name) for table in tables) for name in names},
            places=_chained(table.places for table in tables),
            notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
            positions=_chained(table.positions or () for table in tables) or None,
            skipped=skipped,
            origins=_chained(table.origins or () for table in tables) or None,
            times=None if first.times is None else np.concatenate([table.times for table in tables]),
            entries=_chained(table.entries for table in tables),
            verbatim=_chained(table.verbatim or [False] * len(table) for table in tables) if has_verbatim else None,
        )

    def cells(self, name: str) -> list[Any]:
        """Return a column, or blanks if there is no column of that name."""
        return self.columns[name] if name in self.columns else [None] * len(self)

    def take(self, rows: Sequence[int]) -> Table:
        positions = self.positions or range(len(self))
        return replace(
            self,
            columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()},
            places=[self.places[row] for row in rows],
            positions=[positions[row] for row in rows],
            origins=self.origins and [self.origins[row] for row in rows],
            times=None if self.times is None else self.times[list(rows)],
            verbatim=self.verbatim and [self.verbatim[row] for row in rows],
        )

    def without_empty_rows(self) -> Table:
        if any(map(_all_nonblank_strings, self.columns.values())):
            return self
        empty: Sequence[int] = range(len(self))
        for cells in self.columns.values():
            empty = [row for row in empty if is_blank(cells[row])]
        if not empty:
            return self
        skipped = self.skipped.copy()
        skipped["Skipped {}.", "empty row"] += len(empty)
        return replace(self.take(sorted(set(range(len(self))).difference(empty))), skipped=skipped)

    def with_counts_as_notes(self) -> Table:
        """Return the table with its `skipped` counts turned into notes."""
        sums = [sentence.format(count(number, noun)) for (sentence, noun), number in self.skipped.items() if number]
        return replace(self, notes=[*self.notes, *sums], skipped=Counter())


def _all_nonblank_strings(cells: list[Any]) -> bool:
    """Return whether every cell is a non-blank string. This is faster than calling `is_blank` on each."""
    return set(map(type, cells)) == {str} and all(map(str.strip, cells))


def _chained(lists: Iterable[Iterable[Any]]) -> list[Any]:
    return list(chain.from_iterable(lists))


def is_blank(value: Any) -> bool:
    """Return whether a value is None, NaN, or a string that is empty or all whitespace."""
    return not value.strip() if isinstance(value, str) else value is None or value != value


def filled(cells: Iterable[Any]) -> bool:
    return not all(map(is_blank, cells))


def plain(name: str) -> str:
    """Return a column name without case, spaces or punctuation, so that `Created At` matches `created_at`."""
    return re.sub(r"[\W_]+", "", name).casefold()
