"""Figures as the terminal and the page both write them."""

from collections.abc import Mapping

from morrow.metrics.scores import METRICS

UNDEFINED = "n/a"
AGAINST_POOLED = {"better": "better", "worse": "worse", "noise": "within noise", None: "baseline"}


def percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.1%}"


def change(found: Mapping[str, float] | None) -> str:
    """In points, with its interval."""
    if found is None:
        return ""
    value, low, high = (f"{round(100 * found[part], 1) + 0.0:+.1f}" for part in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def title(metric: str) -> str:
    return METRICS[metric].title
