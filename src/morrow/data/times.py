"""Parses dates and times in many formats into UTC. A time without a zone is taken to be UTC."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

import numpy as np

from morrow.errors import InputError, quote

_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_MICROSECOND = timedelta(microseconds=1)
_NOT_A_TIME = np.iinfo(np.int64).min
_YEARS = range(1500, 2201)
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none"}

_ISO_LINES = re.compile(
    r"(?:(?:(?:19|20)\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?+)?+Z?+)?+)?+\n)*+", re.ASCII
)
_NUMBER = re.compile(r"(\d+)(\.\d+)?(e\+?\d\d?)?", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?)(?!\d)(.*))?")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])", re.IGNORECASE)
_QUARTER_FIRST = re.compile(r"Q([1-4])[-/ ]?(\d{4})", re.IGNORECASE)
_DATE_RANGE = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")  # as pandas writes a week
_NUMERIC_DATE = re.compile(r"(?<![\d.:])\d\d?(?:[-.]\d\d?[-.]\d{4}|/\d\d?/\d\d)")
# A date such as 03/04/2024, after an optional weekday.
_ANY_ORDER = re.compile(r"(?:[^\W\d]{2,}+\.?,? )?(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?![\d:])(.*)")
_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)", re.IGNORECASE)  # dateutil would reverse the offset's sign
_BRACKETED = re.compile(r"\(([^()]*)\)$")
_ENDS_IN_CLOCK = re.compile(r"(?<![+:\d-])\d\d?(?::\d\d){1,2}(?:\.\d+)?(?: ?[AP]M)?$", re.IGNORECASE)
# A clock such as 23.30 or 11.30.15 PM after a date. Python and dateutil would read the minutes as a fraction.
_DOTTED_CLOCK = re.compile(
    r"(?:(?<=\d[ T])|(?<=\d, ))(\d\d?)[.,](\d\d)(?:\.(\d\d))?(?=$|Z| ?[AP]M| ?[+(-]| [A-Z]+$)", re.IGNORECASE
)
# Hours from UTC. Names with several meanings, such as CST, IST and BST, are left out, so they are rejected.
_ZONES = {"UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9, "KST": 9}
_ORDERS = {"day first": (2, 1, 0), "month first": (2, 0, 1), "year first": (0, 1, 2)}  # indices of y, m, d

Where = Callable[[int], str]  # turns a row index into a location for messages, such as "tickets.csv, line 12"


def parse_times(
    values: Sequence[Any], date_format: str | None, where: Where, order: str | None = None
) -> tuple[np.ndarray, str]:
    """Return the parsed times, with NaT for blanks, and the date order ("day first", or "" if none was needed).

    When `values` is only part of a column, pass the `order` that `infer_date_order` found for the whole column.
    """
    if not date_format and (times := _parse_iso_column(values)) is not None:
        return times, order or ""
    cells = [value if isinstance(value, date) else _text(value) for value in values]
    order = "" if date_format else infer_date_order([(values, where)]) if order is None else order
    read = (lambda text: datetime.strptime(text, date_format)) if date_format else partial(_parse, order=order)

    parsed: dict[Any, int] = {"": _NOT_A_TIME}
    for row, cell in enumerate(cells):
        if cell in parsed:
            continue
        try:
            parsed[cell] = _microseconds(read(cell) if isinstance(cell, str) else cell)
        except ValueError, OverflowError, re.error:
            wanted = f"with --date-format {date_format!r}" if date_format else "as a date"
            raise InputError(
                f"{where(row)}: cannot read {quote(cell)} {wanted}. "
                "Correct it (2024-03-31 and 2024-03-31T23:30-05:00 always work), "
                "or give the column's format, as in --date-format '%d/%m/%Y'."
            ) from None
    return np.array([parsed[cell] for cell in cells], np.int64).view("datetime64[us]"), order


def period_bounds(name: str, flag: str) -> tuple[np.datetime64, np.datetime64]:
    """Return the start and the exclusive end of a year, quarter, month, week or day given as `flag`."""
    shapes = [(r"\d{4}", "M", 12), (_QUARTER.pattern, "M", 3), (r"\d{4}-\d\d?", "M", 1), (r"\d{4}-?W\d\d", "D", 7)]
    for shape, unit, length in [*shapes, (r"\d{4}-\d\d-\d\d", "D", 1)]:
        if re.fullmatch(shape, name.upper()):
            try:
                start = np.datetime64(_parse(name.upper(), ""), "us")
            except ValueError:
                break
            end = start.astype(f"datetime64[{unit}]") + np.array(length, f"timedelta64[{unit}]")
            return start, end.astype("datetime64[us]")
    raise InputError(f"{flag} {quote(name)} is not a period. Write 2024, 2024-Q1, 2024-03, 2024-W10 or 2024-03-05.")


def _parse_iso_column(values: Sequence[Any]) -> np.ndarray | None:
    """Parse a column of ISO times in UTC and blanks with NumPy, which is faster. Return None for other columns."""
    try:
        lines = "\n".join([*values, ""])
        if lines.count("\n") == len(values) and _ISO_LINES.fullmatch(lines):
            return np.array(lines.replace("Z", "").split("\n")[:-1], "datetime64[us]")
    except TypeError, ValueError:
        pass
    return None


def _text(value: Any) -> str:
    text = str(value).strip()
    return "" if text.lower() in _BLANKS else text


def _microseconds(time: date) -> int:
    if not isinstance(time, datetime):
        time = datetime(time.year, time.month, time.day)
    if time.year not in _YEARS:
        raise ValueError(time)
    return (time - (_EPOCH_UTC if time.tzinfo else _EPOCH)) // _MICROSECOND


def infer_date_order(parts: Iterable[tuple[Sequence[Any], Where]]) -> str:
    """Return the order of day, month and year that fits every date such as 03/04/2024 in a column read in parts."""
    first_seen: dict[tuple[str, ...], str] = {}
    for values, where in parts:
        for row, value in enumerate(values):
            match = isinstance(value, str) and _ANY_ORDER.fullmatch(value.strip())
            if match and (numbers := match.group(1, 2, 3)) not in first_seen:
                first_seen[numbers] = f"{where(row)}: {quote(match[0])}"
    fitting = list(_ORDERS)
    for numbers, shown in first_seen.items():
        fits = [order for order in _ORDERS if _date(numbers, order)]
        if fits and not set(fits) & set(fitting):
            raise InputError(
                f"{shown} is written {fits[0]}, but other rows are written {fitting[0]}. Write all dates one way."
            )
        fitting = [order for order in fitting if order in fits or not fits]
    for numbers, shown in first_seen.items():
        if len({_date(numbers, order) for order in fitting}) > 1:
            raise InputError(
                f"{shown} may be {' or '.join(fitting)}, and no other row settles it. "
                "Give the format, as in --date-format '%d/%m/%Y' or '%m/%d/%Y'."
            )
    return fitting[0] if first_seen else ""


@lru_cache(1 << 14)
def _date(numbers: tuple[str, ...], order: str) -> date | None:
    year, month, day = (numbers[place] for place in _ORDERS[order])
    if len(year) == 1:
        return None
    try:
        found = date(datetime.strptime(year, "%y").year if len(year) == 2 else int(year), int(month), int(day))
    except ValueError:
        return None
    # Rows come from the past, so 28/04/24 is not read as a date in 2028 while that is more than a year ahead.
    return None if order == "year first" and found.year > date.today().year + 1 else found


def _parse(text: str, order: str) -> datetime:
    if match := _NUMBER.fullmatch(text):
        return _parse_number(text, match)
    text = _DOTTED_CLOCK.sub(lambda clock: ":".join(filter(None, clock.groups())), text)
    if match := _DATE_RANGE.fullmatch(text):
        text = match[1]
    elif match := _QUARTER_FIRST.fullmatch(text):
        text = f"{match[2]}Q{match[1]}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    if match := _QUARTER.fullmatch(text):
        return datetime(int(match[1]), 3 * int(match[2]) - 2, 1)
    if match := _YEAR_FIRST.fullmatch(text):
        text = f"{date(int(match[1]), int(match[2]), int(match[3] or 1))}{match[4] or ''}"
    elif match := _ANY_ORDER.fullmatch(text):
        if not (day := _date(match.groups()[:3], order)):
            raise ValueError(text)
        text = f"{day}{match[4]}"
    elif _NUMERIC_DATE.search(text) or not (re.search(r"[^\W\d]{3}", text) or re.fullmatch(r"\d\d?[-/.]\d{4}", text)):
        raise ValueError(text)  # the order of the numbers is ambiguous
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _parse_free_form(text)


def _parse_number(text: str, match: re.Match[str]) -> datetime:
    """Parse a number as a year, a spreadsheet's serial date, digits such as 20240131, or a Unix timestamp."""
    if match[3] and len(match[2] or "") < 8:
        raise ValueError(text)  # a spreadsheet has rounded it to 1.7E+09
    value = float(text)
    digits = str(int(value))
    if len(digits) == 5:
        return _SPREADSHEET_EPOCH + timedelta(days=value)
    shape = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}.get(len(digits))
    if shape and value.is_integer() and (len(digits) < 12 or digits[:2] in ("19", "20")):
        return datetime.strptime(digits, shape)
    if len(digits) in (9, 10, 12, 13, 15, 16, 18, 19):
        return _EPOCH + timedelta(seconds=value / 1000 ** (len(digits) // 3 - 3))
    raise ValueError(text)


def _parse_free_form(text: str) -> datetime:
    """Parse month names, 12-hour clocks and zones with dateutil. The text must state the year and the month."""
    from dateutil import parser

    text = _BEFORE_OFFSET.sub("", text)
    if remark := _BRACKETED.search(text):  # text in brackets is the zone only if it follows a time without one
        text = text[: remark.start()].strip()
        text += f" {remark[1]}" * bool(remark[1].isascii() and _ENDS_IN_CLOCK.search(text))
    time = parser.parse(text, default=datetime(1, 1, 1), tzinfos=_offset)
    if time.month == 1 and parser.parse(text, default=datetime(1, 3, 1), tzinfos=_offset).month != 1:
        raise ValueError(text)
    if time.year > date.today().year + 1 and str(time.year) not in text:  # dateutil puts 70 in 2070
        if time.year % 100 < 69:
            raise ValueError(text)  # in 24-Apr-30 the last number is the day
        time = time.replace(year=time.year - 100)
    return time


def _offset(zone: str | None, seconds: int | None) -> int | None:
    """Return a zone's offset from UTC in seconds. Reject unknown zones, which dateutil would silently ignore."""
    if zone is None or seconds is not None:
        return seconds
    if zone not in _ZONES:
        raise ValueError(zone)
    return 3600 * _ZONES[zone]
