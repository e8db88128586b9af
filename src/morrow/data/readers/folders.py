"""Lists the data files in a folder, or those that match a pattern such as `exports/*.csv`."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from morrow.data.journal.file import is_journal
from morrow.data.readers.file import File
from morrow.data.readers.journal import read_journal
from morrow.data.readers.kinds import reader_for
from morrow.data.readers.rasa import holds_examples, read_rasa
from morrow.data.readers.sequences import TOKENS
from morrow.errors import InputError, listing

_WILDCARD = re.compile(r"[*?\[]")


def files_of(path: Path) -> dict[str, Path]:
    """Return the data files, keyed by their path relative to the folder or to the pattern's fixed prefix."""
    if path.is_dir():
        root, found = path, _with_rows(_rasa_project(path)) or _with_rows(_data_files(path.iterdir()))
    else:
        root = next(parent for parent in path.parents if not _WILDCARD.search(str(parent)))
        found = _with_rows(_matches(str(path)))
    if not found:
        raise _no_files_error(path)
    return {each.relative_to(root).as_posix(): each for each in found}


def journals_in(data: Any) -> list[Path]:
    """Return the journals among the files that a command would read for `data`."""
    if not isinstance(data, str | os.PathLike) or ((path := Path(data)) / TOKENS).is_file():
        return []
    files = files_of(path).values() if path.is_dir() or is_pattern(path) else [path]
    return [each for each in files if reader_for(each) is read_journal]


def _rasa_project(folder: Path) -> list[Path]:
    """Return a Rasa project's YAML files. A folder with other data files must have a project's layout to count."""
    has_data = (folder / "data").is_dir()
    laid_out = has_data or any((folder / name).exists() for name in ("domain.yml", "config.yml"))
    if not laid_out and any(reader_for(each) is not read_rasa for each in _data_files(folder.iterdir())):
        return []
    below = glob.escape(str(folder / "data" if has_data else folder))
    return [each for each in _matches(f"{below}/**/*.[yY]*[lL]") if reader_for(each) is read_rasa]


def is_pattern(path: Path) -> bool:
    return bool(_WILDCARD.search(str(path))) and not path.exists()


def _matches(pattern: str) -> list[Path]:
    return _data_files(map(Path, glob.iglob(pattern, recursive=True)))  # noqa: PTH207 - skips hidden folders


def _data_files(paths: Iterable[Path]) -> list[Path]:
    """Return the supported files in sorted order, without hidden files, workbooks' locks and other databases."""
    found = (path for path in paths if reader_for(path) and path.is_file() and not path.name.startswith((".", "~$")))
    return sorted(path for path in found if reader_for(path) is not read_journal or is_journal(path))


def _with_rows(paths: list[Path]) -> list[Path]:
    return [path for path in paths if reader_for(path) is not read_rasa or holds_examples(File(path))]


def _no_files_error(path: Path) -> InputError:
    if not path.is_dir():
        return InputError(f"{path} does not exist, and matches no data file. Check the path.")
    if parts := sorted(each.parent.name for each in path.glob(f"*/{TOKENS}")):
        return InputError(f"{path} is a folder without {TOKENS}. Give one of its subfolders: {listing(parts)}.")
    return InputError(f"{path} holds no data file. Give a file, or a pattern for subfolders such as '{path}/*/*.csv'.")
