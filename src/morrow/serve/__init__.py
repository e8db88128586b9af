"""Serves a model over HTTP. Heavy modules are imported inside the functions, so that the command starts quickly."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from morrow.files import PathLike
from morrow.serve.options import HOST, PORT, Options

if TYPE_CHECKING:
    from morrow.serve.service import Service

__all__ = ["app", "run"]


def app(model_folder: PathLike, **options: Any) -> Service:
    """Load the model and return the ASGI app, which watches the folder while it runs. The keywords are `Options`."""
    from morrow.serve.service import Service

    return Service(Path(model_folder), Options(**options))


def run(model_folder: PathLike, *, host: str = HOST, port: int = PORT, **options: Any) -> None:
    """Serve until SIGINT or SIGTERM. Port 0 takes a free one. The other keywords are `Options`."""
    from morrow.serve.server import Server

    Server(Path(model_folder), host, port, Options(**options)).run()
