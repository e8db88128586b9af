"""Hot reloading: poll the model's folder, and swap in a new model once it has passed a smoke test.

An edit of the entity list alone is swapped in without loading the model again.
"""

import ctypes
import gc
import os
import platform
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morrow.data.readers.folders import files_of
from morrow.errors import InputError, count, first_line
from morrow.model.entity_file import ENTITIES, ModelEntities
from morrow.model.model import Model
from morrow.progress import note
from morrow.serve.background import in_background
from morrow.serve.metrics import Metrics

SMOKE_TEST_BATCHES = (["a first text"], ["", "👞 Größe 42, 播放", "a text of many words " * 60])


Stats = dict[Path, tuple[int, int, int]]


class Fingerprint(NamedTuple):
    model: Stats
    entities: Stats


class ModelReloader:
    """A request reads `model` once and keeps that reference, so a swap is one assignment and needs no lock."""

    def __init__(self, folder: Path, metrics: Metrics, entities: Any = None) -> None:
        self._folder, self._metrics = folder.absolute(), metrics  # not resolved, because a symlink may be repointed
        self.name = self._folder.name
        self._entities = Path(entities).absolute() if isinstance(entities, str | os.PathLike) else entities
        self._in_use = self._last_tried = self._last_seen = self._fingerprint()
        self._old_models: list[weakref.ref[Model]] = []
        self.model = self._tested(partial(Model.load, folder))
        self.degraded = False  # whether the folder's current model, or the current list, was rejected
        metrics.set_model(self.model.id)
        metrics.degraded.set_function(lambda: self.degraded)

    @asynccontextmanager
    async def watching(self, interval: float) -> AsyncIterator[None]:
        def watch(stop: threading.Event) -> None:
            while interval and not stop.wait(interval):
                self.poll()

        with in_background("morrow-watch", watch):
            yield

    def poll(self) -> None:
        """Reload once two polls in a row see the same change, which gives a rename or a copy time to finish."""
        previous, self._last_seen = self._last_seen, self._fingerprint()
        if changed := previous == self._last_seen != self._last_tried:
            self._reload()
        if changed or self._old_models:
            self._release_memory()

    def _reload(self) -> None:
        same_model = self._last_seen.model == self._in_use.model
        try:
            result: Model | str = self._tested(self._relisted if same_model else partial(Model.load, self._folder))
        except InputError as error:
            result = str(error)
        if self._fingerprint() != self._last_seen:
            return  # the folder changed while loading, so the files may have come from two models
        self._last_tried = self._last_seen
        if isinstance(result, str):
            self._metrics.rejected_models.inc()
            note(f"Kept {'the old entity list' if same_model else self.model.id}: {result}")
        elif same_model:
            self.model, self._in_use = result, self._last_seen
            note(
                f"Swapped in an entity list of {count(len(result.entities.entries) if result.entities else 0, 'row')}."
            )
        else:
            self._old_models.append(weakref.ref(self.model))
            self._metrics.set_model(result.id)
            self._metrics.swaps.inc()
            self.model, self._in_use = result, self._last_seen
            note(f"Swapped in {result.id}.")
        self.degraded = isinstance(result, str)

    def _relisted(self) -> Model:
        return self.model.with_list(ModelEntities.read(self._folder))

    def _tested(self, load: Callable[[], Model]) -> Model:
        """Load a model, add --entities and smoke-test it, which also warms it up. Any failure becomes an InputError."""
        try:
            _smoke_test(model := load().with_entities(self._entities))
        except InputError, KeyboardInterrupt:
            raise
        except BaseException as error:  # includes a Rust panic in the tokenizer, which would end the polling thread
            raise InputError(f"The model in {self._folder} cannot be served ({first_line(error)}).") from None
        return model

    def _fingerprint(self) -> Fingerprint:
        """An editor's lock and backup files are named after the list, and must not count as a change of the model."""
        own, given = self._folder / ENTITIES, self._entities
        model = _stats(lambda: (path for path in self._folder.iterdir() if own.stem not in path.name))
        entities = _stats(lambda: [own])
        if isinstance(given, Path):
            entities |= _stats(lambda: [given] if given.is_file() else files_of(given).values())
        return Fingerprint(model, entities)

    def _release_memory(self) -> None:
        """Return the memory of old models to the operating system. glibc would otherwise keep it for reuse."""
        if any(model() for model in self._old_models):
            gc.collect()  # a failed request's traceback keeps its model in a reference cycle
        self._old_models = [model for model in self._old_models if model() is not None]
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)


def _stats(paths: Callable[[], Iterable[Path]]) -> Stats:
    """Return each file's inode, size and change time, or nothing if the files cannot be listed."""
    try:
        stats = {path: path.stat() for path in paths() if path.is_file()}
    except OSError, InputError:
        return {}
    return {path: (stat.st_ino, stat.st_size, stat.st_ctime_ns) for path, stat in stats.items()}


def _smoke_test(model: Model) -> None:
    for texts in SMOKE_TEST_BATCHES:
        probabilities, spans = model.predictor.run(texts, np.full(len(texts), np.datetime64("now", "us")))
        if probabilities.shape != (len(texts), len(model.labels)) or not np.isfinite(probabilities).all():
            raise ValueError("on a test text, it did not return a probability for each label")
        for row in zip(texts, probabilities, spans, strict=True):
            model.record(*row)
