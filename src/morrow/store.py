"""The cache folder. When the last run that uses it ends, the least recently used entries over its cap are evicted."""

import atexit
import os
import shutil
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from morrow.checksums import checksum, digest
from morrow.errors import InputError, quote
from morrow.files import is_held

KINDS = ("encoders", "embeddings", "fingerprints", "runs", "chains", "scores", "parcels")
DEFAULT_CAP_GB = 20.0

_leases: dict[Path, Any] = {}  # this process's lock on each cache that it uses


def location() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("MORROW_CACHE") or user_cache_path("morrow")).absolute()


def cap() -> float:
    """Return the cache's size limit in bytes."""
    given = os.environ.get("MORROW_CACHE_GB") or str(DEFAULT_CAP_GB)
    if not given.replace(".", "", 1).isdecimal():
        raise InputError(f"MORROW_CACHE_GB is {quote(given)}. Give a number of gigabytes, such as 20.")
    return float(given) * 1e9


def cache_entry(kind: str, name: str) -> Path:
    """Return the path of a cache entry and mark it as used. Nothing is evicted while this process runs."""
    root = location()
    _acquire_lease(root)
    (root / kind).mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        os.utime(root / kind / name)
    return root / kind / name


def usage() -> dict[str, Any]:
    root = location()
    sizes = {kind: sum(map(_size, _entries(root, [kind]))) for kind in KINDS}
    return {"folder": str(root), "bytes": sum(sizes.values()), "cap": cap(), "kinds": sizes}


def clear() -> None:
    """Delete everything that Morrow put in the cache folder, and nothing else."""
    if not _trim(location(), 0):
        raise InputError(f"Another run is using the cache {location()}. Clear it when that has ended.")


@cache
def _acquire_lease(root: Path) -> None:
    from filelock import FileLock

    max_bytes = cap()
    lease = FileLock(root / "users" / f"{uuid.uuid4().hex}.lock", thread_local=False)
    with _cache_lock(root):
        lease.acquire()
    _leases[root] = lease
    atexit.register(_release_lease, root, max_bytes)


def _release_lease(root: Path, max_bytes: float) -> None:
    with suppress(OSError):
        _leases.pop(root).release()
        _trim(root, max_bytes)


def _cache_lock(root: Path) -> Any:
    """Return the lock that keeps a run from starting to use the cache while it is being trimmed."""
    from filelock import FileLock

    (root / "users").mkdir(parents=True, exist_ok=True)
    return FileLock(root / "users" / "door")  # other versions that share the cache lock this same file


def _trim(root: Path, max_bytes: float) -> bool:
    """Evict entries until the cache fits in `max_bytes`. Return False, evicting nothing, if another run uses it."""
    if not root.exists():
        return True
    with _cache_lock(root):
        own = _leases[root].lock_file if root in _leases else None
        for lock in (root / "users").glob("*.lock"):
            if str(lock) != own:
                if is_held(lock):
                    return False
                lock.unlink(missing_ok=True)
        kept = 0
        for entry in sorted(_entries(root, KINDS), key=lambda entry: -entry.lstat().st_mtime):
            size = _size(entry)
            if kept + size <= max_bytes and max_bytes and not entry.name.startswith("."):  # a dot marks leftovers
                kept += size
            elif entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
    return True


def _entries(root: Path, kinds: Sequence[str]) -> list[Path]:
    """Return only the entries that have hash names, in case MORROW_CACHE is a folder with other files in it."""
    hashed = "[0-9a-f]" * 32 + "*"
    return [entry for kind in kinds for shape in (hashed, f".{hashed}") for entry in (root / kind).glob(shape)]


def _size(entry: Path) -> int:
    return sum(path.lstat().st_size for path in [entry, *entry.rglob("*")] if path.is_file())


def note_written(path: Path) -> None:
    """Record a file's checksum, so that `is_as_written` can later tell that nobody has edited it."""
    with suppress(OSError):  # without the record, the file counts as edited
        cache_entry("fingerprints", digest(checksum(path))).touch()


def is_as_written(path: Path) -> bool:
    return os.path.exists(location() / "fingerprints" / digest(checksum(path)))  # noqa: PTH110 - it never raises
