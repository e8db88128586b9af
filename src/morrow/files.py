"""How Morrow writes, so that a failure or a kill leaves the old thing or the new one, whole."""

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

SETTLED_SECONDS = 5  # by which a new workshop surely holds its lock
_HERE, _EXCHANGE = -100, 2  # Linux's AT_FDCWD; its RENAME_EXCHANGE and macOS's RENAME_SWAP


@contextmanager
def staged(place: Path) -> Iterator[Path]:
    """Yield a free path beside `place`, with its suffix; the file or folder made there then takes its place."""
    from filelock import FileLock

    place = place.resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{place.name}.morrow-"
    for left in place.parent.glob(glob.escape(prefix) + "*"):
        with suppress(OSError):  # another run may be clearing it too
            if time.time() - left.stat().st_mtime > SETTLED_SECONDS and not is_held(left / "lock"):
                _clear(left, place)
    workshop = Path(tempfile.mkdtemp(prefix=prefix, dir=place.parent))
    try:
        with FileLock(workshop / "lock"):
            yield (new := workshop / f"new{place.suffix}")
            _replace(new, place)
    finally:
        _clear(workshop, place)


def is_held(lock: Path) -> bool:
    """Whether a living process holds this lock."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def _replace(new: Path, place: Path) -> None:
    try:
        new.replace(place)
    except OSError as error:
        if not (new.is_dir() and place.is_dir()) or error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.EACCES):
            raise
        if not _exchange(new, place):
            place.rename(new.with_name("old"))
            new.rename(place)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step. Python has no call for it, and some file systems cannot."""
    system, first, second = sys.platform != "win32" and ctypes.CDLL(None), bytes(one), bytes(other)
    if hasattr(system, "renameat2"):
        return system.renameat2(_HERE, first, _HERE, second, _EXCHANGE) == 0
    return hasattr(system, "renamex_np") and system.renamex_np(first, second, _EXCHANGE) == 0


def _clear(workshop: Path, place: Path) -> None:
    if (workshop / "old").exists() and not place.exists():
        (workshop / "old").rename(place)
    shutil.rmtree(workshop, ignore_errors=True)


def contents(folder: Path) -> set[str]:
    """The names in a folder, less what file managers and killed runs leave there."""
    return {path.name for path in folder.iterdir() if not path.match(".*.morrow-*")} - {".DS_Store", "Thumbs.db"}


def require_replaceable(place: Path) -> None:
    """Before long work, refuse a place where `staged` would fail."""
    place = place.resolve()
    if os.path.ismount(place):
        raise InputError(f"{place} is a mount point, which cannot be replaced. Give --out a folder inside it.")
    parent = next(each for each in place.parents if each.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"Cannot write into {parent}. Give another --out.")


def is_free(folder: Path) -> bool:
    """Whether nothing would be lost by writing a folder here."""
    return not folder.exists() or (folder.is_dir() and not contents(folder))


def to_json(value: Any) -> str:
    """Strict, readable JSON."""
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def marked(path: Path, kind: str) -> dict[str, Any] | None:
    """The content of a JSON file whose `format` is `kind`; None for anything else."""
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) and found.get("format") == kind else None
