"""`forget` erases rows from a journal, whether or not a server is writing to it."""

import errno
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from morrow.data.cells import as_text
from morrow.data.journal.file import require_journal
from morrow.data.journal.store import NotErased, Store, is_disk_full
from morrow.errors import InputError


def forget(path: Path, ids: Iterable[str | int]) -> int:
    require_journal(path)
    try:
        with closing(Store(path)) as store:
            return store.forget(map(as_text, ids))
    except NotErased:
        raise InputError(
            f"The rows of {path} are deleted, but not yet erased, because a program is reading it. Run this again."
        ) from None
    except sqlite3.Error as error:
        if is_disk_full(error):
            raise OSError(errno.ENOSPC, str(error)) from None
        raise InputError(f"{path} cannot be changed ({error}). Run this again, as the journal's owner.") from None
