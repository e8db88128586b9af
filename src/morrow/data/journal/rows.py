"""Reads a journal's rows as tables, and what it records of its models."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from morrow.data.journal.file import reading
from morrow.data.roles import renamed
from morrow.data.table import Table

COLUMNS = ("id", "time", "text", "label", "spans")
ANSWER_COLUMNS = ("model", "top_label", "confidence", "abstained", "predicted_spans")
MAX_COUNTED = 5000  # the most rows on which the share with a label is measured
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def all_rows(path: Path, rows: int, answers: bool = False) -> Iterator[Table]:
    """Yield the rows that the journal has now, in parts. Predictions are left out unless `answers` is set.

    Each part is its own read transaction, because a long one would keep the server from truncating its log.
    """
    sources = _sources(next(reversed(models(path).values()), {}).get("label_map", {}))
    with reading(path) as database:
        last, has_spans = database.execute(
            "SELECT max(number), EXISTS (SELECT * FROM entries WHERE arrival IS NOT NULL AND spans IS NOT NULL) "
            "FROM entries"
        ).fetchone()
        names = [*(name for name in COLUMNS if has_spans or name != "spans"), *(ANSWER_COLUMNS if answers else ())]
        query = f"SELECT number, {', '.join(names)} FROM entries WHERE number > ? AND number <= ? ORDER BY 1 LIMIT ?"
        after = 0
        while len(found := database.execute(query, (after, last, rows)).fetchall()) == rows:
            yield _before_map(_table(path, names, found), sources)
            after = found[-1][0]
        yield _before_map(_table(path, names, found), sources)


def labelled_rows(path: Path, after: int) -> tuple[Table, int]:
    """Return the rows whose label arrived after a cursor, in that order, and the next cursor."""
    query = f"SELECT number, {', '.join(COLUMNS)}, arrival FROM entries WHERE arrival > ? ORDER BY arrival"
    with reading(path) as database:
        found = database.execute(query, (after,)).fetchall()
    table = _table(path, COLUMNS, found)
    return replace(table, positions=table.places), found[-1][-1] if found else after


def labelled_share(path: Path, first: int, last: int) -> float:
    """Return the share of the rows in this range of numbers, expired ones included, that were answered and labelled."""
    first, query = (
        max(first, last - MAX_COUNTED),
        "SELECT total(arrival IS NOT NULL AND model IS NOT NULL) FROM entries",
    )
    with reading(path) as database:
        (labelled,) = database.execute(f"{query} WHERE number BETWEEN ? AND ?", (first, last)).fetchone()
    return labelled / (last - first + 1)


def revision(path: Path) -> int:
    with reading(path) as database:
        return database.execute("SELECT revision FROM state").fetchone()[0]


def models(path: Path) -> dict[str, dict[str, Any]]:
    """Return the facts about each model that was served, with the latest last."""
    with reading(path) as database:
        found = database.execute("SELECT id, facts FROM models ORDER BY number").fetchall()
    return {model_id: json.loads(facts) for model_id, facts in found}


def _table(path: Path, names: Sequence[str], found: Sequence[tuple]) -> Table:
    columns = {name: [row[index] for row in found] for index, name in enumerate(names, 1)}
    columns["time"] = [_EPOCH + timedelta(microseconds=time) for time in columns["time"]]  # free of --date-format
    if "spans" in columns:
        columns["spans"] = [cell and json.loads(cell) for cell in columns["spans"]]
    return Table(str(path), columns, [row[0] for row in found], verbatim=[True] * len(found))


def _sources(label_map: Mapping[str, str]) -> dict[str, str]:
    """Return an old name for each new name that the map would change again, as it would `b` in a -> b, b -> c."""
    return {new: old for old, new in label_map.items() if label_map.get(new, new) != new}


def _before_map(table: Table, sources: Mapping[str, str]) -> Table:
    """Stored names have passed through the model's label map. Write them so that applying it again does no harm."""
    if not sources:
        return table
    columns = {**table.columns, "label": [sources.get(label, label) for label in table.columns["label"]]}
    if "spans" in columns:
        columns["spans"] = [
            row and [{**span, "label": renamed(span["label"], sources)} for span in row] for row in columns["spans"]
        ]
    return replace(table, columns=columns)
