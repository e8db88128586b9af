"""Writes tables a part at a time. What a spreadsheet would run as a formula stays text."""

import csv
import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from morrow.data import sheets
from morrow.data.table import is_blank

Columns = dict[str, list[Any]]


def write_sheet(parts: Iterable[Columns], path: Path, suffix: str, encoding: str = "utf-8") -> None:
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",")
        for place, columns in enumerate(parts):
            rows = [*([] if place else [columns]), *zip(*columns.values(), strict=True)]
            writer.writerows([sheets.guard(_as_text(cell)) for cell in row] for row in rows)


def write_parquet(parts: Iterable[Columns], path: Path) -> None:
    """A column's type is known only after the last part, so the parts wait on the disk beside `path`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def as_texts(cells: list[Any]) -> Any:
        return pa.array(
            [None if cell is None else _as_text(cell).encode(errors="replace") for cell in cells], pa.string()
        )

    def array(cells: list[Any]) -> Any:
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError, UnicodeError):  # JSON can mix types in one column
            return as_texts(cells)

    kinds: dict[str, Any] = {}
    waiting: list[Path] = []
    for columns in parts:
        table = pa.table({name: array(cells) for name, cells in columns.items()})
        waiting.append(path.with_name(f"part{len(waiting)}"))
        with pa.ipc.new_file(waiting[-1], table.schema) as file:
            file.write(table)
        for each in table.schema:
            try:
                both = [pa.schema([each.with_type(kinds.get(each.name, each.type))]), pa.schema([each])]
                kinds[each.name] = pa.unify_schemas(both, promote_options="permissive")[0].type
            except pa.ArrowException:
                kinds[each.name] = pa.string()
    with pq.ParquetWriter(path, pa.schema(kinds)) as writer:
        for part in waiting:
            with pa.ipc.open_file(part) as file:
                table = file.read_all()
            fitted = {
                name: table[name]
                if table[name].type == kind
                else (as_texts if kind == pa.string() else partial(pa.array, type=kind))(table[name].to_pylist())
                for name, kind in kinds.items()
            }
            writer.write(pa.table(fitted))


def _as_text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return cell if isinstance(cell, str) else "" if is_blank(cell) else str(cell)
