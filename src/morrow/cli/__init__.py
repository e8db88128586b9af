"""The `morrow` command."""

import io
import sys

from morrow.cli import serve
from morrow.cli.commands import app
from morrow.errors import InputError
from morrow.progress import note

app.command()(serve.serve)


def main() -> None:
    """Bad input, and a file that cannot be read or written, end in one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="morrow")
    except InputError as error:
        note(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        note(f"Error: {error}. Check the path, its permissions and the free space.")
        sys.exit(2)
