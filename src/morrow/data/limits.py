"""How much Morrow reads. Each limit lies well above real use, and input past it is refused."""

from morrow.errors import InputError

MAX_BYTES = 2 << 30  # unpacked, of whatever is read whole
MAX_LINE = 50_000_000  # characters
MAX_CELLS = 100_000_000  # of a workbook's sheet or a Parquet file
MAX_DEPTH = 100  # lists and mappings inside each other
MAX_ALIASED = 10_000_000  # characters that YAML aliases repeat
MAX_TEXT = 100_000  # characters
MAX_LABELS = 1000
MAX_SLOTS = 250


def require_size(source: str, size: int, cells: int = 0) -> None:
    if size > MAX_BYTES or cells > MAX_CELLS:
        found = f"{MAX_BYTES >> 30} GiB" if size > MAX_BYTES else f"{MAX_CELLS:,} cells"
        raise InputError(f"{source} holds more than {found}. Use a sample, or fewer columns.")


def too_deep(where: str) -> InputError:
    return InputError(f"{where}: values are nested more than {MAX_DEPTH} deep. Remove or flatten that field.")
