"""Rejects cells that hold several labels. Otherwise each combination of labels would become a class."""

import re
from collections.abc import Callable, Collection, Sequence

from morrow.data.corpus import Corpus
from morrow.errors import InputError, quote

SEPARATORS = ",;|#\n"
WEAK_SEPARATORS = "/+& "  # common inside names, so they count only if most labels with one are combinations
MIN_COMBINATIONS = 2

# Matches a list or an object written as text, tags such as <a><b>, and doccano's a#b.
_SEVERAL = re.compile(
    r"""\[[^,\]]*,.*\]|\[\d[\d.]*\s[\d.\s]*\]|\[\s*["'{].*\]|\{[^,:]*[,:].*\}|(?:<[^<>]+>){2,}|[^#]*\w#[^\W\d].*""",
    re.DOTALL,
)


def refuse_joined(corpus: Corpus, separator: str | None, known: Collection[str], where: Callable[[int], str]) -> None:
    """Raise if a label that is not `known` joins several labels. If `separator` is None, it is auto-detected."""
    if joined := joined_labels(corpus.label_names, separator).difference(known):
        row, label = next((row, label) for row, label in enumerate(corpus.labels) if label in joined)
        raise InputError(
            f"{where(row)}: {quote(label)} looks like a list of labels. Multi-label data is not supported: "
            "keep one per row. If each cell is one label as it is written, give --label-separator ''."
        )


def joined_labels(names: Sequence[str], separator: str | None) -> set[str]:
    """Return those of the distinct labels `names` that join several labels."""
    if separator is not None:
        return {name for name in names if separator and len(_parts(name, separator)) > 1}
    return set(filter(_SEVERAL.fullmatch, names)).union(
        *(_joined_by(each, names) for each in SEPARATORS + WEAK_SEPARATORS)
    )


def _joined_by(separator: str, names: Sequence[str]) -> set[str]:
    """Return the labels that `separator` splits into parts that are labels themselves.

    A part is a label if it also occurs alone, or comes first in one cell and later in another. The parts of a
    hierarchy such as `billing/refund`, or of a name such as `Parks, trees`, always keep their positions.
    """
    split = {name: _parts(name.casefold(), separator) for name in names}
    several = {name: parts for name, parts in split.items() if len(parts) > 1}
    alone = {parts[0] for parts in split.values() if len(parts) == 1}
    reordered = {parts[0] for parts in several.values()} & {part for parts in several.values() for part in parts[1:]}
    is_label = {name: [part in alone or part in reordered for part in parts] for name, parts in several.items()}
    wholly, partly = ({name for name, parts in is_label.items() if enough(parts)} for enough in (all, any))
    if separator in WEAK_SEPARATORS:
        return wholly if reordered and len(wholly) >= max(MIN_COMBINATIONS, (len(several) + 1) / 2) else set()
    return partly if separator in ",;" and len(partly) >= MIN_COMBINATIONS else wholly


def _parts(name: str, separator: str) -> list[str]:
    return list(filter(None, map(str.strip, name.split(separator))))
