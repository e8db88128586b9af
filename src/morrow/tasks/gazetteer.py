"""Finds the entries of an entity list in a text, and gives a span its canonical value."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from morrow.data.corpus import normalised
from morrow.data.entries import Entry, compiled
from morrow.data.roles import entity_of, renamed
from morrow.data.spelling import matching
from morrow.errors import quote
from morrow.features.words import Offsets
from morrow.progress import note

PATTERN_SECONDS = 0.1  # for one pattern on one text


class Match(NamedTuple):
    first: int  # the index of its first word
    last: int
    slots: Sequence[int]
    key: str  # the listed value as it is compared, or '' for the match of a pattern
    canonical: str = ""  # of a pattern


class Gazetteer:
    """An index of the entries for a model's slots. An entry for `city` also holds for each role and group of `city`."""

    def __init__(self, entries: Sequence[Entry], slots: Sequence[str], label_map: Mapping[str, str] = {}) -> None:
        self._slots = _slots_by_name(entries, slots, label_map)
        self.unknown_slots = [name for name, own in self._slots.items() if not own]
        self._listed: dict[str, list[Entry]] = {}  # by key
        self._synonyms: dict[str, str] = {}
        self._patterns = []
        for key, entry in zip(_keys([entry[1] for entry in entries]), entries, strict=True):
            name, _, canonical, pattern = entry
            if not name:
                self._synonyms[key] = canonical
            elif self._slots[name] and pattern:
                self._patterns.append((self._slots[name], compiled(pattern), canonical))
            elif self._slots[name] and key:
                self._listed.setdefault(key, []).append(entry)
        for key, canonical in self._synonyms.items():  # the synonym of a listed value is listed too
            if names := dict.fromkeys(entry[0] for entry in self._listed.get(_key(canonical), ())):
                self._listed[key] = [*((name, "", "", "") for name in names), *self._listed.get(key, ())]
        self._sorted_keys = sorted(self._listed)
        self._too_slow: set[str] = set()

    def matches(self, text: str, words: Offsets) -> list[Match]:
        """Return every run of whole words that is listed or that a pattern matches. They may overlap."""
        return [*self._value_matches(text, words), *self._pattern_matches(text, words)]

    def without_listed(self, text: str, spans: Sequence[dict]) -> str:
        """Return the text without those of its predicted spans that are listed values."""
        for span in reversed(spans):
            if _key(span["text"]) in self._listed:
                text = text[: span["start"]] + text[span["end"] :]
        return text

    def value_of(self, text: str, slot: int, by_pattern: str = "") -> str:
        """Return a span's canonical value, or else its spelling in the list, or else its text."""
        key, canonical, spelling = _key(text), "", ""
        for name, value, own, _ in self._listed.get(key, ()):
            if slot in self._slots[name]:
                canonical, spelling = own or canonical, value
        return canonical or self._synonyms.get(key) or by_pattern or spelling or text

    def _value_matches(self, text: str, words: Offsets) -> Iterator[Match]:
        """Extend a run of words for as long as some key begins with it, which a binary search tells."""
        keys, folded = self._sorted_keys, _key(text)
        is_plain = text.isascii() and len(folded) == len(text)  # then each offset holds for the folded text too
        for first, (start, _) in enumerate(words if keys else ()):
            for last in range(first, len(words)):
                key = folded[start : words[last][1]] if is_plain else _key(text[start : words[last][1]])
                index = bisect_left(keys, key)
                if not key or index == len(keys) or not keys[index].startswith(key):
                    break
                if keys[index] == key:
                    yield Match(first, last, [slot for each in self._listed[key] for slot in self._slots[each[0]]], key)

    def _pattern_matches(self, text: str, words: Offsets) -> Iterator[Match]:
        if not self._patterns:
            return
        starting, ending = ({word[side]: index for index, word in enumerate(words)} for side in (0, 1))
        for slots, pattern, canonical in self._patterns:
            try:
                found = list(pattern.finditer(text, timeout=PATTERN_SECONDS, concurrent=False))
            except TimeoutError:
                found = []
                if pattern.pattern not in self._too_slow:
                    self._too_slow.add(pattern.pattern)
                    note(f"The pattern {quote(pattern.pattern)} is skipped where it takes too long. Simplify it.")
            for match in found:
                start, end = match.end() - len(match[0].lstrip()), match.start() + len(match[0].rstrip())
                if start < end and start in starting and end in ending:
                    yield Match(starting[start], ending[end], slots, "", canonical)


def unknown_slots(entries: Sequence[Entry], slots: Sequence[str], label_map: Mapping[str, str]) -> list[str]:
    """Return the slot names in a list that mean none of `slots`."""
    return [name for name, own in _slots_by_name(entries, slots, label_map).items() if not own]


def _key(text: str) -> str:
    """Return the form in which values are compared. Phones type a curly apostrophe where keyboards type a plain one."""
    return normalised(text).replace("’", "'")


def _keys(values: list[str]) -> list[str]:
    """Return each value's key. One call on the joined values is several times faster than one for each."""
    keys = _key("\0".join(values)).split("\0")
    return list(map(str.strip, keys)) if len(keys) == len(values) else list(map(_key, values))


def _slots_by_name(
    entries: Sequence[Entry], slots: Sequence[str], label_map: Mapping[str, str]
) -> dict[str, list[int]]:
    """Return the indices of the slots that each name means. It may be spelled differently, or predate the label map."""
    known = defaultdict(list)
    for index, slot in enumerate(slots):
        for name in {slot, entity_of(slot)}:
            known[name].append(index)
    names = sorted({entry[0] for entry in entries} - {""})
    mapped = {name: name if name in known else renamed(name, label_map) for name in names}
    spelled = matching(mapped.values(), known)
    return {name: known.get(spelled.get(new, new), []) for name, new in mapped.items()}
