"""The HTTP routes. Keep them async, because FastAPI runs other functions in a thread pool, which is slower."""

import base64
import hashlib
import re
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from fastapi import Request, Security
from fastapi.responses import HTMLResponse, PlainTextResponse
from prometheus_client import generate_latest

from morrow.serve.access import BEARER_TOKEN, QUERY_TOKEN
from morrow.serve.feedback import store_feedback
from morrow.serve.payloads import resolve_payload
from morrow.serve.rasa import RasaMessage, RasaParse, RasaStatus, RasaVersion, to_rasa
from morrow.serve.requests import FeedbackBody, Forget, ManyTexts, OneText, PredictBody, parse_id
from morrow.serve.responses import Error, Forgotten, Health, ModelInfo, Prediction, Predictions, Receipt

if TYPE_CHECKING:
    from morrow.serve.service import Service

FIRST_RELEASE = "0.1.0"  # every release opens the models of all earlier ones


def add_routes(app: Service) -> None:
    """Declare a route with `@get` or `@post`, which add its token and its errors to OpenAPI."""
    schemes = [Security(BEARER_TOKEN), Security(QUERY_TOKEN)] if app.config.token else []
    denied = 401 if app.config.token else 403
    get = partial(app.get, dependencies=schemes, responses=_errors(denied))
    post = partial(app.post, dependencies=schemes, responses=_errors(denied, 400, 408, 413, 422, 500, 503))
    public = partial(app.get, responses=None if app.config.token else _errors(403))

    @post("/predict", response_model_exclude_unset=True)
    async def predict(body: PredictBody, request: Request) -> Prediction | Predictions:
        """Predict one text or many."""
        items = body.texts if isinstance(body, ManyTexts) else [body]
        records, _ = await app.predict(app.model, items, body.time, request)
        predictions = [Prediction(**record) for record in records]
        return Predictions(predictions=predictions) if isinstance(body, ManyTexts) else predictions[0]

    @post("/model/parse", response_model_exclude_unset=True)
    async def parse(body: RasaMessage, request: Request) -> RasaParse:
        """Predict one text, as Rasa's server does. Other keys are ignored."""
        model = app.model
        if resolved := resolve_payload(body.text, model.labels):
            return resolved
        item = OneText(text=body.text)
        with suppress(ValueError):  # Rasa's clients may send anything here
            item.id = parse_id(body.message_id)
        (record,), (probabilities,) = await app.predict(model, [item], None, request)
        parsed = to_rasa(record, probabilities, model.labels, app.config.threshold_of(model))
        if app.journal:
            parsed.id = record["id"]
        return parsed

    if journal := app.journal:
        change = partial(post, responses=_errors(denied, 400, 404, 408, 413, 422, 500, 503, 507))

        @change("/feedback")
        async def feedback(body: FeedbackBody) -> Receipt | list[Receipt]:
            """Add or correct true labels. The response comes once they are on the disk. A list is stored whole."""
            items = body if isinstance(body, list) else [body]
            receipts = await journal.change(partial(store_feedback, items=items, model=app.model))
            for receipt in receipts:
                app.metrics.feedback.labels(receipt.status).inc()
            return receipts if isinstance(body, list) else receipts[0]

        @change("/forget")
        async def forget(body: Forget) -> Forgotten:
            """Erase every row with one of these ids from the journal's files."""
            deleted = await journal.change(lambda store: store.forget(map(str, body.ids)))
            app.metrics.journal_removed.labels("forgotten").inc(deleted)
            return Forgotten(deleted=deleted)

    @get("/status")
    async def status() -> RasaStatus:
        """Name the model in use, as Rasa's server does."""
        return RasaStatus(model_file=app.reloader.name, model_id=app.model.id, num_active_training_jobs=0)

    @public("/version")
    async def version() -> RasaVersion:
        """Give Morrow's version, in the form of Rasa's server."""
        return RasaVersion(version=app.version, minimum_compatible_version=FIRST_RELEASE)

    @get("/model", name="model")
    async def model_info() -> ModelInfo:
        """Describe the model in use."""
        model = app.model
        return ModelInfo.model_validate({**model.manifest, "threshold": app.config.threshold_of(model)})

    @get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> PlainTextResponse:
        """Return the metrics in Prometheus's text format."""
        return PlainTextResponse(generate_latest(app.metrics.registry), media_type="text/plain; version=0.0.4")

    @public("/health", response_model_exclude_none=True)
    async def health() -> Health:
        """Report the server's health. The HTTP status is 200 even when it is degraded."""
        found = Health(status="degraded" if app.reloader.degraded else "ok", model=app.model.id)
        if app.journal:
            found.journal = "failing" if app.journal.failing else "ok"
        if app.learner:
            found.learning = "failing" if app.learner.failing else "ok"
        return found

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        """Serve the demo page. Its policy allows only its own script and style, and requests to this server."""
        html = files("morrow.serve").joinpath("page.html").read_text("utf-8")
        policy = "default-src 'none'; connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'"
        for tag, content in re.findall(r"<(script|style)>(.*?)</\1>", html, re.DOTALL):
            policy += f"; {tag}-src 'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
        return HTMLResponse(html, headers={"content-security-policy": policy})


def _errors(*statuses: int) -> dict[int | str, Any]:
    return {status: {"model": Error} for status in statuses}
