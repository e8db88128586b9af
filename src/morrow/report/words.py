"""Figures as the terminal and the page both write them."""

from collections.abc import Mapping
from typing import Any

from morrow.errors import count
from morrow.metrics.scores import METRICS

UNDEFINED = "n/a"
AGAINST_POOLED = {"better": "better", "worse": "worse", "noise": "within noise", None: "baseline"}
STATUS = {"news": "news", "season": "usual season", "small": "small", "noise": "within noise"}


def percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.1%}"


def points(value: float) -> str:
    return f"{round(100 * value, 1) + 0.0:+.1f}"


def change(found: Mapping[str, float] | None) -> str:
    """In points, with its interval."""
    if found is None:
        return ""
    value, low, high = (points(found[part]) for part in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def title(metric: str) -> str:
    return METRICS[metric].title


def random_split(found: Mapping[str, Any], metric: str) -> str:
    how = {"better": "flatters it by", "worse": "understates it by", "noise": "is within noise, differing by"}
    return (
        f"A random split (an oracle, since it trains on rows of the scored periods) gives {title(metric)} "
        f"{percent(found['score'])}. Beside pooled's real score, that {how[found['verdict']]} "
        f"{abs(100 * found['change']['value']):.1f} points."
    )


def expectation(expected: Mapping[str, Any], target: str | None) -> str:
    reach = f"{expected['level']:.0%} interval {percent(expected['low'])} to {percent(expected['high'])}"
    sentence = (
        f"Expect {title(expected['metric'])} {percent(expected['value'])}{f' in {target}' if target else ''} ({reach})."
    )
    return sentence + (
        "" if expected["forward"] else " That is from held-out rows of the past, so drift will make it worse."
    )


def estimated_error(error: Mapping[str, Any]) -> str:
    sentence = f"The model's confidence implies an error rate of {percent(error['estimate'])}."
    if not error["record"]:
        return f"{sentence} It has no earlier folds to show how wrong that may be."
    return (
        f"{sentence} On {count(len(error['record']), 'earlier period')} that estimate was off by "
        f"{100 * error['usual_miss']:.1f} points on average, and {100 * error['worst_miss']:.1f} at worst."
    )
