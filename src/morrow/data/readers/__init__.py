"""Readers turn a file or an object in memory into a `Table`. Listing one in `READERS` enrols it."""

import gzip
import os
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from morrow.data.readers.delimited import read_delimited
from morrow.data.readers.frames import read_frame, read_parquet
from morrow.data.readers.jsonlines import read_json_lines
from morrow.data.readers.sequences import read_sequence_folder
from morrow.data.table import Table
from morrow.errors import InputError

MAX_BYTES = 2 << 30

Reader = Callable[[bytes, str, Collection[str]], Table]
"""Takes a file's bytes, its name, and the column names to expect."""

READERS: dict[str, Reader] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json_lines,
    ".parquet": read_parquet,
}


def reader_for(path: Path) -> Reader | None:
    return READERS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def read_table(data: Any, expected: Collection[str], keep_empty: bool = False) -> Table:
    """Read a path, a data frame, a dataset or a list of mappings.

    Empty rows are skipped and counted. With `keep_empty`, only a spreadsheet's are: elsewhere a program
    put them there, and expects an answer for each.
    """
    table = _read_file(Path(data), expected) if isinstance(data, str | os.PathLike) else read_frame(data)
    if not keep_empty:
        table = table.without_empty_rows()
    if not len(table):
        raise InputError(f"{table.source} has no rows. Give a table with a header and one row for each text.")
    return table


def _read_file(path: Path, expected: Collection[str]) -> Table:
    reader = reader_for(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        return read_sequence_folder(path, _read_bytes)
    if reader is None:
        raise InputError(f"{path} is not a kind of file that Morrow reads. Save it as {', '.join(READERS)}.")
    return reader(_read_bytes(path), str(path), expected)


def _read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            raw = b"" if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Check the file, or export it again.") from None
    if max(len(raw), path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES >> 30} GiB. Use a sample, or fewer columns.")
    return raw
