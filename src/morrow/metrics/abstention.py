"""Precision and coverage of a model that gives no label below a confidence threshold."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from morrow.metrics.scores import Outcomes

THRESHOLDS = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95)


def at_threshold(outcomes: Outcomes, confidences: np.ndarray, threshold: float) -> dict[str, Any]:
    return {"threshold": threshold, **answered(outcomes, confidences.round(6) >= threshold)}


def answered(outcomes: Outcomes, has_answer: np.ndarray) -> dict[str, float | None]:
    """Return the fraction of labelled rows that are answered (coverage), and the accuracy on those (precision)."""
    kept, wrong = has_answer[outcomes.labelled], outcomes.wrong[outcomes.labelled]
    precision = float(1 - wrong[kept].mean()) if kept.any() else None
    return {"coverage": float(kept.mean()) if len(kept) else None, "precision": precision}


def at_thresholds(outcomes: Outcomes, confidences: np.ndarray, more: Iterable[float] = ()) -> list[dict[str, Any]]:
    return [at_threshold(outcomes, confidences, threshold) for threshold in sorted({*THRESHOLDS, *more})]
