"""Atomic writes: after a failure or a kill, a path holds either all of its old content or all of its new content."""

import ctypes
import errno
import glob
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from morrow.errors import InputError

PathLike = str | os.PathLike[str]

SETTLED_SECONDS = 5  # a staging folder that is this old has had time to take its lock
_AT_FDCWD, _EXCHANGE = -100, 2  # the second is RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix. On success, what was written there replaces `target`."""
    from filelock import FileLock

    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{target.name}.morrow-"
    for leftover in target.parent.glob(glob.escape(prefix) + "*"):
        with suppress(OSError):  # another run may be clearing it too
            if time.time() - leftover.stat().st_mtime > SETTLED_SECONDS and not is_held(leftover / "lock"):
                _clean_up(leftover, target)
    staging = Path(tempfile.mkdtemp(prefix=prefix, dir=target.parent))
    try:
        with FileLock(staging / "lock"):
            yield (new := staging / f"new{target.suffix}")
            _replace(new, target)
    finally:
        _clean_up(staging, target)


def is_held(lock: Path) -> bool:
    """Return whether a running process holds this lock."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def _replace(new: Path, target: Path) -> None:
    try:
        new.replace(target)
    except OSError as error:
        if not (new.is_dir() and target.is_dir()) or error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.EACCES):
            raise
        if not _exchange(new, target):
            target.rename(new.with_name("old"))
            new.rename(target)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders atomically through the C library. Return False if the system or file system cannot."""
    system, first, second = sys.platform != "win32" and ctypes.CDLL(None), bytes(one), bytes(other)
    if hasattr(system, "renameat2"):
        return system.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _EXCHANGE) == 0
    return hasattr(system, "renamex_np") and system.renamex_np(first, second, _EXCHANGE) == 0


def _clean_up(staging: Path, target: Path) -> None:
    if (staging / "old").exists() and not target.exists():
        (staging / "old").rename(target)
    shutil.rmtree(staging, ignore_errors=True)


def contents(folder: Path) -> set[str]:
    """Return the names in a folder, ignoring what file managers and killed runs leave behind."""
    return {path.name for path in folder.iterdir() if not path.match(".*.morrow-*")} - {".DS_Store", "Thumbs.db"}


def require_replaceable(target: Path) -> None:
    """Raise if `staged` could not write to `target`. Call this before long work, to fail early."""
    target = target.resolve()
    if os.path.ismount(target):
        raise InputError(f"{target} is a mount point, which cannot be replaced. Give --out a folder inside it.")
    parent = next(each for each in target.parents if each.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"Cannot write into {parent}. Give another --out.")


def is_free(folder: Path) -> bool:
    """Return whether `folder` is missing or empty, so that writing it would overwrite nothing."""
    return not folder.exists() or (folder.is_dir() and not contents(folder))


def to_json(value: Any) -> str:
    """Return indented JSON. NaN and infinity raise an error."""
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def read_marked_json(path: Path, kind: str) -> dict[str, Any] | None:
    """Return the content of a JSON file whose `format` is `kind`, or None for any other or unreadable file."""
    try:
        found = json.loads(path.read_bytes())
    except OSError, ValueError, RecursionError:
        return None
    return found if isinstance(found, dict) and found.get("format") == kind else None
