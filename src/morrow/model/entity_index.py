"""Checks an entity list against a model's slots, and hands it to the model's decoder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from morrow.data.entities import EntityList, read_entities
from morrow.data.roles import entity_of
from morrow.errors import InputError, listing
from morrow.model.entity_file import ModelEntities
from morrow.model.predictor import Predictor
from morrow.progress import note, notes
from morrow.tasks.gazetteer import Gazetteer, unknown_slots

CACHED_VALUES = 100_000


def given_entities(data: Any, slots: Sequence[str], label_map: Mapping[str, str], encoding: str | None) -> EntityList:
    """Read --entities, and refuse a list that could have no effect on a model with these slots."""
    if not slots:
        raise InputError("--entities lists the values of slots, and the model has no slots. Leave it out.")
    given, remarks = read_entities(data, encoding)
    notes(remarks)
    unknown = unknown_slots(given.entries, slots, label_map)
    if unknown and all(entry[0] in unknown for entry in given.entries):
        raise InputError(f"{given.source} lists only {listing(unknown)}. {_remedy(slots)}")
    return given


def with_entity_list(predictor: Predictor, entities: ModelEntities | None, label_map: Mapping[str, str]) -> Predictor:
    """Return the predictor that decodes with this list in place of any other."""
    gazetteer, slots = None, predictor.slots
    if entities and slots:
        gazetteer = Gazetteer(entities.entries, slots, label_map)
        if unknown := gazetteer.unknown_slots:
            note(f"{entities.source}: the rows for {listing(unknown)} are not used. {_remedy(slots)}")
    unknown_share = (
        lru_cache(CACHED_VALUES)(predictor.novelty.unknown_share) if gazetteer and predictor.novelty else None
    )

    def listed(stage: Predictor) -> Predictor:
        network: Any = stage.network
        return replace(stage, network=replace(network, spans=network.spans.with_gazetteer(gazetteer, unknown_share)))

    first = predictor.first and predictor.first._replace(predictor=listed(predictor.first.predictor))
    return replace(listed(predictor), first=first)


def _remedy(slots: Sequence[str]) -> str:
    known = listing(dict.fromkeys(map(entity_of, slots)), 20)
    return f"The model's slots are {known}. Use those names, or train on examples of a new slot."
