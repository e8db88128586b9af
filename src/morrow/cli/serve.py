"""The serve command."""

from pathlib import Path
from typing import Annotated

import typer

from morrow.cli.commands import ModelFolder
from morrow.serve import run
from morrow.serve.options import HOST, PORT, TOKEN_VARIABLE, Options


def serve(
    model: ModelFolder,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = HOST,
    port: Annotated[int, typer.Option(metavar="N", help="0 takes a free one.")] = PORT,
    abstain: Annotated[
        float | None, typer.Option(metavar="P", help="Give no label below this confidence. Default: the model's.")
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"The token that clients must send. Default: ${TOKEN_VARIABLE}.")
    ] = None,
    no_token: Annotated[bool, typer.Option("--no-token", help="Answer anyone, on any address.")] = False,
    max_bytes: Annotated[int, typer.Option(metavar="N", help="The largest body.")] = Options.max_bytes,
    max_queue: Annotated[int, typer.Option(metavar="N", help="Small requests that may wait.")] = Options.max_queue,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For a request to arrive.")] = Options.timeout,
    watch: Annotated[
        float, typer.Option(metavar="SECONDS", help="Between looks for a new model; 0 never looks.")
    ] = Options.watch,
) -> None:
    """Answer predictions over HTTP, and swap in the model when it is retrained."""
    run(
        model,
        host=host,
        port=port,
        abstain=abstain,
        token_file=token_file,
        no_token=no_token,
        max_bytes=max_bytes,
        max_queue=max_queue,
        timeout=timeout,
        watch=watch,
    )
