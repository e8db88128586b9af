"""The FastAPI app, and the state that its routes share."""

import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route

from morrow.model.model import Model
from morrow.serve.batching import Batcher
from morrow.serve.errors import handle_http_error, handle_invalid_request
from morrow.serve.metrics import Metrics
from morrow.serve.middleware import RequestMiddleware
from morrow.serve.options import Options
from morrow.serve.reloader import ModelReloader
from morrow.serve.requests import OneText
from morrow.serve.routes import add_routes


class Service(FastAPI):
    def __init__(self, folder: Path, options: Options) -> None:
        self.config = options  # the name `options` is taken by FastAPI's route decorator
        self.metrics = Metrics()
        self.reloader = ModelReloader(folder, self.metrics, options.entities)
        self._batcher = Batcher(options.max_queue, self.metrics)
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
            lifespan=lambda _: self.reloader.watching(options.watch),
        )
        self.add_middleware(RequestMiddleware)
        add_routes(self)
        self.paths = [route.path for route in self.routes if isinstance(route, Route)]

    async def predict(
        self, model: Model, items: list[OneText], default_time: int | None, request: Request
    ) -> tuple[list[dict[str, Any]], list[np.ndarray]]:
        """Return each text's prediction and its class probabilities. Times are in microseconds since 1970."""
        default_time = time.time_ns() // 1000 if default_time is None else default_time
        texts = [item.text for item in items]
        times = [default_time if item.time is None else item.time for item in items]
        outputs = await self._batcher.run(model, texts, times, request)
        threshold = self.config.threshold_of(model)
        records = [model.record(text, *output, threshold) for text, output in zip(texts, outputs, strict=True)]
        self.metrics.record_predictions(records)
        return records, [probabilities for probabilities, _ in outputs]
