"""What a reader is given, and what it returns."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from morrow.data.readers.file import File
from morrow.data.table import Table

PART = 8192  # rows

T = TypeVar("T")


class Request(NamedTuple):
    expected: Collection[str]  # the plain names of the columns that may be wanted
    rows: int = 256  # in a part; so few are freed before the garbage collector has to walk them
    streamed: bool = False  # the parts are used one by one, so each needs every column and the file may be any size
    git_times: bool = False
    encoding: str | None = None


Reader = Callable[[File, Request], Iterator[Table]]
"""Yields a file's rows in one table or in several parts. There is always one, and any may be empty."""


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of `size` items, and then a shorter one, which may be empty."""
    items = iter(items)
    while len(batch := list(islice(items, size))) == size:
        yield batch
    yield batch
