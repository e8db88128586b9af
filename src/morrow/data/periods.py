"""Maps times to periods: integers that count days, weeks, months, quarters or years."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from morrow.data.times import period_bounds
from morrow.errors import InputError, listing, quote

NO_PERIOD = np.iinfo(np.int64).min  # the period of a row without a time

_PER_YEAR = {"day": 365, "week": 52, "month": 12, "quarter": 4, "year": 1}
_SEASONS = {"day": 12, "week": 52, "month": 12, "quarter": 4}
# For each kind: the NumPy time unit, the units per period, and where period 0 starts (weeks start on Monday).
_UNITS = {"day": ("D", 1, 0), "week": ("D", 7, -3), "month": ("M", 1, 0), "quarter": ("M", 3, 0), "year": ("Y", 1, 0)}


@dataclass(frozen=True)
class Calendar:
    """Numbers periods consecutively, including empty ones, so that subtracting two periods gives an age.

    `kind` is `day`, `week` (ISO), `month`, `quarter` or `year`, all in UTC. It can also be `named`, for the periods
    listed in `names`, or `none`, for data without times, where every row is in period 0.
    """

    kind: str
    names: tuple[str, ...] = ()

    @property
    def dated(self) -> bool:
        return self.kind in _UNITS

    @property
    def unit(self) -> str:
        """The word for one period in messages, such as "month"."""
        return self.kind if self.dated else "period"

    @property
    def per_year(self) -> int:
        """The number of periods in a year. A named period counts as a year."""
        return _PER_YEAR.get(self.kind, 1)

    @property
    def seasons(self) -> int:
        """The number of seasonal positions in a year, or 0 if this kind of period has no seasons."""
        return _SEASONS.get(self.kind, 0)

    def periods(self, times: np.ndarray) -> np.ndarray:
        """Return the period of each time, and NO_PERIOD for NaT."""
        unit, length, origin = _UNITS[self.kind]
        units = times.astype(f"datetime64[{unit}]").astype(np.int64)
        return np.where(np.isnat(times), NO_PERIOD, (units - origin) // length)

    def place(self, times: np.ndarray, otherwise: int) -> np.ndarray:
        """Return the period of each time, or `otherwise` if the time is NaT or the calendar has no dates."""
        if not self.dated:
            return np.full(len(times), otherwise)
        return np.where(np.isnat(times), otherwise, self.periods(times))

    def start(self, periods: np.ndarray | int) -> np.ndarray:
        """Return the first instant of each period."""
        unit, length, origin = _UNITS[self.kind]
        units = np.asarray(np.asarray(periods) * length + origin)
        return units.astype(f"datetime64[{unit}]").astype("datetime64[us]")

    def season(self, periods: np.ndarray | int) -> np.ndarray:
        """Return each period's position in the year, counted from 0. A day's position is its month."""
        if not self.seasons:
            return np.zeros_like(periods)
        if self.kind == "week":
            thursday = self.start(periods).astype("datetime64[D]") + np.timedelta64(3, "D")
            return np.minimum((thursday - thursday.astype("datetime64[Y]")).astype(np.int64) // 7, 51)
        return self.start(periods).astype("datetime64[M]").astype(np.int64) % 12 * self.seasons // 12

    def name(self, period: int) -> str:
        """Return a name such as `2024-03-05`, `2024-W10`, `2024-03`, `2024-Q1` or `2024`, or a named period's own."""
        if self.kind == "none":
            return "all"
        if self.kind == "named":
            return self.names[period] if period < len(self.names) else "next"
        day: date = self.start(period).item().date()
        return {
            "day": day.isoformat(),
            "week": f"{day:%G-W%V}",
            "month": f"{day:%Y-%m}",
            "quarter": f"{day.year}-Q{(day.month + 2) // 3}",
            "year": str(day.year),
        }[self.kind]

    def find(self, name: str, flag: str) -> int:
        """Return the period called `name`, which the user gave as the value of `flag`."""
        if self.dated:
            return int(self.periods(np.asarray(period_bounds(name, flag)[0])))
        if name in self.names:
            return self.names.index(name)
        if self.kind == "none":
            raise InputError(f"{flag} needs rows with times. Name their column with --time-col.")
        raise InputError(f"{flag} {quote(name)} is not a period of the data. Use one of {listing(self.names)}.")
