"""Which rows have which words, in any script."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import regex
from scipy import sparse

from morrow.encoders.words import UNSPACED

LEAST_ROWS = 5
_TERM = regex.compile(rf"(?V1)([{UNSPACED}][{UNSPACED}\p{{M}}ー]*)|[\w--[{UNSPACED}]]+|\p{{Extended_Pictographic}}")


def terms(text: str) -> set[str]:
    """Words and emoji, apart from numbers. Where a script has no spaces, each pair of characters."""
    found: set[str] = set()
    for match in _TERM.finditer(unicodedata.normalize("NFKC", text).lower()):
        if match[1] and len(marks := regex.findall(r"\X", match[1])) > 1:
            found.update(map(str.__add__, marks, marks[1:]))
        elif not match[0].isdecimal():
            found.add(match[0][:40])
    return found


def common_terms(rows: Iterable[set[str]]) -> list[str]:
    return sorted(term for term, size in Counter(term for row in rows for term in row).items() if size >= LEAST_ROWS)


def membership(rows: Sequence[Iterable[str]], names: Sequence[str]) -> sparse.csr_array:
    """[rows, names]."""
    place = {name: at for at, name in enumerate(names)}
    cells = np.array(
        [(row, place[name]) for row, own in enumerate(rows) for name in own if name in place], int
    ).reshape(-1, 2)
    return sparse.csr_array((np.ones(len(cells)), cells.T), shape=(len(rows), len(names)))
