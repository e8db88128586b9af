"""Response bodies. FastAPI serialises responses with these models and describes them in OpenAPI."""

from typing import Any, Literal

from pydantic import BaseModel, Field


class Span(BaseModel, extra="allow"):
    """Offsets count code points, and `end` is exclusive."""

    start: int
    end: int
    label: str
    text: str
    confidence: float
    value: str | None = Field(default=None, description="The canonical value. Present if the model has an entity list.")
    role: str | None = Field(default=None, description="Present if the entity has a role.")
    group: str | None = Field(default=None, description="Present if the entity has a group.")


class Prediction(BaseModel, extra="allow"):  # no key of `Model.record` is ever dropped
    id: str | int | None = Field(default=None, description="Present if the request gave one, or with a journal.")
    text: str
    label: str | None = Field(description="Null if the model abstains or has no labels.")
    confidence: float | None
    spans: list[Span]
    model: str = Field(description="The id of the model that made the prediction.")
    abstained: bool = Field(default=False, description="Present if the confidence is below the threshold.")


class Predictions(BaseModel):
    predictions: list[Prediction] = Field(description="In the order of `texts`, and all from one model.")


class Receipt(BaseModel):
    """What the journal now holds for an item of feedback."""

    id: str | int
    status: Literal["added", "corrected", "unchanged"]
    label: str | None = Field(description="In the model's spelling, after its label map. Null if that retires it.")
    spans: list[dict[str, Any]] | None
    new_names: list[str] = Field(description="The label and slots that the model does not have, which may be typos.")


class Forgotten(BaseModel):
    deleted: int = Field(description="The number of rows.")


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(
        description="Degraded if a reload failed and an older model or list is used."
    )
    model: str
    journal: Literal["ok", "failing"] | None = Field(default=None, description="Present if the server has a journal.")
    learning: Literal["ok", "failing"] | None = Field(default=None, description="Present if it learns from feedback.")


class ModelInfo(BaseModel):
    """Selected keys of the manifest. Its settings and notes are left out, because they can contain paths."""

    id: str
    learner: str
    task: str
    strategy: str
    labels: list[str]
    slots: list[str]
    threshold: float | None = Field(description="The abstain threshold in use.")
    rows: int
    periods: dict[str, int] = Field(description="Training rows by period.")
    trained_through: str
    target: str | None


class Error(BaseModel):
    error: str
