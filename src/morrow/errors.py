"""The one error that Morrow raises on purpose."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or usage. The message says what was found, where, and what to do."""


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
