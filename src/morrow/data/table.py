"""A table: what every reader returns, before any column has a meaning."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from morrow.errors import count


@dataclass(frozen=True)
class Table:
    """Named columns of plain Python values, with the place in the source where each row stood."""

    source: str
    columns: dict[str, list[Any]]
    places: list[int]
    place_word: str = "row"
    notes: list[str] = field(default_factory=list)
    positions: list[int] | None = None  # of the rows from 0, once some have been skipped

    def __len__(self) -> int:
        return len(self.places)

    def where(self, row: int) -> str:
        """`tickets.csv, line 12`, for a message."""
        return f"{self.source}, {self.place_word} {self.places[row]}"

    @classmethod
    def of_records(cls, source: str, records: Mapping[int, Mapping[str, Any]], place_word: str) -> "Table":
        """From mappings keyed by their places. A missing key is a blank."""
        names = dict.fromkeys(name for record in records.values() for name in record)
        columns = {str(name): [record.get(name) for record in records.values()] for name in names}
        return cls(source, columns, list(records), place_word)

    def without_empty_rows(self) -> "Table":
        kept = [row for row, cells in enumerate(zip(*self.columns.values(), strict=True)) if filled(cells)]
        if len(kept) == len(self):
            return self
        return replace(
            self,
            columns={name: [cells[row] for row in kept] for name, cells in self.columns.items()},
            places=[self.places[row] for row in kept],
            positions=[self.positions[row] for row in kept] if self.positions else kept,
            notes=[*self.notes, f"Skipped {count(len(self) - len(kept), 'empty row')}."],
        )


def is_blank(value: Any) -> bool:
    """None, NaN or white space."""
    return not value.strip() if isinstance(value, str) else value is None or value != value


def filled(cells: Iterable[Any]) -> bool:
    return not all(map(is_blank, cells))


def plain(name: str) -> str:
    """A column's name without case, spacing and punctuation: `Created At` is `created_at`."""
    return re.sub(r"[\W_]+", "", name).casefold()
