"""Request bodies. FastAPI validates them with these models and describes them in OpenAPI."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PlainValidator, TypeAdapter, model_validator

from morrow.data.cells import MAX_TEXT, as_label, as_text
from morrow.data.times import parse_times
from morrow.errors import InputError, quote

MAX_TEXTS = 1000  # in one request
MAX_TIME_LENGTH = 64  # characters


def _parse_time(value: Any) -> int | None:
    """Return microseconds since 1970, or None for a blank."""
    try:
        if type(value) in (str, int, float, type(None)) and len(str(value)) <= MAX_TIME_LENGTH:
            return None if np.isnat(parsed := parse_times([value], None, str)[0][0]) else int(parsed.view(np.int64))
    except InputError:
        pass  # its message is about files and flags
    raise ValueError(f"cannot read {quote(value)} as an unambiguous time. Write it as 2024-03-31T09:30:00Z.")


def parse_id(value: Any) -> str | int | None:
    if value is None or (type(value) is int and -(2**63) <= value < 2**64):
        return value
    if type(value) is not str:
        raise ValueError("give a string, or an integer of at most 64 bits.")
    return as_text(value)


Text = Annotated[str, AfterValidator(as_text), Field(json_schema_extra={"maxLength": MAX_TEXT})]
Time = Annotated[int | None, PlainValidator(_parse_time, json_schema_input_type=str | float | None)]
Id = Annotated[str | int | None, PlainValidator(parse_id, json_schema_input_type=str | int | None)]


class OneText(BaseModel, extra="forbid"):  # a misspelt `time` must not silently become the current time
    text: Text
    time: Time = Field(default=None, description="When it was written, such as 2024-03-31T09:30:00Z. Default: now.")
    id: Id = Field(default=None, description="Returned with the prediction.")


def _as_object(item: Any) -> Any:
    return item if isinstance(item, dict) else {"text": item}


TextItem = Annotated[OneText, BeforeValidator(_as_object, json_schema_input_type=Text | OneText)]


class ManyTexts(BaseModel, extra="forbid"):
    texts: list[TextItem] = Field(max_length=MAX_TEXTS, fail_fast=True)
    time: Time = Field(default=None, description="For texts without a time of their own. Default: now.")


def _one_or_many(body: Any) -> OneText | ManyTexts:
    """Choose the model by the key `texts`, so that an error describes only the form that the client meant."""
    return (ManyTexts if isinstance(body, dict) and "texts" in body else OneText).model_validate(body)


PredictBody = Annotated[OneText | ManyTexts, PlainValidator(_one_or_many, json_schema_input_type=OneText | ManyTexts)]


def _parse_label(value: Any) -> str | None:
    if isinstance(value, list | dict):
        raise ValueError("give one label, as a string. Multi-label data is not supported.")
    if (label := as_label(value)) is None and value is not None:
        raise ValueError("it is blank. Give the true label.")
    return label


Label = Annotated[str | None, PlainValidator(_parse_label, json_schema_input_type=str | int | None)]


class Feedback(BaseModel, extra="forbid"):
    """The truth about a served prediction, by its `id`, or a whole row with `text`. A null counts as left out."""

    id: Id = Field(default=None, description="The prediction's id. For a whole row, one is generated if need be.")
    text: Text | None = Field(default=None, description="Needed unless the journal has the id.")
    time: Time = Field(default=None, description="When the text was written. Default: the row's time, or now.")
    label: Label = Field(default=None, description="The true label.")
    spans: list[Any] | None = Field(
        default=None, description='All true spans, each as {"start": 5, "end": 12, "label": "artist"}; [] for none.'
    )

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.id is None and not (self.text or "").strip():
            raise ValueError("give the `id` of a prediction, or a `text`.")
        if self.label is None and self.spans is None:
            raise ValueError("give the true `label`, the true `spans`, or both.")
        return self


FeedbackList = Annotated[list[Feedback], Field(max_length=MAX_TEXTS, fail_fast=True)]
_FEEDBACK_LIST = TypeAdapter[list[Feedback]](FeedbackList)


def _item_or_list(body: Any) -> Feedback | list[Feedback]:
    return _FEEDBACK_LIST.validate_python(body) if isinstance(body, list) else Feedback.model_validate(body)


FeedbackBody = Annotated[
    Feedback | list[Feedback], PlainValidator(_item_or_list, json_schema_input_type=Feedback | FeedbackList)
]


def _required_id(value: Any) -> str | int | None:
    if value is None:
        raise ValueError("give a string or an integer.")
    return parse_id(value)


class Forget(BaseModel, extra="forbid"):
    ids: list[Annotated[str | int, PlainValidator(_required_id, json_schema_input_type=str | int)]] = Field(
        max_length=MAX_TEXTS, fail_fast=True
    )
