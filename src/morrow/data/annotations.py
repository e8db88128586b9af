"""The spans of every row of a table, from whichever columns hold them."""

from collections.abc import Mapping
from typing import Any

from morrow.data import spans
from morrow.data.cells import as_text
from morrow.data.corpus import Span
from morrow.data.table import Table, is_blank
from morrow.errors import InputError


def annotations(
    table: Table, texts: list[str], cells: Mapping[str, list[Any]], broken: list[str] | None
) -> tuple[list[str], list[tuple[Span, ...] | None]]:
    """Each row's text, which tokens may spell, and its spans. `cells` holds the columns by their roles.

    Given a list `broken`, the messages on bad rows are added to it, and those rows count as not annotated.
    """
    texts, annotated = list(texts), list[tuple[Span, ...] | None]([None] * len(texts))
    for row, (offsets, tokens, tags) in enumerate(zip(cells["spans"], cells["tokens"], cells["tags"], strict=True)):
        try:
            words = [] if is_blank(tokens) else [as_text(token) for token in spans.as_list(tokens, "tokens")]
            texts[row] = texts[row] or as_text(" ".join(words))
            if not is_blank(offsets):
                annotated[row] = spans.from_offsets(texts[row], offsets)
            elif not is_blank(tags):
                text, annotated[row] = spans.from_tags(texts[row], words, list(map(str, spans.as_list(tags, "tags"))))
                texts[row] = as_text(text)
        except InputError as error:
            if broken is None:
                raise InputError(f"{table.where(row)}: {error}") from None
            broken.append(f"{table.where(row)}: {error}")
    return texts, annotated
