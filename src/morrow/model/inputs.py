"""Reads the rows to predict, by default from the columns that the model was trained on."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

from morrow.data.corpus import Corpus
from morrow.data.read import open_parts, open_table, time_cells, to_corpus
from morrow.data.readers.base import PART
from morrow.data.readers.frames import plain_value
from morrow.data.table import Table
from morrow.data.times import infer_date_order, parse_times
from morrow.errors import InputError
from morrow.settings.groups import DataSettings


def read_requests(
    data: Any, settings: DataSettings, manifest: Mapping[str, Any], needs_times: bool
) -> tuple[Corpus, Table | None]:
    """Return the rows to predict and the table that they came from. A string is a path, and labels are not read."""
    if isinstance(data, Corpus):
        return data, None
    if isinstance(data, Iterable) and not isinstance(data, str | Mapping) and len(getattr(data, "shape", ())) < 2:
        data = list(data)  # a series, an array or a generator
    if isinstance(data, list) and not any(isinstance(item, Mapping) for item in data):
        table = Table("the texts", {"text": list(map(plain_value, data))}, list(range(len(data))), "item")
        return to_corpus(table, DataSettings(), ["text"], {}, marked_up=False), table
    table = open_table(data, settings, manifest["columns"], keep_empty=True)
    return with_date_format(partial(_requests, table, manifest, needs_times), settings, manifest), table


def stream_requests(
    data: Any, settings: DataSettings, manifest: Mapping[str, Any], needs_times: bool, rows: int = PART
) -> Iterator[tuple[Corpus, Table]]:
    """Yield what `read_requests` returns, in parts of up to `rows` rows if the data can be streamed, or else whole.

    Every table has the same columns, and only the last corpus has notes. Those notes cover the whole input.
    """
    if not isinstance(data, str | os.PathLike):
        corpus, table = read_requests(data, settings, manifest, needs_times)
        yield corpus, table or Table(corpus.source, {"text": list(corpus.texts)}, corpus.rows.tolist())
        return
    parts = partial(open_parts, data, settings, manifest["columns"], rows)
    remaining = parts()
    first_parts = list(islice(remaining, 2))
    order = None
    if needs_times:
        reread = parts if len(first_parts) > 1 else lambda: first_parts
        settings, order = with_date_format(partial(_date_settings, reread, manifest), settings, manifest)
    for table, following in pairwise(chain(first_parts, remaining, [None])):
        assert table is not None
        corpus = _requests(table, manifest, needs_times, settings, order)
        yield corpus if following is None else replace(corpus, notes=()), table


def with_date_format[T](read: Callable[[DataSettings], T], settings: DataSettings, manifest: Mapping[str, Any]) -> T:
    """Call `read`. If it fails and the user gave no date format, retry with the one that the model was trained with."""
    known = manifest["settings"].get("date_format")
    try:
        return read(settings)
    except InputError:
        if settings.date_format or not known:
            raise
        return read(replace(settings, date_format=known))


def _requests(
    table: Table, manifest: Mapping[str, Any], needs_times: bool, settings: DataSettings, date_order: str | None = None
) -> Corpus:
    hints, roles = manifest["columns"], ["text", "tokens", "id", *(["time"] if needs_times else [])]
    roles += ["period"] if needs_times and "period" in hints else []
    return to_corpus(table, settings, roles, hints, "markup" in hints, date_order=date_order)


def _date_settings(
    parts: Callable[[], Iterable[Table]], manifest: Mapping[str, Any], settings: DataSettings
) -> tuple[DataSettings, str]:
    """Return the settings and the day-month order with which every part's time column must be parsed."""

    def column() -> Iterator[tuple[list[Any], Callable[[int], str]]]:
        return ((time_cells(part, settings, manifest["columns"]), part.where) for part in parts())

    if settings.date_format:
        return settings, ""
    order = infer_date_order(column())
    if manifest["settings"].get("date_format"):  # if any date needs the model's format, every part must use it
        for cells, where in column():
            parse_times(cells, None, where, order)
    return settings, order
