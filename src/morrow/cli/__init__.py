"""The `morrow` command."""

import ctypes
import errno
import io
import sys
import traceback

from morrow.cli.commands import NegativeResult, app
from morrow.errors import InputError, first_line, is_out_of_resources
from morrow.progress import note

NEGATIVE, BAD_INPUT, CRASH = 1, 2, 3
_BAD_PATH = {errno.ENOENT, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP}
_NOT_PERMITTED = {errno.EACCES, errno.EPERM, errno.EROFS}


def run_process() -> None:
    """Run `main` as a whole process. OpenBLAS and OpenMP exit with 1 when memory runs out, which must become 3."""
    _exit_with(CRASH)
    try:
        main()
    except SystemExit as stop:
        _exit_with(int(stop.code or 0))
        raise


def _exit_with(status: int) -> None:
    """Make C's `exit` give this status, whatever it is called with. The latest such request counts."""
    system = sys.platform != "win32" and ctypes.CDLL(None)
    if register := getattr(system, "__cxa_atexit", None):
        register(getattr(system, "_exit"), ctypes.c_void_p(status), None)  # noqa: B009


def main() -> None:
    """Run the command. Exit status 1 is reserved for a negative result, such as drift, so any crash is mapped to 3."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = CRASH
    try:
        try:
            app(prog_name="morrow")
        finally:
            sys.stdout.flush()
    except NegativeResult:
        status = NEGATIVE
    except SystemExit as stop:
        status = CRASH if stop.code == NEGATIVE or isinstance(stop.code, str) else stop.code or 0
    except InputError as error:
        status = BAD_INPUT
        note(f"Error: {error}")
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in _BAD_PATH | _NOT_PERMITTED:
            status = BAD_INPUT
            note(f"Error: {error}. Check the path and its permissions.")
        elif is_out_of_resources(error):
            note(f"Error: the machine ran out of memory or disk space ({first_line(error) or type(error).__name__}).")
        else:
            note(f"{traceback.format_exc()}Error: Morrow failed unexpectedly, and gave no result.")
    finally:
        sys.exit(status)  # also if the message cannot be written
