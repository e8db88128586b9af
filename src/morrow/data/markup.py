"""Inline markup: `play [volbeat](artist)`. Offsets refer to the text without it."""

import re
from collections.abc import Sequence

from morrow.data.corpus import Span
from morrow.data.spans import trimmed

USED_FROM = 0.05  # the share of rows with markup from which a file counts as marked up

# A slot's name has no dot or slash, so a Markdown link is not markup. `(city:New York)` gives a value too.
_MARKUP = re.compile(r"\[([^\[\]]+)\]\((?!https?:|mailto:|tel:)([^\W\d][\w-]*)(?::[^()\[\]]*)?\)")


def is_used(texts: Sequence[str], expected: bool) -> bool:
    """One marked row is enough where spans are expected."""
    marked = sum("](" in text and _MARKUP.search(text) is not None for text in texts)
    return marked >= max(1, 0 if expected else USED_FROM * len(texts))


def parse(marked: str) -> tuple[str, tuple[Span, ...]]:
    parts, spans, length = _MARKUP.split(marked), [], 0
    for before, value, slot in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        length += len(before) + len(value)
        if value.strip():
            spans.append(Span(length - len(value), length, slot))
    del parts[2::3]
    text = "".join(parts)
    return text, tuple(trimmed(text, span) for span in spans)
