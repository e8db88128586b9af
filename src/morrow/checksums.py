"""SHA-256 hashes for naming cache entries and for detecting changed files."""

import hashlib
import json
import mmap
import shutil
import zipfile
from pathlib import Path
from typing import Any

from morrow.errors import InputError

Checksum = dict[str, Any]  # bytes and sha256


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def checksum(content: Path | bytes) -> Checksum:
    """Return the size and SHA-256 hash. A file is memory-mapped, so that one call hashes it without the GIL."""
    if isinstance(content, bytes):
        return {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    if not content.stat().st_size:
        return checksum(b"")
    with content.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        return {"bytes": len(mapped), "sha256": hashlib.sha256(mapped).hexdigest()}


def first_altered(folder: Path, checksums: dict[str, Checksum]) -> str | None:
    """Return the name of the first file that is missing or does not match its checksum, or None."""
    for name, expected in checksums.items():
        path = folder / name
        if not path.is_file() or path.stat().st_size != expected["bytes"] or checksum(path) != expected:
            return name
    return None


def copy_unaltered(source: Path, folder: Path, checksums: dict[str, Checksum]) -> None:
    """Copy files from the cache, and raise if any has changed since the model was made from it."""
    for name in checksums:
        shutil.copyfile(source / name, folder / name)
    if altered := first_altered(folder, checksums):
        raise InputError(f"{source / altered} has changed since this model was made. Train it again.")


def is_intact_zip(path: Path) -> bool:
    """Verify the checksums in a zip archive, which PyTorch and NumPy write but do not always check."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except OSError, EOFError, RuntimeError, zipfile.BadZipFile:
        return False
