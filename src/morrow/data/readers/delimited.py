"""CSV and TSV, with whatever separator and with or without lines above the header."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice

from morrow.data import sheets
from morrow.data.readers.decoding import decode
from morrow.data.table import Table, filled, plain
from morrow.errors import InputError, count, quote

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30  # lines


def read_delimited(raw: bytes, source: str, expected: Collection[str]) -> Table:
    text, notes = decode(raw)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    above, separator, spaced = _find_header(text, expected)
    records = _best_records(text, source, above, separator, spaced)
    if not records:
        return Table(source, {}, [])
    header = [name.strip() for name in records.pop(above + 1)]
    if blank := [line for line, cells in records.items() if not cells]:  # not rows at all, as in pandas
        notes.append(f"Skipped {count(len(blank), 'blank line')}.")
        records = {line: cells for line, cells in records.items() if cells}
    for line, cells in records.items():
        if filled(cells[len(header) :]):
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells under a header of {len(header)}. "
                f"Put double quotes round any text that holds {separator!r}."
            )
        cells.extend([""] * (len(header) - len(cells)))

    columns: dict[str, list[str]] = {}
    for place, name in enumerate(header):
        cells = [record[place] for record in records.values()]
        if sheets.MARK in header:
            name, cells = sheets.unguard(name), [sheets.unguard(cell) for cell in cells]
        if name in columns:
            raise InputError(f"{source}, line {above + 1}: two columns are named {quote(name)}. Rename one.")
        if name or filled(cells):
            columns[name or f"column {place + 1}"] = cells
    if above:
        notes.append(f"Skipped {count(above, 'line')} above the header.")
    table = Table(source, columns, list(records), "line", notes)
    # In a file of one column, a quoted empty cell is a row on purpose.
    return table if len(columns) == 1 else table.without_empty_rows()


def _best_records(text: str, source: str, above: int, separator: str, spaced: bool) -> dict[int, list[str]]:
    """Tab-separated files are often written with no quoting, so that a quote in a text opens nothing."""
    if separator != "\t":
        return dict(_records(text, source, above, separator, spaced, csv.QUOTE_MINIMAL))
    lines = dict(_records(text, source, above, separator, spaced, csv.QUOTE_NONE))
    try:
        quoted = dict(_records(text, source, above, separator, spaced, csv.QUOTE_MINIMAL))
    except InputError:
        return lines
    each_line_is_a_row = len({len(cells) for cells in lines.values() if cells}) == 1
    return lines if each_line_is_a_row and len(quoted) < len(lines) else quoted


def _find_header(text: str, expected: Collection[str]) -> tuple[int, str, bool]:
    """The lines above the header, its separator, and whether a space follows the separator.

    The header is the early line with the most expected names; failing any, the first that is not empty.
    """
    best, found = (-1, 0, 0), (0, ",", False)
    for number, line in enumerate(islice(io.StringIO(text[: 1 << 20], newline=""), HEADER_WITHIN)):
        for separator in SEPARATORS if line.strip(SEPARATORS + " \r\n") else "":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            rank = (len({plain(cell) for cell in cells}.intersection(expected)), -number, len(cells))
            if rank > best:
                best, found = rank, (number, separator, f"{separator} " in line)
        if best[0] == 1 and line.strip().casefold() == "text":
            break  # a single column, whose rows may hold anything
    return found


def _records(
    text: str, source: str, above: int, separator: str, spaced: bool, quoting: int
) -> Iterator[tuple[int, list[str]]]:
    """Each record with the line where it begins."""
    lines = islice(io.StringIO(text, newline=""), above, None)
    options: dict = {"delimiter": separator, "skipinitialspace": spaced, "quoting": quoting}
    reader = csv.reader(lines, strict=True, **options)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line}: a quoted cell is not closed properly ({error}). "
            'Close the quote, and write any quote inside a cell as "".'
        ) from None
