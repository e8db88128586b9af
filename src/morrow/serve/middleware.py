"""ASGI middleware for what every request needs: access control, the body limit, safe logging and metrics."""

import time
import traceback

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from morrow.progress import note
from morrow.serve.access import check_access, may_have_token_in_body
from morrow.serve.errors import CLIENT_DISCONNECTED, error_response


class RequestMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._inner = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._inner(scope, receive, send)
            return
        app, path = scope["app"], scope["path"].removeprefix(scope.get("root_path", ""))
        started, status = time.perf_counter(), 500

        async def send_and_keep_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        # FastAPI parses a body without a content type as JSON, so dropping the header lets `curl -d` work.
        headers = [(name, value) for name, value in scope["headers"] if name != b"content-type"]
        request = Request({**scope, "headers": headers}, receive)
        scope["query_string"] = b""  # it may contain the token, and ASGI servers write their access log from `scope`
        try:
            body, receive_body = None, _limit_body(request, app.config.max_bytes)
            if may_have_token_in_body(request, path, app.config):
                body, receive_body = await _read_ahead(Request(request.scope, receive_body))
            # This is not a FastAPI dependency, because those run only after the body has been read.
            await check_access(request, path, app.config, body)
            await self._inner(request.scope, receive_body, send_and_keep_status)
        except ClientDisconnect:
            status = CLIENT_DISCONNECTED
        except HTTPException as error:
            await error_response(error.status_code, error.detail, error.headers)(scope, receive, send_and_keep_status)
        except Exception as error:
            # The message may quote the text. After an exception handler, Starlette would still pass it on to be logged.
            stack = "".join(traceback.format_tb(error.__traceback__))
            note(f"A request failed with {type(error).__name__} at:\n{stack.rstrip()}")
            response = error_response(500, "The server failed on this request. Its log has the stack trace.")
            await response(scope, receive, send_and_keep_status)
        app.metrics.record_request(path if path in app.paths else "other", status, time.perf_counter() - started)


async def _read_ahead(request: Request) -> tuple[bytes, Receive]:
    """Return the whole body, and a function from which the app can receive it again."""
    body = await request.body()
    pending: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return pending.pop() if pending else await request.receive()

    return body, receive


def _limit_body(request: Request, max_bytes: int) -> Receive:
    """Raise 413 as soon as the declared or received size is too large. FastAPI's own limit responds in plain text."""
    declared, received = int(request.headers.get("content-length", 0)), 0

    async def receive() -> Message:
        nonlocal received
        if declared <= max_bytes:
            message = await request.receive()
            received += len(message.get("body", b""))
            if received <= max_bytes:
                return message
        raise HTTPException(413, f"The body is larger than {max_bytes:,} bytes. Send less, or raise --max-bytes.")

    return receive
