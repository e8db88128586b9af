"""The `morrow` command."""

import io
import sys
import traceback

from morrow.cli import serve
from morrow.cli.commands import NegativeResult, app
from morrow.errors import InputError, first_line, is_lack_of_resources
from morrow.progress import note

NEGATIVE, BAD_INPUT, CRASH = 1, 2, 3
_BAD_PATH = (FileNotFoundError, FileExistsError, PermissionError, IsADirectoryError, NotADirectoryError)

app.command()(serve.serve)


def main() -> None:
    """Exit status 1 is kept for a failed gate and for drift, though Python and libraries give it to any failure."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = CRASH
    try:
        app(prog_name="morrow")
    except NegativeResult:
        status = NEGATIVE
    except SystemExit as stop:
        status = CRASH if stop.code == NEGATIVE or isinstance(stop.code, str) else stop.code or 0
    except InputError as error:
        status = BAD_INPUT
        note(f"Error: {error}")
    except _BAD_PATH as error:
        status = BAD_INPUT
        note(f"Error: {error}. Check the path and its permissions.")
    except BaseException as error:
        if is_lack_of_resources(error):
            note(f"Error: the machine ran out of memory or disk space ({first_line(error) or type(error).__name__}).")
        else:
            note(f"{traceback.format_exc()}Error: Morrow failed unexpectedly, and gave no result.")
    finally:
        sys.exit(status)  # also if the message cannot be written
