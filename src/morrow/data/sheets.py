"""Keeps text from running as a formula in a spreadsheet, in a way that reading undoes."""

import re

MARK = "predicted_label"
"""The column by which a table is known to be Morrow's."""

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"-\d+([.,]\d+)?")  # +49 is a text: a spreadsheet would drop its sign


def guard(cell: str) -> str:
    """Put an apostrophe before anything that a spreadsheet would run."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if guard(cell[1:]) == cell else cell
