"""Writes CSV, TSV and Parquet files in parts. CSV and TSV cells that look like formulas are escaped."""

import csv
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from morrow.data import sheets
from morrow.data.table import is_blank

Columns = dict[str, list[Any]]


def write_sheet(parts: Iterable[Columns], path: Path, suffix: str, encoding: str = "utf-8") -> None:
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",")
        for index, columns in enumerate(parts):
            rows = [*([] if index else [columns]), *zip(*columns.values(), strict=True)]
            writer.writerows([sheets.guard(_as_text(cell)) for cell in row] for row in rows)


def write_parquet(parts: Iterable[Columns], path: Path) -> None:
    """Write the parts as one Parquet file. They are spooled beside `path` until every column's type is known."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def as_strings(cells: list[Any]) -> Any:
        encoded = [None if cell is None else _as_text(cell).encode(errors="replace") for cell in cells]
        return pa.array(encoded, pa.string())

    def array(cells: list[Any]) -> Any:
        try:
            return pa.array(cells)
        except pa.ArrowException, OverflowError, UnicodeError:  # JSON can mix types in one column
            return as_strings(cells)

    def spooled() -> Iterator[Any]:
        for index in range(len(schemas)):
            with pa.ipc.open_file(path.with_name(f"part{index}")) as file:
                yield file.read_all()

    def common_type(name: str) -> Any:
        """Return a Parquet type that holds all of a column's values, falling back to string."""
        try:
            schema = pa.unify_schemas([pa.schema([each.field(name)]) for each in schemas], promote_options="permissive")
            pq.write_table(schema.empty_table(), pa.BufferOutputStream())
            for table in spooled() if any(each.field(name) != schema[0] for each in schemas) else ():
                pa.array(table[name].to_pylist(), schema[0].type)
        except pa.ArrowException:
            return pa.string()
        return schema[0].type

    schemas: list[Any] = []
    for columns in parts:
        table = pa.table({name: array(cells) for name, cells in columns.items()})
        with pa.ipc.new_file(path.with_name(f"part{len(schemas)}"), table.schema) as file:
            file.write(table)
        schemas.append(table.schema)
    kinds = {name: common_type(name) for name in schemas[0].names}
    with pq.ParquetWriter(path, pa.schema(kinds)) as writer:
        for table in spooled():
            for index, (name, kind) in enumerate(kinds.items()):
                if table[name].type != kind:
                    cells = table[name].to_pylist()
                    converted = as_strings(cells) if kind == pa.string() else pa.array(cells, kind)
                    table = table.set_column(index, name, converted)
            writer.write(table)


def _as_text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return cell if isinstance(cell, str) else "" if is_blank(cell) else str(cell)
