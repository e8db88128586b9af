"""Writes to a journal: answers, labels, expiry and deletion."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from morrow.data.corpus import Span
from morrow.data.journal.file import open_for_writing
from morrow.data.spans import written
from morrow.errors import is_out_of_resources

MAX_ANSWERS = 500  # in one statement, which stays far below SQLite's 32,766 parameters
MAX_EXPIRED = 5000  # in one transaction, so that feedback does not wait for long


class Answer(NamedTuple):
    id: str
    text: str
    time: int
    received: int
    model: str
    top_label: str | None
    confidence: float | None
    abstained: bool
    predicted_spans: list[dict[str, Any]]


class Entry(NamedTuple):
    """A row without its answer. `number` is None until it is stored."""

    number: int | None
    id: str
    text: str
    time: int
    label: str | None = None
    spans: tuple[Span, ...] | None = None

    @property
    def is_labelled(self) -> bool:
        return self.label is not None or self.spans is not None


class NotErased(Exception):
    """Deleted rows are still in the write-ahead log, because another connection is reading it."""


# A repeated id and text is the same row. Once that has a label, a model may have learned it, so its answer stays.
_REPLACED = ("time", "model", "top_label", "confidence", "abstained", "predicted_spans")
_ON_REPEAT = "ON CONFLICT (id, digest) DO UPDATE SET received = excluded.received, " + ", ".join(
    f"{name} = iif(arrival IS NULL, excluded.{name}, {name})" for name in _REPLACED
)


class Store:
    """One connection, for one thread at a time. Every transaction is on the disk when it returns."""

    def __init__(self, path: Path) -> None:
        self._database = open_for_writing(path)
        self._path, self._inode = path.resolve(), path.stat().st_ino

    @property
    def changes(self) -> int:
        """How many rows this connection has written."""
        return self._database.total_changes

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._path.stat().st_ino != self._inode:  # SQLite would go on writing to a file that nobody can find
            raise FileNotFoundError("the file was replaced")
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def add_model(self, model_id: str, facts: Mapping[str, Any]) -> None:
        """Record a model as the latest to be served."""
        with self.transaction():
            self._database.execute("REPLACE INTO models (id, facts) VALUES (?, ?)", (model_id, json.dumps(facts)))

    def add_answers(self, answers: Sequence[Answer]) -> None:
        """Store up to `MAX_ANSWERS` in one statement. `executemany` would wait for the GIL again after each row."""
        names = ("digest", *Answer._fields)
        row = f"({', '.join('?' * len(names))})"
        statement = f"INSERT INTO entries ({', '.join(names)}) VALUES {', '.join([row] * len(answers))} {_ON_REPEAT}"
        values = [
            value for each in answers for value in (_digest(each.text), *each[:-1], json.dumps(each.predicted_spans))
        ]
        with self.transaction():
            self._database.execute(statement, values)

    def find(self, row_id: str, text: str | None) -> Entry | None:
        """Return the row with this id and text or, without a text, the one that was received last under the id."""
        found = self._database.execute(
            "SELECT number, id, text, time, label, spans FROM entries WHERE id = ? AND digest = coalesce(?, digest) "
            "ORDER BY received DESC, number DESC LIMIT 1",
            (row_id, None if text is None else _digest(text)),
        ).fetchone()
        if found is None:
            return None
        entry, spans = Entry(*found[:-1]), found[-1]
        return entry._replace(spans=spans and tuple(Span(**span) for span in json.loads(spans)))

    def put(self, old: Entry, new: Entry, now: int) -> None:
        """Store a row's new label, spans and time. Call this inside a `transaction`."""
        execute, number = self._database.execute, old.number
        if number is None:
            number = execute(
                "INSERT INTO entries (id, digest, text, time, received) VALUES (?, ?, ?, ?, ?)",
                (new.id, _digest(new.text), new.text, new.time, now),
            ).lastrowid
        if new == old:
            return
        execute("UPDATE state SET arrivals = arrivals + 1, revision = revision + ?", (old.is_labelled,))
        spans = None if new.spans is None else json.dumps(written(new.spans))
        execute(
            "UPDATE entries SET time = ?, label = ?, spans = ?, labelled = ?, "
            "arrival = (SELECT arrivals FROM state WHERE ?) WHERE number = ?",
            (new.time, new.label, spans, now, new.is_labelled, number),
        )

    def expire(self, before: int, labelled: bool) -> int:
        """Delete up to `MAX_EXPIRED` unlabelled rows that were received, or rows that were labelled, before a time."""
        which = "arrival IS NOT NULL AND labelled < ?" if labelled else "arrival IS NULL AND received < ?"
        with self.transaction():
            return self._delete(f"number IN (SELECT number FROM entries WHERE {which} LIMIT {MAX_EXPIRED})", before)

    def forget(self, ids: Iterable[str]) -> int:
        """Delete every row with one of these ids, erase it from the files, and return the number of rows."""
        with self.transaction():
            if deleted := sum(self._delete("id = ?", each) for each in ids):
                self._database.execute("UPDATE state SET unerased = unerased + 1")
        self.erase()
        return deleted

    def erase(self) -> None:
        """Rewrite the file if `forget` has deleted rows since the last rewrite.

        `secure_delete` zeroes a row where it is now, but not the copies that moving it between pages left behind.
        """
        (unerased,) = self._database.execute("SELECT unerased FROM state").fetchone()
        if unerased:
            self._database.execute("VACUUM")
            if not self.empty_log():
                raise NotErased
            self._database.execute("UPDATE state SET unerased = 0 WHERE unerased = ?", (unerased,))

    def empty_log(self) -> bool:
        """Move the write-ahead log into the file and truncate it. Return False if a reader prevented that."""
        return not self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def _delete(self, condition: str, value: str | int) -> int:
        execute = self._database.execute
        if execute(f"SELECT 1 FROM entries WHERE {condition} AND arrival IS NOT NULL", (value,)).fetchall():
            execute("UPDATE state SET revision = revision + 1")
        return execute(f"DELETE FROM entries WHERE {condition}", (value,)).rowcount


def is_disk_full(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL or is_out_of_resources(error)


def is_disk_trouble(error: BaseException) -> bool:
    """SQLite reports a quota, or a disk without room for the -shm file, as an I/O error."""
    return is_disk_full(error) or getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_IOERR


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
