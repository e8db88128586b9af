"""Limits on the size of the input. They are far above normal use, and larger input is rejected."""

from morrow.errors import InputError

MAX_BYTES = 2 << 30  # decompressed size of anything that is read into memory at once
MAX_LINE = 50_000_000  # characters
MAX_CELLS = 100_000_000  # in one sheet of a workbook or one Parquet file
MAX_DEPTH = 100  # levels of nested lists and mappings
MAX_ALIASED = 10_000_000  # characters added by expanding YAML aliases
MAX_TEXT = 100_000  # characters
MAX_LABELS = 1000
MAX_SLOTS = 250
MAX_ENTRIES = 2_000_000  # in an entity list
MAX_PATTERNS = 1000  # regular expressions in an entity list
MAX_REPEATS = 100_000  # in a regular expression, with the counts of groups multiplied


def require_size(source: str, size: int, cells: int = 0) -> None:
    if size > MAX_BYTES or cells > MAX_CELLS:
        found = f"{MAX_BYTES >> 30} GiB" if size > MAX_BYTES else f"{MAX_CELLS:,} cells"
        raise InputError(f"{source} holds more than {found}. Use a sample, or fewer columns.")


def too_deep(where: str) -> InputError:
    return InputError(f"{where}: values are nested more than {MAX_DEPTH} deep. Remove or flatten that field.")
