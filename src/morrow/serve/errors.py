"""Exception handlers, which give every error the body `{"error": "..."}` and say how to fix the request."""

from collections.abc import Mapping
from typing import NamedTuple

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from morrow.errors import first_line, quote
from morrow.serve.requests import MAX_TEXTS

CLIENT_DISCONNECTED = 499  # as in nginx; this status appears only in the metrics
JOURNAL_PATHS = ("/feedback", "/forget")


class Usage(NamedTuple):
    example: str
    advice: Mapping[str, str]  # by pydantic's error type


_PREDICT = Usage(
    'Send {"text": "..."}.',
    {
        "extra_forbidden": "this key does not belong here. Send `text`, `time` and `id`, or else `texts` and `time`.",
        "string_type": "give a string. Several texts go in a list under `texts`, at /predict.",
        "list_type": "give a list. One text goes under `text`.",
    },
)
_FEEDBACK = Usage(
    'Send {"id": "...", "label": "..."}, or a list of such objects.',
    {
        "extra_forbidden": "this key does not belong here. Send `id`, `text`, `time`, `label` and `spans`, "
        "and several items as a list.",
        "extra_labels": "multi-label data is not supported. Send one label under `label`.",
        "model_type": 'give an object, such as {"id": "...", "label": "..."}.',
        "string_type": "give a string.",
        "list_type": 'give a list, such as [{"start": 5, "end": 12, "label": "artist"}].',
    },
)
_FORGET = Usage(
    'Send {"ids": ["..."]}.',
    {"extra_forbidden": "this key does not belong here. Send `ids`.", "list_type": "give a list, even for one id."},
)


def _path(request: Request) -> str:
    return request.scope["path"].removeprefix(request.scope.get("root_path", ""))


def _usage(request: Request) -> Usage:
    return {"/feedback": _FEEDBACK, "/forget": _FORGET}.get(_path(request), _PREDICT)


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


async def handle_http_error(request: Request, error: HTTPException) -> JSONResponse:
    """Replace FastAPI's own terse messages. It reports any failure to read the body as a 400 with a cause."""
    status, message, cause = error.status_code, error.detail, error.__cause__
    if isinstance(cause, ClientDisconnect):
        status = CLIENT_DISCONNECTED
    elif status == 400 and cause:
        message = f"The body is not JSON ({first_line(cause)}). {_usage(request).example}"
    elif message == "Not Found" and _path(request) in JOURNAL_PATHS:
        message = "This server keeps no journal. Start it with --journal FILE.db."
    elif message == "Not Found":
        message = f"There is nothing at this path. Use one of {', '.join(request.app.paths)}."
    elif status == 405 and error.headers:
        message = f"This path accepts only {error.headers['Allow']}."
    return error_response(status, message, error.headers)


async def handle_invalid_request(request: Request, error: RequestValidationError) -> JSONResponse:
    """Report the first problem only, and where it is, such as `texts[2].time`."""
    problem, (example, by_kind) = error.errors()[0], _usage(request)
    kind, location = problem["type"], problem["loc"][1:]
    is_empty = kind == "missing" and not location
    if is_empty and "upgrade" in request.headers:  # httptools drops the body of such a request
        return error_response(400, "This server cannot upgrade to HTTP/2. Set the client to HTTP/1.1.")
    if is_empty or kind == "json_invalid":
        return error_response(400, f"The body is not JSON ({error.__cause__ or 'it is empty'}). {example}")
    if kind in ("model_type", "model_attributes_type") and not location:
        return error_response(422, f"The body is not a JSON object. {example}")
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).removeprefix(".")
    advice = {
        "missing": f"it is missing. {example}",
        "too_long": f"there are more than {MAX_TEXTS:,}. Send them in several requests.",
        **by_kind,
    }.get(kind, problem["msg"].removeprefix("Value error, "))
    if kind == "extra_forbidden" and location[-1:] == ("labels",):
        advice = by_kind.get("extra_labels", advice)
    if not location and kind in ("value_error", "too_long"):
        return error_response(422, f"In the body: {advice}")
    return error_response(422, f"At {quote(where) if where else 'a key'}: {advice}")
