"""Keeps the served model up to date with the journal's labels, in a background thread."""

import threading
import time
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from morrow.data.corpus import Corpus
from morrow.data.select import history as learnable
from morrow.errors import InputError, count
from morrow.model.model import Model
from morrow.progress import note, notes
from morrow.serve.background import in_background
from morrow.serve.journal import Journal
from morrow.serve.metrics import Metrics
from morrow.serve.reloader import ModelReloader
from morrow.serve.stream import LabelStream
from morrow.workflows import inputs

POLL_SECONDS, RETRY_SECONDS = 0.2, 10.0
START_SECONDS = 10.0  # how long the server's start waits for the journal's labels to be learned
PAUSE, MAX_PAUSE = 4.0, 3.0  # under load, each step is followed by a pause of this many times its length, in seconds
REBUILD_PAUSE = 5.0  # likewise for starting afresh, which a corrected or deleted label calls for

CORRECTIONS = "The latest labels look like corrections or chosen examples, so they now change only similar texts."
FAIR_SAMPLE = "The latest labels look like a fair sample of the traffic again, so the update follows them in full."


class BackgroundLearner:
    """A request reads `model` once and keeps that reference, so an update is one assignment and needs no lock."""

    def __init__(
        self, data: Any, reloader: ModelReloader, journal: Journal, metrics: Metrics, last_request: Callable[[], float]
    ) -> None:
        self._data, self._reloader, self._journal, self._last_request = data, reloader, journal, last_request
        self._base_id, self._history = reloader.model.id, self._read_history(reloader.model)
        self._served = reloader.model, reloader.model  # a trained model, and what is served in its place
        self._live: LabelStream | None = None
        self._next: LabelStream | None = LabelStream(reloader.model, self._history, journal)
        self._began = self._next_rebuild = time.monotonic()
        self.failing = self._fell_back = self._anchored = False
        self.published = 0  # the rows that the served model has learned since its training
        metrics.learned_rows.set_function(lambda: self.published)
        metrics.waiting_rows.set_function(lambda: sum(len(each.waiting) for each in (self._live, self._next) if each))
        metrics.anchored.set_function(lambda: self._anchored)
        metrics.fallen_back.set_function(lambda: self._fell_back)
        while self._next and time.monotonic() < self._began + START_SECONDS:
            self.step()

    @property
    def model(self) -> Model:
        (base, served), current = self._served, self._reloader.model
        return served if base is current else current

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with in_background("morrow-learn", self._run):
            yield

    def step(self) -> bool:
        """Do a bounded amount of work, and return whether there was any."""
        base = self._reloader.model
        if base.id != self._base_id:
            self._history = self._read_history(base)
            self._base_id, self._live, self._next = base.id, None, None
        if self._live and self._live.needs_anchoring:
            self._live = None  # its last model is served until the next stream has caught up
        is_due = not self._live or (time.monotonic() >= self._next_rebuild and self._live.is_outdated)
        if is_due and not self._next:
            self._began, self._next = time.monotonic(), LabelStream(base, self._history, self._journal)
        rebuilding, changed = bool(self._next), bool(self._live and self._live.step())
        if self._next and not (self._next.step() and len(self._next.waiting)):
            self._live, self._next, changed = self._next, None, True
            self._next_rebuild = time.monotonic() + REBUILD_PAUSE * (time.monotonic() - self._began)
        if self._live and (changed or base is not self._served[0]):
            self._publish(base, self._live)
        return changed or rebuilding

    def _publish(self, base: Model, stream: LabelStream) -> None:
        self._served, self.published = (base, stream.model(base)), stream.learned
        if stream.is_anchored != self._anchored:
            self._anchored = stream.is_anchored
            note(CORRECTIONS if self._anchored else FAIR_SAMPLE)
        if stream.online.falls_back != self._fell_back:
            self._fell_back = stream.online.falls_back
            now = "did worse than" if self._fell_back else "no longer trails"
            note(f"After {count(stream.learned, 'label')}, the update {now} {base.id}. Serving {self.model.id}.")

    def _run(self, stop: threading.Event) -> None:
        pause = 0.0
        while not stop.wait(pause):
            started = time.monotonic()
            try:
                worked, self.failing = self.step(), False
            except BaseException as error:  # includes a Rust panic in the tokenizer, which would end this thread
                self._report(error)
                self._live, self._next, self.failing, pause = None, None, True, RETRY_SECONDS
                continue
            is_busy = self._last_request() > started
            pause = min(PAUSE * (time.monotonic() - started), MAX_PAUSE) * is_busy if worked else POLL_SECONDS

    def _report(self, error: BaseException) -> None:
        """Log the first of a run of failures. Only our own and the system's messages are sure to quote no text."""
        if not self.failing:
            stack = f"{type(error).__name__} at:\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"
            cause = error if isinstance(error, InputError | OSError) else stack
            note(f"Learning has paused and will be tried again; predictions go on. The cause: {cause}")

    def _read_history(self, model: Model) -> Corpus:
        settings = inputs.settings_for(model)
        history = learnable(inputs.read_rows(self._data, model, settings), settings)
        notes(history.notes_to_save)
        return history
