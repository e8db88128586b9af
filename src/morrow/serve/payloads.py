"""Resolves the payload of a Rasa button, such as `/inform{"city": "Oslo"}`, which names its intent and entities."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from morrow.serve.rasa import RasaEntity, RasaIntent, RasaParse, intent_of, rasa_parse

_PAYLOAD = re.compile(r"/(?P<name>[^{@]+)(?:@(?P<confidence>[\d.]+))?(?P<entities>\{.+\})?")
_INTENT_NAME = re.compile(r"[\w.+-]+")


def resolve_payload(text: str, labels: Sequence[str]) -> RasaParse | None:
    """Return the parse that a payload states, or None for any other text.

    Rasa accepts the intents of its domain, which has some without examples, such as `restart`. A model does not know
    those, so any single word is accepted too.
    """
    text = text.strip()
    if not (match := _PAYLOAD.match(text)):
        return None
    name = match["name"].strip()
    if not (_INTENT_NAME.fullmatch(name) or name in labels or name in map(intent_of, labels)):
        return None
    start, end = match.span("entities")
    entities = [
        RasaEntity(entity=entity, value=value, start=start, end=end, extractor="RegexMessageHandler")
        for entity, values in _json_object(match["entities"]).items()
        for value in (values if isinstance(values, list) else [values])
    ]
    intent = RasaIntent(name=intent_of(name), confidence=_confidence(match["confidence"]))
    return rasa_parse(text, [intent], entities, {name: 1.0})


def _confidence(written: str | None) -> float:
    """As in Rasa, a confidence is at most 1, and one that cannot be read is 0."""
    try:
        return min(float(written or 1), 1.0)
    except ValueError:
        return 0.0


def _json_object(written: str | None) -> dict[str, Any]:
    """As in Rasa, broken JSON gives no entities. Unlike `json`, this parser admits nothing that cannot be sent back."""
    try:
        return from_json(written or "{}", allow_inf_nan=False)
    except ValueError:
        return {}
