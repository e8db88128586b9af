"""Hugging Face data sets store a `ClassLabel` as a number, with -1 for none, and keep the names in their schema."""

import json
from typing import Any


def with_class_names(columns: dict[str, list[Any]], schema: Any) -> dict[str, list[Any]]:
    """Return an Arrow table's columns with class names in place of class numbers."""
    try:
        features = dict(json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"])
    except KeyError, TypeError, ValueError:
        return columns
    return {name: _named(cells, features.get(name)) for name, cells in columns.items()}


def _named(cells: Any, feature: Any) -> Any:
    """Replace class numbers with names, recursing into lists of class labels such as tags."""
    if not isinstance(cells, list) or not isinstance(feature, dict | list):
        return cells
    if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
        names: dict[float, str | None] = {-1: None}
        names.update(enumerate(feature.get("names") or ()))
        return [names.get(cell, cell) if isinstance(cell, int | float) else cell for cell in cells]
    inner = feature.get("feature") if isinstance(feature, dict) else next(iter(feature), None)
    return [_named(cell, inner) for cell in cells] if inner else cells
