"""Converts Label Studio's exports: JSON, which nests annotations in tasks, and the flat JSON-MIN and CSV."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from morrow.data import spans
from morrow.data.columns import usual
from morrow.data.table import Table, is_blank, plain
from morrow.errors import InputError

_CHOSEN = re.compile(r'\[?\{\s*"(?:choices|taxonomy)"')
_REGIONS = re.compile(r"""["']labels["']:""")


def from_tasks(table: Table) -> Table | None:
    """Return one row per task with its data and annotation, or None if these are not tasks. Ignore `predictions`."""
    key = next((name for name in ("annotations", "completions") if name in table.columns), None)
    if not key or usual(table.columns, "text") or not all(isinstance(data, dict) for data in table.cells("data")):
        return None
    flat = Table.of_records(table.source, table.cells("data"), table.places, table.place_word)
    results = []
    for row, annotations in enumerate(table.columns[key]):
        try:
            parsed = _parse_annotations(annotations or [])
        except AttributeError, KeyError, TypeError:
            remedy = "Export them as JSON again."
            raise InputError(f"{table.where(row)}: the {key} are not in Label Studio's format. {remedy}") from None
        results.append(parsed[-1] if parsed else {})
        flat.skipped["Took the ground truth, or else the last annotation, of {} whose annotations differ.", "task"] += (
            any(other != parsed[-1] for other in parsed)
        )
    found = Table.of_records(table.source, results, table.places, table.place_word).columns
    marked = found.pop("spans", [])
    added = {"label": next(iter(found.values()))} if len(found) == 1 else found
    if any(marked):
        added["spans"] = marked
    columns = {f"data.{name}" if name in added else name: cells for name, cells in flat.columns.items()} | added
    notes = list(table.notes)
    if "id" in table.columns and not usual(columns, "id"):
        columns["id"] = table.columns["id"]
    if "created_at" in table.columns and not usual(columns, "time"):
        columns["created_at"] = table.columns["created_at"]
        notes.append("created_at is when a task was imported. If the data has a time, name it with --time-col.")
    return replace(flat, columns=columns, notes=notes)


def without_annotation_time(table: Table, asked: Sequence[str]) -> Table:
    """Ignore a flat export's `created_at`, which is the time of annotation, unless the user asked for that column."""
    if "created_at" not in table.columns or plain("created_at") in map(plain, asked):
        return table
    note = "Label Studio's created_at is when a row was annotated, so it is not the row's time. --time-col can name it."
    return replace(table, ignored=("created_at",), notes=[*table.notes, note])


def with_annotations(table: Table, spans: bool) -> Table:
    """Convert a flat export's results to labels and spans. Each is in a column named after its labelling control."""
    done = [not is_blank(cell) for cell in table.columns["annotation_id"]]
    columns = {name: list(map(_flat_label, cells)) for name, cells in table.columns.items()}
    for name, cells in table.columns.items() if spans else ():
        first = next((cell for cell in cells if not is_blank(cell)), None)
        if isinstance(first, list | str) and str(first).startswith("[{") and _REGIONS.search(str(first)):
            del columns[name]
            columns["spans"] = [_flat_spans(cell) if own else None for cell, own in zip(cells, done, strict=True)]
            break
    return replace(table, columns=columns)


def _flat_label(cell: Any) -> Any:
    """Return the labels in `{"choices": ["a"]}` or `[{"taxonomy": [["a", "b"]]}]`, and any other cell unchanged."""
    try:
        result = json.loads(cell) if isinstance(cell, str) and _CHOSEN.match(cell) else cell
        values = result if isinstance(result, list) else [result]
        if values and all(isinstance(value, dict) and value.keys() & {"choices", "taxonomy"} for value in values):
            return [label for value in values for label in _chosen(value)]
    except ValueError, TypeError, RecursionError:
        pass  # the cell is rejected later as a label, with its row
    return cell


def _flat_spans(cell: Any) -> Any:
    """Return an annotated row's spans; a blank means none. A malformed cell is kept, to be rejected with its row."""
    try:
        return [] if is_blank(cell) else [span for value in spans.as_list(cell, "spans") for span in _spans(value)]
    except InputError, AttributeError, KeyError, TypeError:
        return cell


def _chosen(value: dict[str, Any]) -> list[str]:
    return [*value.get("choices", ()), *map("/".join, value.get("taxonomy", ()))]


def _parse_annotations(annotations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the labels and spans of each annotation that was not cancelled. The ground truth or newest is last."""
    parsed = []
    for annotation in sorted(
        annotations, key=lambda each: (bool(each.get("ground_truth")), str(each.get("created_at")))
    ):
        chosen, marked = defaultdict[str, list[str]](list), []
        for result in annotation["result"]:
            value = result.get("value", {})
            if "start" in value and "labels" in value:
                marked += _spans(value)
            elif "start" not in value and ("choices" in value or "taxonomy" in value):
                chosen[result["from_name"]] += _chosen(value)
        if not annotation.get("was_cancelled"):
            labels = {name: each[0] if len(each) == 1 else each or None for name, each in chosen.items()}
            parsed.append({**labels, "spans": sorted(marked, key=str)})
    return parsed


def _spans(value: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a region's spans. Its text is kept to check the offsets, unless it may contain an escaped line break."""
    text = None if "\\n" in (value.get("text") or "") else value.get("text")
    return [{"start": value["start"], "end": value["end"], "label": label, "text": text} for label in value["labels"]]
