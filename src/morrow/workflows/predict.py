"""`predict`: one prediction for each input row, as JSON Lines or as a table."""

import csv
import filecmp
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

from morrow.data import sheets
from morrow.data.read import MODEL_ID
from morrow.data.table import Table, is_blank
from morrow.errors import InputError
from morrow.files import staged
from morrow.model.model import Model
from morrow.settings import Settings

ADDED = {sheets.MARK: "label", "confidence": "confidence", "predicted_spans": "spans"}  # column: field
SUFFIXES = (".jsonl", ".csv", ".tsv", ".parquet")


def check_destination(out: Path, data: Path | None) -> None:
    """Nothing but earlier predictions is ever replaced."""
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot tell what to write to {out}. End --out with one of {', '.join(SUFFIXES)}.")
    is_input = data is not None and data.exists() and out.exists() and out.samefile(data)
    if is_input or (out.exists() and not _holds_predictions(out)):
        what = "is the input" if is_input else "holds something other than predictions"
        raise InputError(f"{out} {what}, so it was left alone. Give another --out.")


def predict(model: Model, data: Any, time: Any, settings: Settings, out: Path | TextIO, overwrite: bool) -> int:
    """Write the predictions, and return how many there are. Other predictions may hold someone's corrections."""
    rows, table = model.requests(data, time, settings)
    records = model.predictions(rows)
    if not isinstance(out, Path):
        _write_lines(records, out)
        return len(rows)
    assert table is not None
    with staged(out) as new:
        suffix = out.suffix.lower()
        if suffix == ".parquet":
            _write_parquet(_beside(table, records), new)
        elif suffix == ".jsonl":
            with new.open("w", encoding="utf-8") as file:
                _write_lines(records, file)
        else:
            _write_sheet(_beside(table, records), new, "\t" if suffix == ".tsv" else ",")
        if not overwrite and out.exists() and out.stat().st_size and not filecmp.cmp(new, out, shallow=False):
            raise InputError(f"{out} holds other or edited predictions. Give another --out, or add --overwrite.")
    return len(rows)


def _holds_predictions(path: Path) -> bool:
    if not path.is_file():
        return False
    content = path.read_bytes().decode("latin-1")
    return not content or sheets.MARK in content or bool(MODEL_ID.search(content))


def _write_lines(records: Iterable[dict[str, Any]], file: TextIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    file.writelines(encode(record) + "\n" for record in records)


def _beside(table: Table, records: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    """The input's columns and then the predictions. An input column of the same name is kept as `input_...`."""
    columns: dict[str, list[Any]] = {}
    for name, cells in table.columns.items():
        kept = name
        while kept in ADDED or (kept != name and kept in table.columns):
            kept = f"input_{kept}"
        columns[kept] = cells
    records = list(records)
    return columns | {name: [record[field] for record in records] for name, field in ADDED.items()}


def _as_text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return cell if isinstance(cell, str) else "" if is_blank(cell) else str(cell)


def _write_sheet(columns: dict[str, list[Any]], path: Path, separator: str) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        rows = [columns, *zip(*columns.values(), strict=True)]
        csv.writer(file, delimiter=separator).writerows([sheets.guard(_as_text(cell)) for cell in row] for row in rows)


def _write_parquet(columns: dict[str, list[Any]], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def array(cells: list[Any]) -> Any:
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError, UnicodeError):  # JSON can mix types in one column
            return pa.array([_as_text(cell).encode(errors="replace") for cell in cells], pa.string())

    pq.write_table(pa.table({name: array(cells) for name, cells in columns.items()}), path)
