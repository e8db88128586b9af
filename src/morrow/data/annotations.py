"""The spans of every row of a table, from whichever columns hold them or from markup in its text."""

from collections.abc import Mapping
from typing import Any

from morrow.data import markup, spans
from morrow.data.cells import as_text
from morrow.data.corpus import Span
from morrow.data.table import Table, filled, is_blank, plain
from morrow.errors import InputError, quote

Annotated = list[tuple[Span, ...] | None]


def annotations(
    table: Table, texts: list[str], cells: Mapping[str, list[Any]], broken: list[str] | None
) -> tuple[list[str], Annotated]:
    """Each row's text, which tokens may spell, and its spans. `cells` holds the columns by their roles.

    Given a list `broken`, the messages on bad rows are added to it, and those rows count as not annotated.
    """
    texts, annotated, longest = list(texts), Annotated([None] * len(texts)), 0
    for row, (offsets, tokens, tags) in enumerate(zip(cells["spans"], cells["tokens"], cells["tags"], strict=True)):
        try:
            words = [] if is_blank(tokens) else [as_text(token) for token in spans.as_list(tokens, "tokens")]
            texts[row], longest = texts[row] or as_text(" ".join(words)), max(longest, len(words))
            if not is_blank(offsets):
                annotated[row] = spans.from_offsets(texts[row], offsets)
            elif not is_blank(tags):
                text, annotated[row] = spans.from_tags(texts[row], words, list(map(str, spans.as_list(tags, "tags"))))
                texts[row] = as_text(text)
        except InputError as error:
            _report(f"{table.where(row)}: {error}", broken)
    if longest == 1 and len(table) > 1 and any(str(tags).startswith("I-") for tags in cells["tags"]):
        raise InputError(
            f"{table.source} has one token in each row, and a row is read as a whole text. "
            "Save it as CoNLL: no header, a tab before each tag, and a blank line after each text."
        )
    return texts, annotated


def from_markup(
    table: Table, texts: list[str], annotated: Annotated, strict: bool, broken: list[str] | None
) -> tuple[list[str], Annotated]:
    """For the rows that no column annotates. Where columns annotate others, a text without markup stays open."""
    texts, annotated, mixed = list(texts), list(annotated), any(each is not None for each in annotated)
    for row in (row for row, each in enumerate(annotated) if each is None):
        missed = strict and markup.near_miss(texts[row])
        texts[row], found = markup.parse(texts[row])
        if missed:
            remedy = 'Write a span as [Oslo](city) or [Oslo]("from.city"), and plain text as ["[a](b c)"]("").'
            _report(f"{table.where(row)}: {quote(missed)} is not markup. {remedy}", broken)
        elif found or not mixed:
            annotated[row] = found
    return texts, annotated


def unread_notes(table: Table) -> list[str]:
    """For a table that gave no spans, on columns that seem to hold some."""
    remedies = {"entities": "Name it spans", "annotutt": "Remove the other text columns"}
    remedies |= dict.fromkeys(["tags", "nertags", "slots"], "Name it tags, beside a column of tokens")
    return [
        f"The column {quote(name)} was not read. {remedies[plain(name)]}, if it holds spans."
        for name, cells in table.columns.items()
        if plain(name) in remedies
        and (filled(cells) if plain(name) in ("entities", "annotutt") else spans.are_tags(cells))
    ]


def _report(message: str, broken: list[str] | None) -> None:
    if broken is None:
        raise InputError(message) from None
    broken.append(message)
