"""The FastAPI app, and the state that its routes share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route

from morrow.errors import InputError
from morrow.model.model import Model
from morrow.serve.batching import Batcher
from morrow.serve.errors import handle_http_error, handle_invalid_request
from morrow.serve.feedback import new_id
from morrow.serve.journal import Journal, now
from morrow.serve.metrics import Metrics
from morrow.serve.middleware import RequestMiddleware
from morrow.serve.options import Options
from morrow.serve.reloader import ModelReloader
from morrow.serve.requests import OneText
from morrow.serve.routes import add_routes

if TYPE_CHECKING:
    from morrow.serve.learning import BackgroundLearner


class Service(FastAPI):
    def __init__(self, folder: Path, options: Options) -> None:
        self.config = options  # the name `options` is taken by FastAPI's route decorator
        self.metrics = Metrics()
        self.reloader = ModelReloader(folder, self.metrics, options.entities)
        self.journal = None if options.journal is None else self._open_journal(Path(options.journal), folder)
        self._batcher = Batcher(options.max_queue, self.metrics)
        self.learner = None if options.history is None else self._start_learning(options.history)
        super().__init__(
            title="Morrow",
            version=version("morrow"),
            docs_url=None,  # both documentation pages load scripts from a CDN
            redoc_url=None,
            redirect_slashes=False,
            strict_content_type=False,  # `check_access` rejects cross-site requests instead
            telemetry={"tracing": False, "metrics": False, "logs": False},  # it could export texts and tokens
            generate_unique_id_function=lambda route: route.name,
            exception_handlers={HTTPException: handle_http_error, RequestValidationError: handle_invalid_request},
            lifespan=lambda _: self._running(),
        )
        self.add_middleware(RequestMiddleware)
        add_routes(self)
        self.paths = [route.path for route in self.routes if isinstance(route, Route)]

    @property
    def model(self) -> Model:
        """The model that answers now."""
        return (self.learner or self.reloader).model

    def _start_learning(self, history: Any) -> BackgroundLearner:
        from morrow.serve.learning import BackgroundLearner  # a server that only predicts does without its imports

        assert self.journal
        return BackgroundLearner(history, self.reloader, self.journal, self.metrics, lambda: self._batcher.last_request)

    def _open_journal(self, path: Path, folder: Path) -> Journal:
        if path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{path} is in the model's folder, which retraining replaces. Give another --journal.")
        return Journal(path, self.reloader.model, self.config, self.metrics)

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[None]:
        async with (
            self.journal.running() if self.journal else nullcontext(),
            self.reloader.watching(self.config.watch),
            self.learner.running() if self.learner else nullcontext(),
        ):
            yield

    async def predict(
        self, model: Model, items: list[OneText], default_time: int | None, request: Request
    ) -> tuple[list[dict[str, Any]], list[np.ndarray]]:
        """Return each text's prediction and its class probabilities. Times are in microseconds since 1970."""
        default_time = now() if default_time is None else default_time
        texts = [item.text for item in items]
        times = [default_time if item.time is None else item.time for item in items]
        outputs = await self._batcher.run(model, texts, times, request)
        threshold = self.config.threshold_of(model)
        records = [model.record(text, *output, threshold) for text, output in zip(texts, outputs, strict=True)]
        self.metrics.record_predictions(records)
        for item, record in zip(items, records, strict=True):
            if item.id is not None or self.journal:
                record["id"] = new_id() if item.id is None else item.id
        probabilities = [row for row, _ in outputs]
        if self.journal:
            self.journal.keep(model, records, probabilities, times)
        return records, probabilities
