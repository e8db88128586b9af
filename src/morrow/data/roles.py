"""Entity roles and groups. Each combination is learned and scored as a slot of its own, such as `city[role=to]`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from morrow.data.cells import as_label
from morrow.data.corpus import Corpus, objects

KINDS = ("role", "group")
_SLOT = re.compile(r"(?P<label>.+?)(?:\[role=(?P<role>[^\[\]]+)\])?(?:\[group=(?P<group>[^\[\]]+)\])?", re.DOTALL)


def slot_name(entity: str, attributes: Mapping[str, Any]) -> str:
    """Return the slot for an entity with the `role` and `group` among `attributes`, if it has them."""
    given = {kind: as_label(attributes[kind]) for kind in KINDS if isinstance(attributes.get(kind), str | int | float)}
    return entity + "".join(f"[{kind}={value}]" for kind, value in given.items() if value)


@lru_cache(4096)
def parts_of(slot: str) -> Mapping[str, str]:
    """Return a slot's entity as `label`, with its `role` and its `group` if it has them."""
    match = _SLOT.fullmatch(slot)
    return {kind: value for kind, value in match.groupdict().items() if value} if match else {"label": slot}


def entity_of(slot: str) -> str:
    return parts_of(slot)["label"]


def renamed(slot: str, mapping: Mapping[str, str]) -> str:
    """Return a slot's name under a label map, or '' if it is retired. An entry for `city` also renames its roles."""
    if slot in mapping:
        return mapping[slot]
    entity = mapping.get(entity_of(slot), entity_of(slot))
    return entity and slot_name(entity, parts_of(slot))


def roles_as_known(corpus: Corpus, known: Collection[str]) -> Corpus:
    """Return the rows without roles and groups if they are read for a model, whose names are `known`, that has none."""
    if not known or _has_roles(known) or not _has_roles(corpus.slot_names):
        return corpus
    spans = [row and tuple(span._replace(label=entity_of(span.label)) for span in row) for row in corpus.spans]
    message = "Left the entities' roles and groups unused, since the model has none. A newly trained model learns them."
    return replace(corpus, spans=objects(spans)).with_note(message)


def _has_roles(names: Collection[str]) -> bool:
    return any(entity_of(name) != name for name in names)
