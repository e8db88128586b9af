"""Chooses a reader by file extension. To support a new format, add its reader to `READERS`."""

from collections.abc import Iterator
from pathlib import Path

from morrow.data.journal.file import SUFFIXES
from morrow.data.readers.base import Reader, Request
from morrow.data.readers.conll import looks_like_conll, read_conll
from morrow.data.readers.delimited import read_delimited
from morrow.data.readers.file import File
from morrow.data.readers.journal import read_journal
from morrow.data.readers.jsonlines import read_json
from morrow.data.readers.parquet import read_parquet
from morrow.data.readers.rasa import read_rasa
from morrow.data.readers.workbook import read_workbook
from morrow.data.table import Table


def _read_text(file: File, request: Request) -> Iterator[Table]:
    return (read_conll if looks_like_conll(file.head()) else read_delimited)(file, request)


READERS: dict[str, Reader] = {
    ".csv": read_delimited,
    ".tsv": _read_text,
    ".txt": _read_text,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
    ".parquet": read_parquet,
    ".xlsx": read_workbook,
    ".yml": read_rasa,
    ".yaml": read_rasa,
    ".conll": read_conll,
    ".bio": read_conll,
    ".iob": read_conll,
    ".iob2": read_conll,
    **dict.fromkeys(SUFFIXES, read_journal),
}


def reader_for(path: Path) -> Reader | None:
    return READERS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
