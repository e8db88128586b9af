"""Spans from the forms in which rows carry them: offsets, tokens with tags, or pieces of text."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeGuard

import numpy as np

from morrow.data.corpus import Span
from morrow.data.table import is_blank
from morrow.errors import InputError, quote


def from_offsets(text: str, cell: Any) -> tuple[Span, ...]:
    """From `[{"start": 5, "end": 12, "label": "artist"}]`. White space at a span's ends is left out."""
    spans = []
    for item in as_list(cell, "spans"):
        parts = (
            [item.get(key, item.get(f"{key}_offset")) for key in Span._fields] if isinstance(item, Mapping) else item
        )
        start, end, label = parts if isinstance(parts, list | tuple) and len(parts) == 3 else (None,) * 3
        if not (_is_offset(start) and _is_offset(end)) or is_blank(label):
            raise InputError(f'found the span {quote(item)}. Write {{"start": 5, "end": 12, "label": "artist"}}.')
        if not 0 <= start < end <= len(text) or not text[start:end].strip():
            raise InputError(
                f"the span {start}..{end} covers nothing, or lies outside a text of {len(text)} characters. "
                "Count code points from 0, with the end exclusive."
            )
        if isinstance(item, Mapping) and item.get("text") not in (None, text[start:end]):
            raise InputError(
                f"the span {start}..{end} covers {quote(text[start:end])}, not {quote(item['text'])}. "
                "Count code points, not bytes or UTF-16 units."
            )
        spans.append(trimmed(text, Span(int(start), int(end), str(label).strip())))
    spans = sorted(set(spans))
    for first, second in pairwise(spans):
        if second.start < first.end:
            raise InputError(
                f"the spans {first.start}..{first.end} and {second.start}..{second.end} overlap. Keep one."
            )
    return tuple(spans)


def _is_offset(value: Any) -> TypeGuard[int]:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def from_tags(text: str, tokens: Sequence[str], tags: Sequence[str]) -> tuple[str, tuple[Span, ...]]:
    """The text and its spans. Where the tokens do not spell `text`, they are joined with spaces instead."""
    if len(tokens) != len(tags):
        raise InputError(f"{len(tokens)} tokens but {len(tags)} tags. Give one tag for each token.")
    starts = _find_tokens(text, tokens)
    if starts is None:
        text, starts = " ".join(tokens), [0, *accumulate(len(token) + 1 for token in tokens)]
    spans = [Span(starts[first], starts[last] + len(tokens[last]), name) for first, last, name in chunks(tags)]
    return text, tuple(trimmed(text, span) for span in spans if text[span.start : span.end].strip())


def from_pieces(pieces: Sequence[tuple[str, str]]) -> tuple[str, tuple[Span, ...]]:
    """The text that the pieces spell, and a span for each that has a slot's name."""
    text, ends = "".join(value for value, _ in pieces), accumulate(len(value) for value, _ in pieces)
    return text, tuple(
        trimmed(text, Span(end - len(value), end, slot))
        for (value, slot), end in zip(pieces, ends, strict=True)
        if slot and value.strip()
    )


def written(spans: Iterable[Span]) -> list[dict[str, Any]]:
    """As a cell that `from_offsets` reads."""
    return [{"start": start, "end": end, "label": name} for start, end, name in spans]


def is_tag(tag: str) -> bool:
    return tag == "O" or (len(tag) > 2 and tag[0] in "BIESLU" and tag[1] in "-_")


def are_tags(cells: Iterable[Any]) -> bool:
    """Whether a column holds a list of tags in each row that is not blank, and not only O."""
    tags = (str(tag) for cell in cells if not is_blank(cell) for tag in as_list(cell, "tags"))
    named = (tag for tag in tags if tag != "O")
    try:
        return is_tag(next(named, "")) and all(map(is_tag, named))
    except InputError:
        return False


def chunks(tags: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """The first position, last position and name of each run in IO, BIO, BIOES or BILOU tags."""
    first, current = 0, ""
    for place, tag in enumerate([*map(str.strip, tags), "O"]):
        prefix, name = tag[:1], tag[2:]
        if not is_tag(tag):
            raise InputError(f"found the tag {quote(tag)}. Write tags as O, B-name and I-name.")
        if current and (name != current or prefix in "BSU"):
            yield first, place - 1, current
            current = ""
        if not current:
            first, current = place, name
        if prefix in "ELSU":
            yield first, place, current
            current = ""


def as_list(cell: Any, what: str) -> list[Any]:
    """A list, or one that a table holds as JSON; tokens and tags may also be separated by spaces."""
    if isinstance(cell, str):
        try:
            parsed = json.loads(cell)
        except (ValueError, RecursionError):
            parsed = None
        if isinstance(parsed, list):
            return parsed
        if what != "spans" and not cell.startswith(("['", '["')):
            return cell.split()
    if not isinstance(cell, list | tuple):
        raise InputError(f"found {quote(cell)} as the {what}. Write them as a JSON list.")
    return list(cell)


def _find_tokens(text: str, tokens: Sequence[str]) -> list[int] | None:
    """Where each token starts, if nothing but white space lies between them."""
    starts, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        starts.append(start)
        end = start + len(token)
    return None if text[end:].strip() else starts


def trimmed(text: str, span: Span) -> Span:
    """Without white space at its ends. A name is one slot however its accents are stored."""
    covered = text[span.start : span.end]
    start = span.end - len(covered.lstrip())
    return Span(start, start + len(covered.strip()), unicodedata.normalize("NFC", span.label))
