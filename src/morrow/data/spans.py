"""Builds spans from character offsets, from tokens with tags, or from labelled segments of text."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeGuard

import numpy as np

from morrow.data.corpus import Span
from morrow.data.roles import slot_name
from morrow.data.table import is_blank
from morrow.errors import InputError, quote


def from_offsets(text: str, cell: Any) -> tuple[Span, ...]:
    """Return the sorted, trimmed spans of a cell such as `[{"start": 5, "end": 12, "label": "artist"}]`."""
    spans = []
    for item in as_list(cell, "spans"):
        keyed = isinstance(item, Mapping)
        parts = [item.get(key, item.get(f"{key}_offset")) for key in Span._fields] if keyed else item
        start, end, label = parts if isinstance(parts, list | tuple) and len(parts) == 3 else (None,) * 3
        if not (_is_offset(start) and _is_offset(end)) or is_blank(label):
            raise InputError(f'found the span {quote(item)}. Write {{"start": 5, "end": 12, "label": "artist"}}.')
        if not 0 <= start < end <= len(text) or not text[start:end].strip():
            raise InputError(
                f"the span {start}..{end} covers nothing, or lies outside a text of {len(text)} characters. "
                "Count code points from 0, with the end exclusive."
            )
        if keyed and item.get("text") not in (None, text[start:end]):
            raise InputError(
                f"the span {start}..{end} covers {quote(text[start:end])}, not {quote(item['text'])}. "
                "Count code points, not bytes or UTF-16 units."
            )
        slot = slot_name(str(label).strip(), item if keyed else {})
        spans.append(trimmed(text, Span(int(start), int(end), slot)))
    spans = sorted(set(spans))
    for first, second in pairwise(spans):
        if second.start < first.end:
            both = f"{first.start}..{first.end} and {second.start}..{second.end}"
            raise InputError(f"the spans {both} overlap. Keep one.")
    return tuple(spans)


def _is_offset(value: Any) -> TypeGuard[int]:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def from_tags(text: str, tokens: Sequence[str], tags: Sequence[str]) -> tuple[str, tuple[Span, ...]]:
    """Return the text and its spans. If the tokens do not match `text`, the text is the tokens joined by spaces."""
    if len(tokens) != len(tags):
        raise InputError(f"{len(tokens)} tokens but {len(tags)} tags. Give one tag for each token.")
    starts = _find_tokens(text, tokens)
    if starts is None:
        text, starts = " ".join(tokens), [0, *accumulate(len(token) + 1 for token in tokens)]
    spans = [Span(starts[first], starts[last] + len(tokens[last]), name) for first, last, name in chunks(tags)]
    return text, tuple(trimmed(text, span) for span in spans if text[span.start : span.end].strip())


def from_segments(segments: Sequence[tuple[str, str]]) -> tuple[str, tuple[Span, ...]]:
    """Join (text, slot) segments, and return the text with a span for each segment that names a slot."""
    text, ends = "".join(value for value, _ in segments), accumulate(len(value) for value, _ in segments)
    return text, tuple(
        trimmed(text, Span(end - len(value), end, slot))
        for (value, slot), end in zip(segments, ends, strict=True)
        if slot and value.strip()
    )


def written(spans: Iterable[Span]) -> list[dict[str, Any]]:
    """Return spans as the list of dicts that `from_offsets` reads."""
    return [{"start": start, "end": end, "label": name} for start, end, name in spans]


def is_tag(tag: str) -> bool:
    return tag == "O" or (len(tag) > 2 and tag[0] in "BIESLU" and tag[1] in "-_")


def are_tags(cells: Iterable[Any]) -> bool:
    """Return whether every non-blank cell is a list of tags, and at least one tag is not O."""
    tags = (str(tag) for cell in cells if not is_blank(cell) for tag in as_list(cell, "tags"))
    named = (tag for tag in tags if tag != "O")
    try:
        return is_tag(next(named, "")) and all(map(is_tag, named))
    except InputError:
        return False


def chunks(tags: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Yield the first index, last index and slot name of each chunk in IO, BIO, BIOES or BILOU tags."""
    first, current = 0, ""
    for index, tag in enumerate([*map(str.strip, tags), "O"]):
        prefix, name = tag[:1], tag[2:]
        if not is_tag(tag):
            raise InputError(f"found the tag {quote(tag)}. Write tags as O, B-name and I-name.")
        if current and (name != current or prefix in "BSU"):
            yield first, index - 1, current
            current = ""
        if not current:
            first, current = index, name
        if prefix in "ELSU":
            yield first, index, current
            current = ""


def as_list(cell: Any, what: str) -> list[Any]:
    """Return a cell as a list. A string is parsed as JSON or, for tokens and tags, may be split at spaces."""
    if isinstance(cell, str):
        try:
            parsed = json.loads(cell)
        except ValueError, RecursionError:
            parsed = None
        if isinstance(parsed, list):
            return parsed
        if what != "spans" and not cell.startswith(("['", '["')):
            return cell.split()
    if not isinstance(cell, list | tuple):
        raise InputError(f"found {quote(cell)} as the {what}. Write them as a JSON list.")
    return list(cell)


def _find_tokens(text: str, tokens: Sequence[str]) -> list[int] | None:
    """Return each token's offset, or None if the text holds anything but the tokens and whitespace."""
    starts, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        starts.append(start)
        end = start + len(token)
    return None if text[end:].strip() else starts


def trimmed(text: str, span: Span) -> Span:
    """Return the span without whitespace at its ends, and with its slot name in Unicode form NFC."""
    covered = text[span.start : span.end]
    start = span.end - len(covered.lstrip())
    return Span(start, start + len(covered.strip()), unicodedata.normalize("NFC", span.label))
