"""Where Morrow keeps its cache, and how it writes so that a failure leaves the old thing whole."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]


def cache_folder(name: str) -> Path:
    """A folder in the cache: under `MORROW_CACHE` if that is set, else in the user's cache."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("MORROW_CACHE") or user_cache_path("morrow")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def staged(place: Path) -> Iterator[Path]:
    """Yield a free path beside `place`; the file or folder made there then takes its place."""
    place = place.resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    workshop = Path(tempfile.mkdtemp(prefix=f".{place.name}.", dir=place.parent))
    new, old = workshop / "new", workshop / "old"
    try:
        yield new
        if new.is_dir() and place.is_dir():
            place.rename(old)
        new.replace(place)
    finally:
        if old.exists() and not place.exists():
            old.rename(place)
        shutil.rmtree(workshop)


def contents(folder: Path) -> set[str]:
    """The names in a folder, less what file managers leave there."""
    return {path.name for path in folder.iterdir()} - {".DS_Store", "Thumbs.db"}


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
    except (OSError, ValueError):
        return None
    return found if isinstance(found, dict) and found.get("format") == kind else None
