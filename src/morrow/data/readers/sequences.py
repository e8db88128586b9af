"""A folder of `seq.in`, `seq.out` and `label`: line by line, the tokens, their tags and the intent."""

from collections.abc import Callable
from pathlib import Path

from morrow.data.readers.decoding import decode
from morrow.data.table import Table
from morrow.errors import InputError, listing

TOKENS = "seq.in"
_FILES = {"tokens": TOKENS, "tags": "seq.out", "label": "label"}


def read_sequence_folder(folder: Path, read_bytes: Callable[[Path], bytes]) -> Table:
    if not (folder / TOKENS).is_file():
        parts = sorted(path.parent.name for path in folder.glob(f"*/{TOKENS}"))
        remedy = f"Give one of its parts: {listing(parts)}." if parts else "Give a data file, or a folder with one."
        raise InputError(f"{folder} is a folder without {TOKENS}. {remedy}")
    columns: dict[str, list] = {}
    for role, name in _FILES.items():
        if (folder / name).is_file():
            lines = decode(read_bytes(folder / name))[0].rstrip().split("\n")
            columns[role] = [line.strip() if role == "label" else line.split() or None for line in lines]
            if len(lines) != len(columns["tokens"]):
                raise InputError(
                    f"{folder / name} has {len(lines)} lines and {TOKENS} has {len(columns['tokens'])}. "
                    "Give each file one line for each text."
                )
    return Table(str(folder / TOKENS), columns, list(range(1, len(columns["tokens"]) + 1)), "line")
