"""Access control: a client needs the token if there is one, and must otherwise be on this machine."""

import hmac
import ipaddress
import json
from functools import lru_cache

from fastapi import HTTPException, Request
from fastapi.security import APIKeyQuery, HTTPBearer

from morrow.serve.options import TOKEN_VARIABLE, Options

PUBLIC_PATHS = ("/", "/health", "/version", "/openapi.json")  # these need no token
PARSE_PATH = "/model/parse"
BEARER_TOKEN = HTTPBearer(scheme_name="bearer", auto_error=False)
QUERY_TOKEN = APIKeyQuery(scheme_name="query", name="token", auto_error=False)  # as Rasa's clients send it


def may_have_token_in_body(request: Request, path: str, options: Options) -> bool:
    """Rasa's own client sends the token in the JSON body. Any other request is checked before its body is read."""
    sent_elsewhere = (
        request.headers.get("authorization", "").lower().startswith("bearer ") or "token" in request.query_params
    )
    return bool(options.token) and (request.method, path) == ("POST", PARSE_PATH) and not sent_elsewhere


async def check_access(request: Request, path: str, options: Options, body: bytes | None = None) -> None:
    """Raise 401 or 403. A token makes the browser checks unnecessary, because another site cannot know it."""
    if options.token:
        sent = await _sent_token(request) if body is None else _token_in(body)
        if path not in PUBLIC_PATHS and not hmac.compare_digest(sent, options.token.encode()):
            message = "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"www-authenticate": "Bearer"})
    elif not options.no_token and not _is_local(request):
        advice = f"Use that host name, or start the server with {TOKEN_VARIABLE} or --no-token."
        raise HTTPException(403, f"Without a token, this server accepts requests only at localhost. {advice}")
    elif request.method == "POST" and _is_cross_site(request):
        raise HTTPException(403, "Cross-site requests are not allowed. Send it from a program or this server's page.")


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


async def _sent_token(request: Request) -> bytes:
    if bearer := await BEARER_TOKEN(request):
        return bearer.credentials.encode()
    return (await QUERY_TOKEN(request) or "").replace(" ", "+").encode()  # URL decoding turns + into a space


def _token_in(body: bytes) -> bytes:
    """A token of digits arrives as a number, since Rasa reads it from YAML."""
    try:
        token = json.loads(body)["token"]
        return str(token).encode() if type(token) in (str, int) else b""
    except ValueError, KeyError, TypeError, RecursionError:
        return b""


def _is_local(request: Request) -> bool:
    """Check the Host header against DNS rebinding, and the socket's address because a client can forge Host."""
    host = request.headers.get("host", "localhost")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    address, port = request.scope.get("server") or ("", None)  # a Unix socket has no port
    return is_loopback(name) and (port is None or is_loopback(address))


def _is_cross_site(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site to localhost and over HTTPS, and Origin with any POST. Programs send neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
