"""The one error that Morrow raises on purpose, and the wording of messages."""

import errno
from collections.abc import Iterable

_EXHAUSTED = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EMFILE, errno.ENFILE}
# How ONNX Runtime, PyTorch, Python and the dynamic loader say that memory ran out.
_NO_MEMORY = ("bad_alloc", "allocate memory", "can't start new thread", "failed to map segment")


class InputError(ValueError):
    """Bad input or usage. The message says what was found, where, and what to do."""


class Quotation(str):
    """A note that quotes a user's text. It is shown, but never saved with a model or a report."""


def is_lack_of_resources(error: BaseException) -> bool:
    """Whether memory or the disk ran out, which is no fault of the input."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) in _EXHAUSTED:
        return True
    return any(words in str(error) for words in _NO_MEMORY)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names for a message."""
    quoted = [quote(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def quote(value: object, most: int = 60) -> str:
    """Show a user's value in a message: short, on one line, without control characters."""
    text = str(value)
    return repr(text if len(text) <= most else text[:most] + "...")


def first_line(error: BaseException) -> str:
    """The gist of another library's error."""
    return str(error).strip().partition("\n")[0]


def count(number: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
