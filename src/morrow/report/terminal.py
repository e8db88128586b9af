"""Each command's result as text."""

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

MOST_LINES = 24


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
            [
                line["period"],
                f"{line['rows']:,}",
                f"{line['usable']:,}",
                line["labels"],
                listing(line["new_labels"], 2),
            ]
            for line in result["periods"]
        ),
    )
    say(*(f"Warning: {warning}" for warning in result["warnings"]))


def show_backtest(summary: dict[str, Any]) -> None:
    metrics, featured = list(summary["strategies"][0]["scores"]), summary["featured"]
    _table(
        [summary["unit"], "rows", *map(title, metrics), "strategy", "new labels"],
        (
            [
                line["period"],
                f"{line['rows']:,}",
                *map(percent, line["scores"][featured].values()),
                f"auto: {line['auto_chose']}" if line["auto_chose"] else featured,
                len(line["new_labels"] + line["new_slots"]) or "",
            ]
            for line in summary["periods"]
        ),
    )
    _table(
        ["strategy", title(metrics[0]), f"change ({LEVEL:.0%} interval)", "against pooled", "seconds"],
        (
            [
                line["strategy"],
                percent(line["scores"][metrics[0]]),
                change(line["change"]),
                AGAINST_POOLED[line["against_pooled"]],
                f"{line['seconds']:.1f}",
            ]
            for line in summary["strategies"]
        ),
    )
    _table(
        ["method", "labels a class", title(metrics[0]), f"change ({LEVEL:.0%} interval)", "against keep"],
        (
            [
                line["method"],
                line["shots"],
                percent(line["scores"][metrics[0]]),
                change(line["change"]),
                AGAINST_POOLED[line["against_keep"]],
            ]
            for line in (summary["adaptation"] or {}).get("lines", ())
        ),
    )
    if staleness := summary["staleness"]:
        say(
            *([words.random_split(staleness["random_split"], metrics[0])] if staleness["random_split"] else []),
            staleness["advice"],
        )
    say(("Simulated traffic. " if summary["simulated"] else "") + summary["verdict"])


def show_model(manifest: dict[str, Any]) -> None:
    when = f" through {manifest['trained_through']}, for {manifest['target']}" if manifest["target"] else ""
    slots = f" and {count(len(manifest['slots']), 'slot')}" if manifest["slots"] else ""
    say(
        manifest["backtest"]["reason"],
        f"{manifest['id']} learned {count(len(manifest['labels']), 'label')}{slots} "
        f"from {count(manifest['rows'], 'row')}{when}.",
    )
    if manifest["expected"]:
        say(words.expectation(manifest["expected"], manifest["target"], bool(manifest["threshold"])))
    say(*words.abstaining(manifest))


def show_adaptation(manifest: dict[str, Any]) -> None:
    done = manifest["adaptation"]
    _table(
        ["method", "stretches", title(done["metric"]), f"change against keep ({LEVEL:.0%} interval)"],
        (
            [line["method"], line["stretches"], percent(line["score"]), change(line["change"])]
            for line in done["comparison"]
        ),
    )
    added = f" It has learned {listing(names)}." if (names := done["new_labels"] + done["new_slots"]) else ""
    say(
        done["reason"],
        f"{manifest['id']} is {done['from']} after {done['method']}, on {count(done['new_rows'], 'new row')} "
        f"of which {done['labelled_rows']:,} had labels.{added}",
        *words.abstaining(manifest),
    )


def show_drift(result: dict[str, Any]) -> None:
    for heading, lines in (("label", result["labels"]), ("word", result["rising"] + result["fading"])):
        _longest(
            [heading, "before", "now", "a year ago", f"change ({LEVEL:.0%} interval)", "reading"],
            [
                [
                    line["name"],
                    *(percent(line[part]) for part in ("before", "now", "year_before")),
                    change(line["change"]),
                    STATUS[line["status"]],
                ]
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
        ([line["period"], f"{line['rows']:,}", *(percent(line[name]) for name in metrics)] for line in lines),
    )
    for kind, key in (("label", "regressions"), ("slot", "slot_regressions")):
        if "against" in result:
            _longest(
                [f"{kind} that got worse", "rows", "old recall", "recall", "lost"],
                [
                    [
                        line["label"],
                        line["rows"],
                        percent(line["old_recall"]),
                        percent(line["recall"]),
                        line["rows_lost"],
                    ]
                    for line in result[key]
                ],
            )
        else:
            _longest(
                [kind, "rows", "precision", "recall", "F1"],
                [
                    [
                        line["label"],
                        line["rows"],
                        *(percent(line[part]) for part in ("precision", "recall", "f1")),
                    ]
                    for line in result[f"{kind}s"]
                ],
            )
    curves = [each["thresholds"] for each in (result, result.get("against")) if each and each["thresholds"]]
    _table(
        ["threshold", "coverage", "precision", "old coverage", "old precision"][: 1 + 2 * len(curves)],
        (
            [
                f"{lines[0]['threshold']:g}",
                *(percent(line[part]) for line in lines for part in ("coverage", "precision")),
            ]
            for lines in (zip(*curves, strict=True) if result["thresholds"] else ())
        ),
    )
    if result["new_labels"]:
        say(f"New to the model, so counted as errors: {listing(result['new_labels'])}.")
    if "against" in result:
        say(f"Change in {title(result['metric'])}, in points ({LEVEL:.0%} interval): {change(result['change'])}")
    say(result["verdict"])


def show_demo(result: dict[str, Any]) -> None:
    show_backtest(result["backtest"])
    say("", "A model that is seven months old meets a new month:")
    show_drift({**result["drift"], "labels": [], "rising": [], "fading": []})
    say("", "The release gate on later months, for that model repaired from a few labels:", result["repair"]["verdict"])
    say("And for one that is retrained on everything:", result["gate"]["verdict"], "")
    show_model(result["model"])
    for time, guess in result["examples"].items():
        say(f"  {guess['text']!r} in {time}: {guess['label']} ({guess['confidence']:.0%})")


def _longest(headings: Sequence[str], lines: list[list[Any]]) -> None:
    _table(headings, lines[:MOST_LINES])
    if len(lines) > MOST_LINES:
        say(f"{len(lines) - MOST_LINES} more are listed by --json.")


def _table(headings: Sequence[str], lines: Iterable[Sequence[Any]]) -> None:
    """Cells are never read as markup."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(Text(heading), justify="right" if place else "left", overflow="fold")
    for line in lines:
        table.add_row(*(Text(printable(str(cell))) for cell in line))
    if table.row_count:
        Console(width=None if sys.stdout.isatty() else 200).print(table, "")
