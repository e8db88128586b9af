"""`predict` writes one prediction for each input row, as JSON Lines or as a table."""

import filecmp
import json
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TextIO

from morrow.data.table import Table
from morrow.data.writers import Columns, write_parquet, write_sheet
from morrow.errors import InputError
from morrow.files import staged
from morrow.model.inputs import stream_requests
from morrow.model.model import Model, at_time
from morrow.progress import notes
from morrow.settings import Settings
from morrow.store import note_written
from morrow.workflows.overwrite import ADDED, holds_predictions, refuse_lost_labels

SUFFIXES = (".jsonl", ".csv", ".tsv", ".parquet")


def check_destination(out: Path, data: Path | None) -> None:
    """Raise an error unless `out` is a new file or holds earlier predictions, and is not part of the input."""
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot tell what to write to {out}. End --out with one of {', '.join(SUFFIXES)}.")
    if data is not None and (
        out.resolve().is_relative_to(data.resolve())
        if data.is_dir()
        else not data.exists() and fnmatch(str(out.resolve()), str(data.resolve()))
    ):
        raise InputError(f"{out} would be read as part of {data} the next time. Give another --out.")
    is_input = data is not None and data.exists() and out.exists() and out.samefile(data)
    if is_input or (out.exists() and not holds_predictions(out)):
        what = "is the input" if is_input else "holds something other than predictions"
        raise InputError(f"{out} {what}, so it was left alone. Give another --out.")


def predict(model: Model, data: Any, time: Any, settings: Settings, out: Path | TextIO, overwrite: bool) -> int:
    """Write the predictions and return their number. Replacing different ones, maybe corrected, needs `overwrite`."""
    model, written = model.with_entities(settings.entities, settings.encoding), 0

    def parts() -> Iterator[tuple[Table, Iterator[dict[str, Any]]]]:
        nonlocal written
        for rows, table in stream_requests(data, settings, model.manifest, model.predictor.depends_on_time):
            notes(rows.notes)
            yield table, model.predictions(at_time(rows, time), settings)
            written += len(rows)

    records = (record for _, own in parts() for record in own)
    if not isinstance(out, Path):
        _write_lines(records, out)
        return written
    with staged(out) as new:
        suffix, tables = out.suffix.lower(), (_with_predictions(*part) for part in parts())
        if suffix == ".parquet":
            write_parquet(tables, new)
        elif suffix == ".jsonl":
            with new.open("w", encoding="utf-8") as file:
                _write_lines(records, file)
        else:
            write_sheet(tables, new, suffix)
        if out.exists() and out.stat().st_size and not filecmp.cmp(new, out, shallow=False):
            if suffix != ".jsonl":
                refuse_lost_labels(out, new, model.manifest["columns"])
            if not overwrite:
                raise InputError(f"{out} holds other or edited predictions. Give another --out, or add --overwrite.")
        if suffix != ".jsonl":
            note_written(new)
    return written


def _write_lines(records: Iterable[dict[str, Any]], file: TextIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    file.writelines(encode(record) + "\n" for record in records)


def _with_predictions(table: Table, records: Iterable[dict[str, Any]]) -> Columns:
    """Return the input's columns and then the predictions. A clashing input column is renamed to `input_...`."""
    columns: Columns = {}
    for name, cells in table.columns.items():
        kept = name
        while kept in ADDED or (kept != name and kept in table.columns):
            kept = f"input_{kept}"
        columns[kept] = cells
    records = list(records)
    return columns | {name: [record[field] for record in records] for name, field in ADDED.items()}
