"""Refuses cells that hold several labels, which would otherwise make one class of each combination."""

import re
from collections.abc import Callable, Collection, Sequence

from morrow.data.corpus import Corpus
from morrow.errors import InputError, quote

SEPARATORS = ",;|#\n"
ALSO_IN_NAMES = "/+& "  # these count only where most of the labels that have one are combinations
LEAST_COMBINATIONS = 2

# A list or an object as text, tags such as <a><b>, and words that doccano has joined.
_SEVERAL = re.compile(
    r"""\[[^,\]]*,.*\]|\[\d[\d.]*\s[\d.\s]*\]|\[\s*["'{].*\]|\{[^,:]*[,:].*\}|(?:<[^<>]+>){2,}|[^#]*\w#[^\W\d].*""",
    re.DOTALL,
)


def refuse_joined(corpus: Corpus, separator: str | None, known: Collection[str], where: Callable[[int], str]) -> None:
    """Without a `separator` the labels themselves must show one. A label that a model knows is one label."""
    names = corpus.label_names
    if separator is None:
        joined = set(filter(_SEVERAL.fullmatch, names)).union(
            *(_joined_by(each, names) for each in SEPARATORS + ALSO_IN_NAMES)
        )
    else:
        joined = {name for name in names if separator and len(_parts(name, separator)) > 1}
    if joined := joined.difference(known):
        row, label = next((row, label) for row, label in enumerate(corpus.labels) if label in joined)
        raise InputError(
            f"{where(row)}: {quote(label)} looks like a list of labels. Multi-label data is not supported: "
            "keep one a row. If each cell is one label as it is written, give --label-separator ''."
        )


def _joined_by(separator: str, names: Sequence[str]) -> set[str]:
    """The labels whose parts are labels in their own right.

    A part is one if it also stands alone, or comes first in one cell and later in another. In a hierarchy such as
    `billing/refund`, or a name such as `Parks, trees`, the parts keep their places.
    """
    split = {name: _parts(name.casefold(), separator) for name in names}
    several = {name: parts for name, parts in split.items() if len(parts) > 1}
    alone = {parts[0] for parts in split.values() if len(parts) == 1}
    moving = {parts[0] for parts in several.values()} & {part for parts in several.values() for part in parts[1:]}
    free = {name: [part in alone or part in moving for part in parts] for name, parts in several.items()}
    wholly, partly = ({name for name, parts in free.items() if enough(parts)} for enough in (all, any))
    if separator in ALSO_IN_NAMES:
        return wholly if moving and len(wholly) >= max(LEAST_COMBINATIONS, (len(several) + 1) / 2) else set()
    return partly if separator in ",;" and len(partly) >= LEAST_COMBINATIONS else wholly


def _parts(name: str, separator: str) -> list[str]:
    return list(filter(None, map(str.strip, name.split(separator))))
