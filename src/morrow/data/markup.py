"""Inline markup: `play [volbeat](artist)`. Offsets refer to the text without it.

Any other name is written in quotes, `[Oslo]("from.city")`, and then the value may be too, `["a [b]"]("song")`.
A quote inside quotes is doubled. An empty name makes no span, and so keeps text that looks like markup.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from morrow.data.corpus import Span
from morrow.data.spans import from_pieces

NO_LINK = "(?!https?:|mailto:|tel:)"

_MARKS = r"\u0300-\u036f\u0900-\u0eff"  # combining accents, and the scripts from India to Laos with their vowel signs
_NAME, _VALUE, _QUOTED = rf"[^\W\d][\w{_MARKS}-]*+", r"[^\[\]]++", r'"(?:[^"]|"")*+"'
# A bare name has no dot or slash, so a Markdown link is not markup. `(city:New York)` gives a value too.
# No part backtracks or runs past the next place where it could begin, so the time is linear.
_MARKUP = re.compile(
    rf"\[(?:(?P<quoted>{_QUOTED})(?=\]\({_QUOTED}\))|(?P<value>{_VALUE}))\]"
    rf"\((?:{NO_LINK}(?P<slot>{_NAME})(?::[^()\[\]]*+)?|(?P<name>{_QUOTED}))\)"
)
# What else looks like a span: a name with a space, a dotted name that ends unlike a file or host, or Rasa's JSON.
_NEAR_MISS = re.compile(rf'\[{_VALUE}\](?:\((?:\w++(?: \w++)++|(?:\w++\.)++(?![^\W_]{{1,7}}\))\w++)\)|\{{ ?"entity")')


def near_miss(marked: str) -> str | None:
    """The first piece that was probably meant as a span, and that `parse` leaves as text."""
    match = _NEAR_MISS.search(_MARKUP.sub(" ", marked)) if "]" in marked else None
    return match[0] if match else None


def first_offset(text: str) -> int | None:
    """Where a text's first markup begins, if it has any."""
    match = _MARKUP.search(text) if "](" in text else None
    return match.start() if match else None


def parse(marked: str) -> tuple[str, tuple[Span, ...]]:
    return unwrapped(marked, _MARKUP, _value_and_slot) if "](" in marked else (marked, ())


def write(text: str, spans: Iterable[Span]) -> str:
    """What `parse` reads as this text and these spans, which do not overlap or have white space at their ends."""
    ordered = tuple(sorted(Span(*span) for span in spans))
    pieces = list(_pieces(text, ordered))
    plain = "".join(_simply(value, slot) for value, slot in pieces)
    if parse(plain) == (text, ordered):
        return plain
    # A bracket in the text has combined with the markup.
    return "".join(_in_quotes(value, slot) if slot or "[" in value else value for value, slot in pieces)


def unwrapped(
    marked: str, pattern: re.Pattern[str], read: Callable[[re.Match[str]], tuple[str, str]]
) -> tuple[str, tuple[Span, ...]]:
    """The text and its spans for any kind of markup. `read` gives a match's value and slot."""
    pieces, end = [], 0
    for match in pattern.finditer(marked):
        pieces += [(marked[end : match.start()], ""), read(match)]
        end = match.end()
    return from_pieces([*pieces, (marked[end:], "")])


def _value_and_slot(match: re.Match[str]) -> tuple[str, str]:
    return match["value"] or _unquote(match["quoted"]), match["slot"] or _unquote(match["name"])


def _pieces(text: str, spans: Sequence[Span]) -> Iterator[tuple[str, str]]:
    done = 0
    for start, end, slot in spans:
        yield from ((text[done:start], ""), (text[start:end], slot))
        done = end
    yield text[done:], ""


def _simply(value: str, slot: str) -> str:
    if not slot:
        return _MARKUP.sub(lambda match: _in_quotes(match[0], ""), value)
    if not re.fullmatch(_VALUE, value):
        return _in_quotes(value, slot)
    return f"[{value}]({slot if re.fullmatch(_NAME, slot) else _quote(slot)})"


def _in_quotes(value: str, slot: str) -> str:
    return f"[{_quote(value)}]({_quote(slot)})"


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _unquote(quoted: str) -> str:
    return quoted[1:-1].replace('""', '"')
