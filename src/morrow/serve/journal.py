"""The server's journal: answers are queued and written in batches, and feedback waits until it is on the disk."""

import asyncio
import sqlite3
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import batched
from pathlib import Path

import numpy as np
from fastapi import HTTPException

from morrow.data.corpus import Corpus
from morrow.data.journal import rows
from morrow.data.journal.store import MAX_ANSWERS, MAX_EXPIRED, Answer, NotErased, Store, is_disk_full, is_disk_trouble
from morrow.data.read import to_corpus
from morrow.errors import InputError, count
from morrow.model.manifest import scoring_facts
from morrow.model.model import Model
from morrow.progress import note
from morrow.serve.background import in_background
from morrow.serve.metrics import Metrics
from morrow.serve.options import Options
from morrow.settings.groups import DataSettings

WRITE_SECONDS = 0.25  # between batches of answers
EXPIRY_SECONDS = 600  # between checks for expired rows
DAY = 86_400_000_000  # microseconds
# The queue's size is its number of characters, plus ANSWER_OVERHEAD for each answer. That is about its bytes.
ANSWER_OVERHEAD = 500
MAX_QUEUE_SIZE = 32 << 20
WRITE_ERRORS = (sqlite3.Error, OSError, InputError)
RETRY = {"retry-after": "5"}


class Journal:
    """`labelled` and `revision` use their own connections, so any thread may call them."""

    def __init__(self, path: Path, model: Model, options: Options, metrics: Metrics) -> None:
        self.path, self._options, self._metrics = path.absolute(), options, metrics
        self.failing = False  # whether the last attempt to write failed
        self._answers = deque[Answer]()
        self._size_added = self._size_written = 0  # each has one writer, so the event loop never waits for a lock
        self._models = deque([(model.id, scoring_facts(model.manifest))])  # those still to be recorded
        self._last_model = model.id
        self._lock = threading.Lock()  # for the store
        self._thread, self._waiting = ThreadPoolExecutor(1, "morrow-feedback"), 0
        self._store: Store | None = None
        try:
            self._store = Store(self.path)
        except (sqlite3.Error, OSError) as error:
            if not is_disk_trouble(error):
                raise InputError(
                    f"{path} cannot be opened as a journal ({error}). Check its path and owner, or give another file."
                ) from None
            self._note_failure(error)  # a full disk must not keep the server from starting
        metrics.journal_failing.set_function(lambda: self.failing)
        metrics.journal_queue.set_function(lambda: len(self._answers))

    def labelled(self, after: int = 0) -> tuple[Corpus, int]:
        """Return the rows whose current label or spans arrived after a cursor, in that order, and the next cursor.

        `rows` has each row's number in the journal, which a correction keeps. Rows without a text are left out.
        """
        table, cursor = rows.labelled_rows(self.path, after)
        corpus = to_corpus(table, DataSettings(), rows.COLUMNS, {}, marked_up=False)
        return corpus.take(np.array([bool(text.strip()) for text in corpus.texts], bool)), cursor

    def revision(self) -> int:
        """Return a number that grows whenever a labelled row is changed, deleted or expired."""
        return rows.revision(self.path)

    def keep(
        self, model: Model, records: Sequence[dict], probabilities: Sequence[np.ndarray], times: list[int]
    ) -> None:
        """Queue a request's answers, which must have ids. Those that do not fit are dropped, so this never waits."""
        if model.id != self._last_model:
            self._last_model = model.id
            self._models.append((model.id, scoring_facts(model.manifest)))
        received = now()
        for record, row, written in zip(records, probabilities, times, strict=True):
            text, abstained = record["text"], record.get("abstained", False)
            if self._size_added - self._size_written + _size(text) > MAX_QUEUE_SIZE:
                self._metrics.journal_dropped.inc()
                continue
            top_label = model.labels[row.argmax()] if abstained and text.strip() else record["label"]
            prediction = (record["model"], top_label, record["confidence"], abstained, record["spans"])
            self._answers.append(Answer(str(record["id"]), text, written, received, *prediction))
            self._size_added += _size(text)

    async def change[T](self, work: Callable[[Store], T]) -> T:
        """Run `work` off the event loop, once every answer that was given so far is in the file."""

        def run() -> T:
            with self._writing() as store:
                self._write_queue(store)
                return work(store)

        if self._waiting >= self._options.max_queue:
            raise HTTPException(503, "Too many requests are waiting for the journal. Retry shortly.", RETRY)
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, run)
        except NotErased:
            message = "The rows are deleted, but not yet erased, because a program is reading the journal. Retry."
            raise HTTPException(503, message, RETRY) from None
        except WRITE_ERRORS as error:
            if is_disk_full(error):
                raise HTTPException(507, "The journal's disk is full. Send this again once it has room.") from None
            message = "The journal cannot be written, and the server's log says why. Send this again later."
            raise HTTPException(503, message, RETRY) from None
        finally:
            self._waiting -= 1

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Write and expire rows in the background. At the end, write what is left and close the file."""

        def maintain(stop: threading.Event) -> None:
            next_expiry = 0.0
            while not stop.wait(WRITE_SECONDS):
                self.flush()
                if time.monotonic() >= next_expiry and self.expire():
                    next_expiry = time.monotonic() + EXPIRY_SECONDS

        try:
            with in_background("morrow-journal", maintain):
                yield
        finally:
            self.flush()
            with self._lock:
                if self._answers:
                    note(f"Stopped with {count(len(self._answers), 'answer')} that the journal could not take.")
                if self._store:
                    self._store.close()
                self._store = None

    def flush(self) -> None:
        """Write the queued answers. If that fails, they stay in the queue."""
        if self._answers or self._models:
            with suppress(*WRITE_ERRORS), self._writing() as store:
                self._write_queue(store)

    def expire(self) -> bool:
        """Delete a batch of the rows that are past their retention. Return False if more may be due."""
        limits = {False: self._options.retention, True: self._options.label_retention}
        expired = 0
        with suppress(*WRITE_ERRORS, NotErased), self._writing() as store:
            for labelled, days in limits.items():
                if days is not None:
                    deleted = store.expire(now() - int(days * DAY), labelled)
                    self._metrics.journal_removed.labels("expired_label" if labelled else "expired").inc(deleted)
                    expired += deleted
            if expired:
                store.empty_log()
            store.erase()  # finishes a deletion that was interrupted
        return expired < MAX_EXPIRED

    @contextmanager
    def _writing(self) -> Iterator[Store]:
        with self._lock:
            try:
                self._store = store = self._store or Store(self.path)
                changes = store.changes
                yield store
            except WRITE_ERRORS as error:
                self._note_failure(error)
                raise
            if self.failing and store.changes > changes:
                self.failing = False
                note(f"The journal {self.path} can be written again.")

    def _write_queue(self, store: Store) -> None:
        queued = len(self._answers)  # first, so that each of these answers has its model recorded
        while self._models:
            store.add_model(*self._models[0])
            self._models.popleft()
        for positions in batched(range(queued), MAX_ANSWERS, strict=False):
            batch = [self._answers[index] for index in range(len(positions))]
            store.add_answers(batch)
            for _ in batch:
                self._size_written += _size(self._answers.popleft().text)
            self._metrics.journal_answers.inc(len(batch))

    def _note_failure(self, error: Exception) -> None:
        """Log the first failure in a row. SQLite's messages never quote the values that were bound."""
        if not self.failing:
            note(f"The journal {self.path} cannot be written ({error}). Predictions go on, and feedback is refused.")
        self.failing = True


def now() -> int:
    """Return the time in microseconds since 1970."""
    return time.time_ns() // 1000


def _size(text: str) -> int:
    return len(text) + ANSWER_OVERHEAD
