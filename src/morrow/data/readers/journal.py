"""Reads a server's journal as data: every text, with the labels that feedback gave and none of the predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from morrow.data.columns import usual
from morrow.data.journal.rows import all_rows
from morrow.data.readers.base import Request
from morrow.data.readers.file import File
from morrow.data.table import Table, plain


def read_journal(file: File, request: Request) -> Iterator[Table]:
    return (named_like(part, [], request) for part in all_rows(file.path, request.rows))


def named_like(journal: Table, others: Sequence[str], request: Request) -> Table:
    """Give a journal's columns the names that the command looks for, among the columns of any `others` files.

    Where several text columns are joined, the first gets the whole text.
    """
    present, columns, unnamed = set(map(plain, others)), dict[str, list](), {}
    for role, cells in journal.columns.items():
        hinted = request.hints.get(role, ())
        fitting = hinted if not others or present.issuperset(map(plain, hinted)) else ()
        if names := request.asked.get(role) or fitting or usual(others, role)[:1]:
            columns |= {name: [None] * len(journal) for name in names} | {names[0]: cells}
        else:
            unnamed[role] = cells
    taken = set(map(plain, columns))
    return replace(journal, columns={role: cells for role, cells in unnamed.items() if role not in taken} | columns)
