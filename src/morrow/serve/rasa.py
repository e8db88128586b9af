"""The requests and responses of the routes that follow Rasa's HTTP API."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from morrow.data.roles import KINDS
from morrow.serve.requests import Text

FALLBACK_INTENT = "nlu_fallback"
MAX_INTENTS = 10  # in a ranking


class RasaMessage(BaseModel):
    text: Text
    token: Any = Field(default=None, description="The server's token, which Rasa's own client sends here.")
    message_id: Any = Field(default=None, description="With a journal, a string or an integer here is the row's id.")


class RasaIntent(BaseModel):
    name: str | None = Field(description=f"{FALLBACK_INTENT} below the threshold; null if the model has no labels.")
    confidence: float
    full_retrieval_intent_name: str | None = Field(default=None, description="Such as faq/price, for the intent faq.")


class RasaEntity(BaseModel):
    """Offsets count code points, and `end` is exclusive. An entity from a button's payload has no confidence."""

    entity: str
    value: Any
    start: int
    end: int
    extractor: str
    confidence_entity: float | None = None
    role: str | None = None
    confidence_role: float | None = None
    group: str | None = None
    confidence_group: float | None = None
    processors: list[str] = Field(default=[], description="Present if the value is not the text of the entity.")


class RasaParse(BaseModel):
    text: str
    intent: RasaIntent
    intent_ranking: list[RasaIntent] = Field(max_length=MAX_INTENTS)
    entities: list[RasaEntity]
    response_selector: dict[str, Any] = Field(default={}, description="Present if the model has retrieval intents.")
    id: str | int | None = Field(default=None, description="The id for /feedback. Present if there is a journal.")


class RasaVersion(BaseModel):
    version: str = Field(description="Morrow's version.")
    minimum_compatible_version: str = Field(description="The oldest version of Morrow whose models this one opens.")


class RasaStatus(BaseModel):
    model_file: str = Field(description="The name of the model's folder.")
    model_id: str
    num_active_training_jobs: int


def intent_of(label: str) -> str:
    """Return `faq` for the retrieval intent `faq/price`, and any other label as it is."""
    parts = label.split("/")
    return parts[0] if len(parts) == 2 and all(parts) else label


def to_rasa(record: dict[str, Any], probabilities: np.ndarray, labels: list[str], threshold: float | None) -> RasaParse:
    """Convert a prediction. As in Rasa, the fallback intent comes first, with the threshold as its confidence."""
    by_label, by_intent = dict(zip(labels, probabilities.tolist(), strict=True)), defaultdict[str, float](float)
    for label, probability in by_label.items():
        by_intent[intent_of(label)] += probability
    ranking = [RasaIntent(name=name, confidence=confidence) for name, confidence in _ranked(by_intent)]
    is_empty = not record["text"].strip()
    if ranking and threshold and (is_empty or ranking[0].confidence < threshold):
        ranking = [RasaIntent(name=FALLBACK_INTENT, confidence=threshold), *ranking][:MAX_INTENTS]
    elif is_empty:
        ranking = []
    return rasa_parse(record["text"], ranking, [_entity(span) for span in record["spans"]], by_label)


def rasa_parse(
    text: str, ranking: list[RasaIntent], entities: list[RasaEntity], by_label: Mapping[str, float]
) -> RasaParse:
    """Return the response, with a response selector for each retrieval intent among the labels."""
    intent = ranking[0].model_copy() if ranking else RasaIntent(name=None, confidence=0)
    parsed = RasaParse(text=text, intent=intent, intent_ranking=ranking, entities=entities)
    groups: dict[str, dict[str, float]] = defaultdict(dict)
    for label, probability in by_label.items():
        if (name := intent_of(label)) != label:
            groups[name][label] = probability
    if selectors := {name: _selector(group) for name, group in groups.items()}:
        parsed.response_selector = {"all_retrieval_intents": list(selectors), **selectors}
    if intent.name in selectors:
        intent.full_retrieval_intent_name = selectors[intent.name]["response"]["intent_response_key"]
    return parsed


def _selector(group: Mapping[str, float]) -> dict[str, Any]:
    """Rank one retrieval intent's labels, given that intent. Rasa looks up `utter_action` in its own domain."""
    total = sum(group.values()) or 1.0
    ranked = _ranked({label: probability / total for label, probability in group.items()})
    ranking = [{"intent_response_key": label, "confidence": confidence} for label, confidence in ranked]
    best = ranked[0][0]
    return {
        "response": {**ranking[0], "utter_action": f"utter_{best}", "responses": [{"text": best}]},
        "ranking": ranking,
    }


def _ranked(probabilities: Mapping[str, float]) -> list[tuple[str, float]]:
    best = sorted(probabilities, key=probabilities.__getitem__, reverse=True)[:MAX_INTENTS]
    return [(name, min(round(probabilities[name], 6), 1.0)) for name in best]


def _entity(span: Mapping[str, Any]) -> RasaEntity:
    """An entity is predicted together with its role and group, so the three share one confidence."""
    fields = {"entity": span["label"], **{kind: span[kind] for kind in KINDS if kind in span}}
    fields |= {f"confidence_{kind}": span["confidence"] for kind in fields}
    if (value := span.get("value", span["text"])) != span["text"]:
        fields["processors"] = ["EntitySynonymMapper"]
    return RasaEntity(**fields, value=value, start=span["start"], end=span["end"], extractor="morrow")
