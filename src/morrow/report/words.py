"""Formats the numbers and sentences that the terminal and the HTML pages share."""

from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from morrow.drift_detection.samples import SIGNIFICANT
from morrow.errors import count, listing
from morrow.metrics.scores import METRICS

UNDEFINED = "n/a"
AGAINST_POOLED = {"better": "better", "worse": "worse", "noise": "within noise", None: "baseline"}
STATUS = {SIGNIFICANT: "significant", "season": "usual season", "small": "small", "noise": "within noise"}


def percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.1%}"


def points(value: float) -> str:
    return f"{round(100 * value, 1) + 0.0:+.1f}"


def change(found: Mapping[str, float] | None) -> str:
    """Format a change in percentage points with its interval, as in `+1.2 (-0.3 to +2.7)`."""
    if found is None:
        return ""
    value, low, high = (points(found[part]) for part in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def title(metric: str) -> str:
    return METRICS[metric].title


def choice(period: Mapping[str, Any]) -> str:
    """Name what `auto` chose for one period of a backtest."""
    return period["auto_chose"] + (f", after the break of {date}" if (date := period["after_break"]) else "")


def random_split(found: Mapping[str, Any], metric: str) -> str:
    how = {"better": "is optimistic by", "worse": "is pessimistic by", "noise": "is within noise, differing by"}
    return (
        f"A random split (an oracle, since it trains on rows of the scored periods) gives {title(metric)} "
        f"{percent(found['score'])}. Compared with pooled's backtest score, that {how[found['verdict']]} "
        f"{abs(100 * found['change']['value']):.1f} points."
    )


def expectation(expected: Mapping[str, Any], target: str | None, abstains: bool) -> str:
    interval = f"{expected['level']:.0%} interval {percent(expected['low'])} to {percent(expected['high'])}"
    when, caveat = f" in {target}" if target else "", ", counting its top prediction for every row" * abstains
    return f"Expect {title(expected['metric'])} {percent(expected['value'])}{when} ({interval}){caveat}."


def abstaining(manifest: Mapping[str, Any]) -> list[str]:
    """Describe the model's abstention threshold and how it did on later rows. Return [] if it has none."""
    found, target = manifest["abstention"], manifest["settings"].get("target_precision")
    if not (manifest["threshold"] or target):
        return []
    below = f"abstains below a confidence of {manifest['threshold']:g}"
    if not found:
        untested = f" That carries over the old model's target of {target or 0:.0%} precision; check it with evaluate."
        return [f"It {below}.{untested * bool(target)}"]
    return [
        f"{f'For a precision of {target:.0%}, it' if target else 'It'} {below}. Tested forward in time, that threshold "
        f"answered {percent(found['coverage'])} of the rows with {percent(found['precision'])} precision."
    ]


def repair(manifest: Mapping[str, Any]) -> str:
    """State what `adapt` decided."""
    done = manifest["adaptation"]
    rows = f"{count(done['new_rows'], 'new row')}, of which {done['labelled_rows']:,} had labels"
    if done["method"] == "keep":
        why = "" if done["passed"] else ", because the repair was worse. Check the labels"
        return f"Kept {done['from']} as it is{why}. There were {rows}."
    added = f" It adds {listing(names)}." if (names := done["new_labels"] + done["new_slots"]) else ""
    outcome = "" if done["passed"] else " It is worse than the old model. Check the labels, or try another --method."
    return f"Repaired {done['from']} into {manifest['id']} with {done['method']}, from {rows}.{added}{outcome}"


def repair_test(done: Mapping[str, Any]) -> list[str]:
    """Say how a repair did on labels that it had not learned. Return [] if there was no repair to test."""
    if not (test := done["test"]):
        return [] if done["method"] == "keep" else ["Too few labelled texts are new to the model to test the repair."]
    rows = f"the history's latest {count(test['rows'], 'row')}"
    if test["cross_validated"]:
        rows = f"{count(test['rows'], 'newly labelled row')}"
    return [
        f"On {rows}, each held out from the repair, {test['method']} took {title(done['metric'])} from "
        f"{percent(test['old_score'])} to {percent(test['score'])}. That is {AGAINST_POOLED[test['verdict']]}: the "
        f"change in points, with its {test['level']:.0%} interval, is {change(test['change'])}."
    ]


def estimated_error(error: Mapping[str, Any]) -> str:
    if error["unfamiliar_share"]:
        return (
            f"The model's top prediction may be wrong on about {percent(error['estimate'])} of the rows. That counts "
            f"the {percent(error['unfamiliar_share'])} in unfamiliar groups as wrong, and uses confidence for the rest."
        )
    return (
        f"The model's confidence implies that its top prediction is wrong on {percent(error['estimate'])} of the rows. "
        f"On {count(len(error['record']), 'earlier period')} such an estimate was off by "
        f"{100 * error['usual_miss']:.1f} points on average, and {100 * error['worst_miss']:.1f} at worst."
    )


def encoder(manifest: Mapping[str, Any]) -> list[str]:
    """Say which encoder was chosen and why, unless the user named it."""
    chosen = manifest["encoder"]
    return [f"The encoder is {chosen['name']}. {chosen['reason']}"] if chosen["reason"] else []


def encoders(summary: Mapping[str, Any]) -> str:
    """Say which encoder a backtest used, with the first period of each change."""
    (_, first), *changes = [(name, next(own)) for name, own in groupby(summary["periods"], itemgetter("encoder"))]
    later = "".join(f", then from {line['period']} {name}" for name, line in changes)
    return f"The encoder is {first['encoder']}{later}."


def cascade(manifest: Mapping[str, Any]) -> list[str]:
    if not (check := manifest["quick"]):
        return []
    return [
        f"For speed, static vectors answer the texts that they are sure of: {1 - check['redone']:.0%} of "
        f"{count(check['rows'], 'held-out row')}, which changed {1 - check['agreement']:.1%} of the answers. "
        "--exact turns that off."
    ]
