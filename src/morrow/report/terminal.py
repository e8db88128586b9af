"""Prints each command's result as text."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from morrow.errors import count, listing, quote
from morrow.metrics.intervals import LEVEL
from morrow.progress import printable
from morrow.report import words
from morrow.report.words import AGAINST_POOLED, STATUS, change, percent, title
from morrow.strategies import ONLINE

MAX_LINES = 24
CHANGE = f"change ({LEVEL:.0%} interval)"


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def show_check(result: dict[str, Any]) -> None:
    columns = "; ".join(f"{role}: {', '.join(names)}" for role, names in result["columns"].items())
    say(
        f"{result['data']}: {count(result['rows'], 'row')}, {result['usable_rows']:,} usable, "
        f"{count(len(result['labels']), 'label')}, {count(len(result['slots']), 'slot')}.",
        f"Columns: {columns}",
        *result["notes"],
    )
    _table(
        ["period", "rows", "usable", "labels", "new labels"],
        (
            [line["period"], f"{line['rows']:,}", f"{line['usable']:,}", line["labels"], listing(line["new_labels"], 2)]
            for line in result["periods"]
        ),
    )
    say(*(f"Warning: {warning}" for warning in result["warnings"]))


def show_backtest(summary: dict[str, Any]) -> None:
    strategies, featured = summary["strategies"], summary["featured"]
    metrics, online = list(strategies[0]["scores"]), [ONLINE] * bool(summary["online"])
    _table(
        [
            summary["unit"],
            "rows",
            *map(title, metrics),
            *(f"{title(metrics[0])} {name}" for name in online),
            "strategy",
            "new labels",
        ],
        (
            [
                line["period"],
                f"{line['rows']:,}",
                *map(percent, line["scores"][featured].values()),
                *(percent(line["scores"][name][metrics[0]]) for name in online),
                f"auto: {words.choice(line)}" if line["auto_chose"] else featured,
                len(line["new_labels"] + line["new_slots"]) or "",
            ]
            for line in summary["periods"]
        ),
    )
    metric, repairs = metrics[0], (summary["adaptation"] or {}).get("lines", ())

    def compared(line: dict[str, Any], against: str) -> list[str]:
        return [percent(line["scores"][metric]), change(line["change"]), AGAINST_POOLED[line[against]]]

    _table(
        ["strategy", title(metric), CHANGE, "against pooled", "seconds"],
        ([line["strategy"], *compared(line, "against_pooled"), f"{line['seconds']:.1f}"] for line in strategies),
    )
    _table(
        ["method", "labels per class", title(metric), CHANGE, "against keep"],
        ([line["method"], line["shots"], *compared(line, "against_keep")] for line in repairs),
    )
    say(words.encoders(summary))
    if staleness := summary["staleness"]:
        if staleness["random_split"]:
            say(words.random_split(staleness["random_split"], metric))
        say(staleness["advice"])
    say(("Simulated traffic. " if summary["simulated"] else "") + summary["verdict"])


def show_model(manifest: dict[str, Any]) -> None:
    when = f" through {manifest['trained_through']}, for {manifest['target']}" if manifest["target"] else ""
    slots = f" and {count(len(manifest['slots']), 'slot')}" if manifest["slots"] else ""
    found = manifest["label_break"] if manifest["task"] == "label" else None  # a break may leave older rows unused
    rows = found["rows_before"] + found["rows_after"] if found else manifest["rows"]
    say(
        *words.encoder(manifest),
        manifest["backtest"]["reason"],
        f"{manifest['id']} learned {count(len(manifest['labels']), 'label')}{slots} from {count(rows, 'row')}{when}.",
    )
    if manifest["expected"]:
        say(words.expectation(manifest["expected"], manifest["target"], bool(manifest["threshold"])))
    say(*words.abstaining(manifest), *words.cascade(manifest))


def show_adaptation(manifest: dict[str, Any]) -> None:
    done = manifest["adaptation"]
    say(words.repair(manifest), *words.repair_test(done), *words.abstaining(manifest), "", done["reason"])
    if len(done["comparison"]) > 2:  # a shorter one only repeats the test
        _table(
            ["method", title(done["metric"]), f"change against keep ({LEVEL:.0%} interval)"],
            ([line["method"], percent(line["score"]), change(line["change"])] for line in done["comparison"]),
        )


def show_drift(result: dict[str, Any]) -> None:
    samples = ("before", "now", "year_before")
    for heading, lines in (("label", result["labels"]), ("word", result["rising"] + result["fading"])):
        _truncated_table(
            [heading, "before", "now", "a year ago", CHANGE, "status"],
            [
                [line["name"], *_percents(line, *samples), change(line["change"]), STATUS[line["status"]]]
                for line in lines
                if line["status"] != "noise"
            ],
        )
    for group in result["groups"]:
        say(
            f"Unfamiliar, {count(group['rows'], 'row')}: {', '.join(group['words'])}",
            *(f"  {quote(text, 100)}" for text in group["examples"][:3]),
            "",
        )
    say(*([words.estimated_error(result["error"])] if result["error"] else []), result["verdict"])


def show_cache(usage: dict[str, Any]) -> None:
    _table(["kind", "MB"], ([kind, f"{size / 1e6:,.0f}"] for kind, size in usage["kinds"].items()))
    say(f"{usage['folder']} holds {usage['bytes'] / 1e9:.2f} GB, and its cap is {usage['cap'] / 1e9:g} GB.")


def show_evaluation(result: dict[str, Any]) -> None:
    metrics = list(result["scores"])
    lines = [*result["periods"], {"period": "all", "rows": result["rows"], **result["scores"]}]
    if "against" in result:
        lines.append({"period": "all, old model", "rows": result["rows"], **result["against"]["scores"]})
    _table(
        ["period", "rows", *map(title, metrics)],
        ([line["period"], f"{line['rows']:,}", *_percents(line, *metrics)] for line in lines),
    )
    for kind, key in (("label", "regressions"), ("slot", "slot_regressions")):
        if "against" in result:
            _truncated_table(
                [f"{kind} that got worse", "rows", "old recall", "recall", "rows lost"],
                [
                    [line["label"], line["rows"], *_percents(line, "old_recall", "recall"), line["rows_lost"]]
                    for line in result[key]
                ],
            )
        else:
            _label_table(kind, result[f"{kind}s"])
    if result["thresholds"]:
        _threshold_table(
            [each["thresholds"] for each in (result, result.get("against")) if each and each["thresholds"]]
        )
    if result["new_labels"]:
        say(f"New to the model, so counted as errors: {listing(result['new_labels'])}.")
    if "against" in result:
        say(f"Change in {title(result['metric'])}, in points ({LEVEL:.0%} interval): {change(result['change'])}")
    say(result["verdict"])


def show_score(result: dict[str, Any]) -> None:
    metrics = [name for name in result["scores"] if name != "accuracy"]
    answering = ["coverage", "precision"] * (result["coverage"] is not None)

    def cells(name: str, line: dict[str, Any]) -> list[str]:
        sizes = f"{line['answers']:,}", f"{line['rows']:,}"
        return [name, *sizes, *_percents(line["scores"], *metrics), *_percents(line, *answering)]

    for kind in ("label", "slot"):
        _label_table(kind, result[f"{kind}s"])
    _threshold_table([result["thresholds"]])
    for kind in ("model", "period"):
        lines = [cells(line[kind], line) for line in result[f"{kind}s"]]
        if len(lines) > MAX_LINES:
            say(f"{len(lines) - MAX_LINES} earlier {kind}s are listed by --json.")
        has_total = kind == "period" and result["periods"][0]["answers"] < result["answers"]
        total = [cells("all", result)] * has_total
        _table([kind, "answers", "labelled", *map(title, metrics), *answering], [*lines[-MAX_LINES:], *total])
    say(result["verdict"])


def show_demo(result: dict[str, Any]) -> None:
    show_backtest(result["backtest"])
    say("", "Drift in a new month, for a model that is seven months old:")
    show_drift({**result["drift"], "labels": [], "rising": [], "fading": []})
    say("", "The release gate on later months, for that model repaired from a few labels:", result["repair"]["verdict"])
    say("And for one that is retrained on everything:", result["gate"]["verdict"], "")
    show_model(result["model"])
    for time, prediction in result["examples"].items():
        say(f"  {prediction['text']!r} in {time}: {prediction['label']} ({prediction['confidence']:.0%})")


def _label_table(kind: str, lines: list[dict[str, Any]]) -> None:
    _truncated_table(
        [kind, "rows", "precision", "recall", "F1"],
        [[line["label"], line["rows"], *_percents(line, "precision", "recall", "f1")] for line in lines],
    )


def _threshold_table(curves: list[list[dict[str, Any]]]) -> None:
    """Print a model's coverage and precision at each threshold, and then an older model's if there is one."""
    _table(
        ["threshold", "coverage", "precision", "old coverage", "old precision"][: 1 + 2 * len(curves)],
        (
            [f"{lines[0]['threshold']:g}", *(percent(line[key]) for line in lines for key in ("coverage", "precision"))]
            for lines in zip(*curves, strict=True)
        ),
    )


def _percents(line: dict[str, Any], *keys: str) -> list[str]:
    return [percent(line[key]) for key in keys]


def _truncated_table(headings: Sequence[str], lines: list[list[Any]]) -> None:
    _table(headings, lines[:MAX_LINES])
    if len(lines) > MAX_LINES:
        say(f"{len(lines) - MAX_LINES} more are listed by --json.")


def _table(headings: Sequence[str], lines: Iterable[Sequence[Any]]) -> None:
    """Print a table, unless it has no rows. Cells are never interpreted as Rich markup."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(Text(heading), justify="right" if place else "left", overflow="fold")
    for line in lines:
        table.add_row(*(Text(printable(str(cell))) for cell in line))
    if table.row_count:
        Console(width=None if sys.stdout.isatty() else 200).print(table, "")
