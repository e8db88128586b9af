"""Finds the words that have become more or less frequent, in any script."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import regex
from scipy import sparse

from morrow.drift_detection.proportions import frequency_changes
from morrow.drift_detection.samples import SIGNIFICANT, Samples
from morrow.features.words import UNSPACED

MIN_ROWS = 5  # a word in fewer rows is not tested
MIN_RATIO = 2  # the factor by which a word's frequency must grow or shrink to be significant
_TERM = regex.compile(rf"(?V1)([{UNSPACED}][{UNSPACED}\p{{M}}ー]*)|[\w--[{UNSPACED}]]+|\p{{Extended_Pictographic}}")


def terms(text: str) -> set[str]:
    """Return a text's words and emoji, without numbers. Scripts without spaces give character bigrams."""
    found: set[str] = set()
    for match in _TERM.finditer(unicodedata.normalize("NFKC", text).lower()):
        if match[1] and len(characters := regex.findall(r"\X", match[1])) > 1:
            found.update(map(str.__add__, characters, characters[1:], strict=False))
        elif not match[0].isdecimal():
            found.add(match[0][:40])
    return found


def word_changes(rows: Samples[list[set[str]]], permutations: np.ndarray, gap_years: float) -> list[dict[str, Any]]:
    """Return the terms whose change in frequency passes the permutation test, with the significant ones first."""
    sizes = Counter(term for row in (*rows.now, *rows.before) for term in row)
    names = sorted(term for term, size in sizes.items() if size >= MIN_ROWS)
    lines = frequency_changes(rows.each(lambda each: indicator_matrix(each, names)), names, permutations, gap_years)
    for line in lines:
        less, more = sorted([line["now"], line["before"]])
        if line["status"] == SIGNIFICANT and more < MIN_RATIO * less:
            line["status"] = "small"
    return sorted((line for line in lines if line["status"] != "noise"), key=lambda line: line["status"] != SIGNIFICANT)


def indicator_matrix(rows: Sequence[Iterable[str]] | np.ndarray, names: Sequence[str]) -> sparse.csr_array:
    """Return a [rows, names] indicator matrix of which row contains which name."""
    column = {name: at for at, name in enumerate(names)}
    pairs = [(row, column[name]) for row, own in enumerate(rows) for name in own if name in column]
    cells = np.array(pairs, int).reshape(-1, 2)
    return sparse.csr_array((np.ones(len(cells)), cells.T), shape=(len(rows), len(names)))
