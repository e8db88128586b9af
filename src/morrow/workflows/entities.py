"""The entity list that `train` saves with a model: the training data's own items, and those of --entities."""

from morrow.data.corpus import Corpus
from morrow.data.entities import EntityList, require_limits
from morrow.errors import listing
from morrow.model.entity_file import FROM_DATA, ModelEntities
from morrow.model.entity_index import given_entities
from morrow.progress import note
from morrow.settings import Settings
from morrow.tasks.gazetteer import unknown_slots


def training_entities(rows: Corpus, settings: Settings) -> ModelEntities | None:
    """Return the list, or None if there is none. Call this before training, so that a bad list is refused at once."""
    unknown = unknown_slots(rows.entries, rows.slot_names, rows.label_map)
    own = [entry for entry in dict.fromkeys(rows.entries) if entry[0] not in unknown] if rows.slot_names else []
    if unknown and rows.slot_names:
        note(f"Left the lookup and regex items {listing(unknown)} unused, since no example has such an entity.")
    elif rows.entries and not rows.slot_names:
        note("Left the lookup, regex and synonym items unused, since the model will have no slots.")
    entities = ModelEntities(rows.source, own, unhashed={FROM_DATA: own})
    if settings.entities is not None:
        given = given_entities(settings.entities, rows.slot_names, rows.label_map, settings.encoding)
        entities = entities.with_file(given)
    elif not own:
        return None
    require_limits(EntityList(entities.source, entities.entries))
    return entities
