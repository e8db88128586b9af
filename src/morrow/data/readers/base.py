"""The interface that all readers share."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from morrow.data.readers.file import File
from morrow.data.table import Table

PART = 8192  # rows per part when a file is streamed


class Request(NamedTuple):
    expected: Collection[str]  # column names that may be needed, normalised by `plain`
    rows: int = 256  # rows per part; small parts are freed before the garbage collector has to scan them
    streamed: bool = False  # parts are used one by one, so each needs every column and the file may be any size
    git_times: bool = False
    encoding: str | None = None
    asked: Mapping[str, Sequence[str]] = {}  # the columns that the user named, by role
    hints: Mapping[str, Sequence[str]] = {}  # the columns that a model was trained on, by role


Reader = Callable[[File, Request], Iterator[Table]]
"""A reader yields a file's rows as one or more tables, any of which may be empty."""


def batches[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield lists of `size` items, and finally a shorter list, which may be empty."""
    items = iter(items)
    while len(batch := list(islice(items, size))) == size:
        yield batch
    yield batch
