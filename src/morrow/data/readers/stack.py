"""Several files, or sheets, as one table. A name such as `2024-03.csv` gives the time of rows that have none."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from morrow.data.readers.names import times_in
from morrow.data.table import Table, plain
from morrow.errors import InputError, count, listing


def stacked(source: str, tables: Mapping[str, Table], noun: str) -> Table:
    """`tables` are keyed by their names. Columns whose names differ only in case or spacing are one."""
    times, remarks = _times(list(tables), noun)
    spellings: dict[str, str] = {}
    parts = []
    for table, time in zip(tables.values(), times, strict=True):
        columns = {spellings.setdefault(plain(name), name): cells for name, cells in table.columns.items()}
        own = np.full(len(table), time) if table.times is None else np.where(np.isnat(table.times), time, table.times)
        parts.append(
            replace(
                table,
                source=source,
                columns=columns if len(columns) == len(table.columns) else table.columns,
                positions=None,
                origins=table.origins or [f"{table.source}, {table.place_word}"] * len(table),
                times=own,
            )
        )
    whole = Table.joined(parts)
    return replace(whole, notes=[f"Read {count(len(tables), noun)}: {listing(tables, 4)}.", *remarks, *whole.notes])


def _times(names: list[str], noun: str) -> tuple[np.ndarray, list[str]]:
    """Names that are no clear dates are no obstacle, as the rows may have times of their own."""
    try:
        times = times_in(names)
    except InputError:
        remark = f"The {noun}s' names are not all clear dates, so they give no times. Write them as 2024-03-31."
        return np.full(len(names), "NaT", "datetime64[us]"), [remark]
    undated = [name for name, time in zip(names, times, strict=True) if np.isnat(time)]
    lacking = f" There is none in {listing(undated, 4)}." if undated else ""
    remark = f"A row without a time takes the one in its {noun}'s name.{lacking}"
    return times, [remark] if len(undated) < len(names) else []
