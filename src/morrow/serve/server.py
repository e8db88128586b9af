"""Opens the listening socket and runs the app on it with uvicorn."""

import gc
import os
import socket
from pathlib import Path
from types import FrameType

import uvicorn

from morrow.errors import InputError, quote
from morrow.progress import note
from morrow.serve.access import is_loopback
from morrow.serve.connection import Connection
from morrow.serve.options import TOKEN_VARIABLE, Options
from morrow.serve.service import Service

KEEP_ALIVE_SECONDS = 75  # longer than a typical proxy's 60, so that the proxy closes idle connections first
GRACE_SECONDS = 20  # for in-flight requests to finish at shutdown
SPARE_CONNECTIONS = 4096  # allowed in addition to --max-queue


class Server(uvicorn.Server):
    """Binds the port before it loads the model, so that a port in use is reported at once."""

    def __init__(self, folder: Path, host: str, port: int, options: Options) -> None:
        if not (is_loopback(host) or options.token or options.no_token):
            raise InputError(
                f"--host {quote(host)} is open to other machines. Set {TOKEN_VARIABLE} or give --token-file, "
                "or give --no-token to allow any client."
            )
        self._listener = _listen(host, port)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._listener.getsockname()[1]}"
        gc.freeze()  # keep imported modules out of garbage collection; before loading, so the model can be freed
        try:
            self.service = Service(folder, options)
        except BaseException:
            self._listener.close()
            raise
        config = uvicorn.Config(
            self.service,
            http=type("Connection", (Connection,), {"timeout": options.timeout}),
            ws="none",
            lifespan="on",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=options.max_queue + SPARE_CONNECTIONS,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([self._listener])
        note(f"Serving {self.service.model.id} at {self.url}")

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Exit with status 0, where uvicorn would re-raise the signal. A second signal skips the grace period."""
        self.force_exit, self.should_exit = self.should_exit, True


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"--port is {port}. Give a number from 0 to 65,535.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise InputError(f"Cannot listen on {host} port {port}: {reason}. Give another --port or --host.") from None
    # Connections inherit this. Without it, Nagle's algorithm delays each response body on asyncio's default loop.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
