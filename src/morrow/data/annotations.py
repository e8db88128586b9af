"""Reads each row's spans, from columns of offsets or tags or from inline markup in the text."""

from collections.abc import Mapping, Sequence
from typing import Any

from morrow.data import markup, spans
from morrow.data.cells import as_text
from morrow.data.corpus import Span
from morrow.data.table import Table, filled, is_blank, plain
from morrow.errors import InputError, quote

Annotated = list[tuple[Span, ...] | None]

# If fewer than 5% of rows seem to have markup, it is plain text. From 25% it is markup, and in between it is ambiguous.
MIN_AMBIGUOUS_SHARE, MIN_MARKUP_SHARE = 0.05, 0.25
# It is also ambiguous above 25% if it nearly always starts the text, as in `[fix](planner) Handle empty plans`.
MIN_PREFIX_SHARE, MIN_PREFIXES = 0.9, 10


def annotations(
    table: Table, texts: list[str], cells: Mapping[str, list[Any]], broken: list[str] | None
) -> tuple[list[str], Annotated]:
    """Return each row's text, built from its tokens if need be, and its spans. `cells` holds the columns by role.

    If `broken` is a list, errors are appended to it instead of raised, and those rows count as not annotated.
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


def has_markup(
    table: Table, texts: list[str], annotated: Annotated, task: str | None, hints: Mapping[str, Sequence[str]]
) -> bool:
    """Return whether `[text](slot)` is markup in the rows without spans. `hints` are a model's training columns."""
    bare, mixed = _bare_rows(table, annotated)
    marked = {row: start for row in bare if (start := markup.first_offset(texts[row])) is not None}
    if not marked or task in ("spans", "both") or "markup" in hints:
        return bool(marked)
    if len(marked) < MIN_AMBIGUOUS_SHARE * len(bare):
        return False
    prefixes = sum(start == 0 for start in marked.values())
    if len(marked) >= MIN_MARKUP_SHARE * len(bare) and prefixes < max(MIN_PREFIX_SHARE * len(marked), MIN_PREFIXES):
        return True
    if task == "label":
        return False
    if hints or mixed:  # a model with slots, or a table whose other rows have spans
        return True
    row = next(iter(marked))
    raise InputError(
        f"{table.where(row)}: {quote(texts[row][marked[row] :], 40)} may be markup for a span or plain text, "
        f"as in {len(marked) / len(bare):.0%} of the rows. "
        "Give --task label to keep the texts as they are, or --task both or --task spans to learn the spans."
    )


def from_markup(
    table: Table, texts: list[str], annotated: Annotated, strict: bool, broken: list[str] | None
) -> tuple[list[str], Annotated]:
    """Parse the markup of rows without spans. If other rows have spans, a row without markup stays unannotated."""
    texts, annotated = list(texts), list(annotated)
    bare, mixed = _bare_rows(table, annotated)
    for row in bare:
        missed = strict and markup.near_miss(texts[row])
        texts[row], found = markup.parse(texts[row])
        if missed:
            remedy = 'Write a span as [Oslo](city) or [Oslo]("from.city"), and plain text as ["[a](b c)"]("").'
            _report(f"{table.where(row)}: {quote(missed)} is not markup. {remedy}", broken)
        elif found or not mixed:
            annotated[row] = found
    return texts, annotated


def _bare_rows(table: Table, annotated: Annotated) -> tuple[list[int], bool]:
    """Among the rows that may hold markup, return those without spans, and whether any others have spans."""
    rows = [row for row, verbatim in enumerate(table.verbatim or [False] * len(annotated)) if not verbatim]
    bare = [row for row in rows if annotated[row] is None]
    return bare, len(bare) < len(rows)


def unread_notes(table: Table) -> list[str]:
    """Return a note for each column that seems to hold spans, for a table in which no spans were found."""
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
