"""A model's entity list, which users may edit. It is outside the model's checksums and does not affect its id.

`entities.origin.json` has a hash of each entry that `train` wrote. Comparing the two files gives the user's edits, so
that they can be applied to the next model's list, as in a three-way merge.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from morrow.data.entities import EntityList, read_entities
from morrow.data.entries import COLUMNS, Entry
from morrow.data.writers import write_sheet
from morrow.errors import count
from morrow.progress import note, notes

ENTITIES, ORIGIN = "entities.csv", "entities.origin.json"
FROM_DATA, FROM_FILE = "data", "file"  # an entry came from the training data's own items, or from --entities


@dataclass(frozen=True, eq=False, repr=False)
class ModelEntities:
    source: str
    entries: Sequence[Entry]
    # Predicting needs no hashes, so the content of ORIGIN is parsed, and newer entries are hashed, only on demand.
    origin: bytes = b""
    unhashed: Mapping[str, Sequence[Entry]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> ModelEntities | None:
        if not (folder / ENTITIES).exists():
            return None
        found, remarks = read_entities(folder / ENTITIES)
        notes(remarks)
        return cls(*found, (folder / ORIGIN).read_bytes() if (folder / ORIGIN).is_file() else b"")

    def write(self, folder: Path) -> None:
        entries = _distinct(self.entries)
        columns = {name: [entry[index] for entry in entries] for index, name in enumerate(COLUMNS)}
        write_sheet([columns], folder / ENTITIES, ".csv", "utf-8-sig")
        (folder / ORIGIN).write_bytes(_origin(self._hashes))

    @cached_property
    def _hashes(self) -> dict[str, set[str]]:
        """The hashes of each origin's entries. If they cannot be read, every entry counts as the user's and is kept."""
        try:
            saved = {name: set(map(str, own)) for name, own in json.loads(self.origin).items()}
        except ValueError, AttributeError, TypeError, RecursionError:
            saved = {}
        return saved | {name: set(map(_hash, own)) for name, own in self.unhashed.items()}

    def with_file(self, given: EntityList) -> ModelEntities:
        """Return the list with `given` in place of the entries that came from an earlier --entities."""
        replaced = self._hashes.get(FROM_FILE, set()) - self._hashes.get(FROM_DATA, set())
        kept = [entry for entry in self.entries if not replaced or _hash(entry) not in replaced]
        unhashed = {**self.unhashed, FROM_FILE: given.entries}
        return ModelEntities(given.source, [*kept, *given.entries], self.origin, unhashed)

    def replacing(self, old: ModelEntities) -> ModelEntities:
        """Return this list with the edits that were made to `old`, and with its --entities if this one has none."""
        inherited = {name: own for name, own in old._hashes.items() if name == FROM_FILE and name not in self._hashes}
        written, present = set().union(*old._hashes.values()), {_hash(entry): entry for entry in old.entries}
        deleted, outdated = written - present.keys(), written.difference(*inherited.values())
        kept = [entry for hashed, entry in present.items() if hashed not in outdated]
        own = [entry for entry in self.entries if not deleted or _hash(entry) not in deleted]
        added, removed = len(set(kept) - set(own)), len(self.entries) - len(own)
        if added or removed:
            left_out = f", and leaving out {removed:,} that it had deleted or changed" if removed else ""
            note(f"Keeping {count(added, 'row')} of {old.source}{left_out}. To start afresh, delete that file first.")
        return ModelEntities(old.source, [*own, *kept], _origin(self._hashes | inherited))


def _hash(entry: Entry) -> str:
    return hashlib.blake2s("\0".join(entry).encode(errors="replace"), digest_size=8).hexdigest()


def _origin(hashes: Mapping[str, set[str]]) -> bytes:
    return json.dumps({name: sorted(own) for name, own in hashes.items()}).encode()


def _distinct(entries: Sequence[Entry]) -> list[Entry]:
    """Keep the last copy of each entry, since a later entry overrides an earlier one."""
    return list(dict.fromkeys(reversed(entries)))[::-1]
