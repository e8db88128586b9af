"""JSON Lines: one object a line. A file that is one array of objects is read as well."""

import io
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from morrow.data.readers.decoding import decode
from morrow.data.table import Table
from morrow.errors import InputError, quote


def read_json_lines(raw: bytes, source: str, expected: Collection[str]) -> Table:
    text, notes = decode(raw)
    if text.lstrip().startswith("["):
        word, records = "item", dict(enumerate(_parse(text, source, 1), 1))
    else:
        lines = enumerate(io.StringIO(text, newline=None), 1)
        word, records = (
            "line",
            {number: _parse(line.rstrip(), source, number) for number, line in lines if line.strip()},
        )
    for place, record in records.items():
        if not isinstance(record, dict):
            raise InputError(
                f'{source}, {word} {place}: found {quote(record)}. Write each row as {{"text": ..., "label": ...}}.'
            )
    return replace(Table.of_records(source, records, word), notes=notes)


def _parse(text: str, source: str, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{source}, line {line + getattr(error, 'lineno', 1) - 1}: not valid JSON "
            f"({getattr(error, 'msg', error)}). Write one whole object on each line."
        ) from None
