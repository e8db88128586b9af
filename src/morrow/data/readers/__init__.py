"""Readers turn a file, a folder or an object in memory into a `Table`, whole or in parts."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from morrow.data import limits
from morrow.data.readers.base import PART, Request
from morrow.data.readers.file import File
from morrow.data.readers.folders import files_of, is_pattern
from morrow.data.readers.frames import read_frame
from morrow.data.readers.grid import known_names
from morrow.data.readers.journal import named_like, read_journal
from morrow.data.readers.kinds import READERS, reader_for
from morrow.data.readers.sequences import TOKENS, read_sequence_folder
from morrow.data.readers.stack import stacked
from morrow.data.table import Table
from morrow.errors import InputError, listing


def read_table(data: Any, expected: Collection[str], keep_empty: bool = False, **options: Any) -> Table:
    """Read a path, a data frame, a dataset or a list of mappings. `options` are further fields of `Request`.

    Empty rows are skipped and counted. With `keep_empty` they are kept, because the caller expects one prediction per
    row, except in delimited files and workbooks that have several columns.
    """
    table = read_whole(data, expected, **options)
    return _finished(table if keep_empty else table.without_empty_rows())


def read_whole(data: Any, expected: Collection[str], **options: Any) -> Table:
    """Return the table as its reader gives it, even if it has no rows."""
    return Table.joined(_parts(data, Request(expected, **options)))


def read_in_parts(data: Any, expected: Collection[str], rows: int = PART, **options: Any) -> Iterator[Table]:
    """Yield the same rows as `read_table` with `keep_empty`, in parts that limit the memory used.

    A delimited, JSON Lines or Parquet file comes in parts of up to `rows` rows, and anything else in one part. No part
    is empty, each has every column, and the last carries the notes on the whole file.
    """
    parts = _parts(data, Request(expected, rows, streamed=True, **options))
    pending, start = next(parts), 0
    for part in parts:
        if len(pending) and len(part):
            yield replace(_with_positions(pending, start), notes=[], skipped=Counter())
            pending, start = pending.take([]), start + len(pending)
        pending = Table.joined([pending, part])
    yield _finished(_with_positions(pending, start))


def _with_positions(part: Table, start: int) -> Table:
    return replace(part, positions=part.positions or list(range(start, start + len(part))))


def _finished(table: Table) -> Table:
    if not len(table):
        raise InputError(f"{table.source} has no rows. Give a table with a header and one row for each text.")
    return table.with_counts_as_notes()


def _parts(data: Any, request: Request) -> Iterator[Table]:
    if not isinstance(data, str | os.PathLike):
        yield read_frame(data)
    elif (path := Path(data)).is_dir() and (path / TOKENS).is_file():
        yield read_sequence_folder(path, request.encoding)
    elif path.is_dir() or is_pattern(path):
        yield _read_files(path, request._replace(streamed=False))
    elif path.exists():
        yield from _read_file(File(path, request.encoding), request)
    else:
        raise InputError(f"{path} does not exist. Check the path.")


def _read_file(file: File, request: Request) -> Iterable[Table]:
    if not (reader := reader_for(file.path)):
        raise InputError(f"{file.source} is not a kind of file that Morrow reads. Save it as {', '.join(READERS)}.")
    if not request.streamed:
        limits.require_size(file.source, file.size)
    return reader(file, request)


def _read_files(path: Path, request: Request) -> Table:
    files = {name: File(each, request.encoding) for name, each in files_of(path).items()}
    limits.require_size(str(path), sum(file.size for file in files.values()))
    journals = [name for name, file in files.items() if reader_for(file.path) is read_journal]
    unnamed = request._replace(asked={}, hints={})  # a journal's columns are named once the others' are known
    tables = {name: Table.joined(_read_file(file, unnamed)) for name, file in files.items()}
    others = [column for name, table in tables.items() if name not in journals for column in table.columns]
    tables |= {name: named_like(tables[name], others, request) for name in journals}
    mismatched = [
        table for table in tables.values() if table.columns and not known_names(table.columns, request.expected)
    ]
    if 0 < len(mismatched) < sum(bool(table.columns) for table in tables.values()):
        raise InputError(
            f"{mismatched[0].source} has other columns than the files beside it: {listing(mismatched[0].columns, 4)}. "
            "Move it, or choose the files with a pattern such as 'exports/*.csv'."
        )
    return stacked(str(path), tables, "file")
