"""Reads what a model is asked about, by default under the column names that it was trained from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from morrow.data.corpus import Corpus
from morrow.data.read import open_table, to_corpus
from morrow.data.readers import reader_for
from morrow.data.readers.frames import plain_value
from morrow.data.readers.sequences import TOKENS
from morrow.data.table import Table
from morrow.errors import InputError, quote
from morrow.settings import Settings

T = TypeVar("T")


def is_one_text(data: Any) -> bool:
    """A string is a text, unless it names a data file that exists."""
    try:
        return isinstance(data, str) and not (
            Path(data).is_file() if reader_for(Path(data)) else (Path(data) / TOKENS).exists()
        )
    except OSError:  # too long to be a path
        return True


def read_requests(
    data: Any, settings: Settings, manifest: Mapping[str, Any], needs_times: bool
) -> tuple[Corpus, Table | None]:
    """The rows to predict, and the table that they came from. Labels are not read."""
    if isinstance(data, Corpus):
        return data, None
    if is_one_text(data):
        if len(data.split()) == 1 and reader_for(Path(data)):
            raise InputError(f"{quote(data)} is not a file. Check the path, or put it in a list if it is a text.")
        data = [data]
    elif isinstance(data, Iterable) and not isinstance(data, str | Mapping) and len(getattr(data, "shape", ())) < 2:
        data = list(data)  # a series, an array or a generator
    if isinstance(data, list) and not any(isinstance(item, Mapping) for item in data):
        table = Table("the texts", {"text": list(map(plain_value, data))}, list(range(len(data))), "item")
        return to_corpus(table, Settings(), ["text"], {}, marked_up=False), table
    hints = manifest["columns"]
    table = open_table(data, settings, hints, keep_empty=True)
    roles = ["text", "tokens", "id", *(["time"] if needs_times else [])]
    return with_date_format(
        lambda each: to_corpus(table, each, roles, hints, "markup" in hints), settings, manifest
    ), table


def with_date_format(read: Callable[[Settings], T], settings: Settings, manifest: Mapping[str, Any]) -> T:
    """Where the dates do not speak for themselves, use the spelling that the model was given."""
    known = manifest["settings"].get("date_format")
    try:
        return read(settings)
    except InputError:
        if settings.date_format or not known:
            raise
        return read(replace(settings, date_format=known))
