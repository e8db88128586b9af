"""Adjusts logits for class priors that change with the time of the row being predicted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morrow.data.corpus import codes
from morrow.data.periods import Calendar

FADE_YEARS = 0.25  # the half-life of `level`, in years, though it is never under one period


@dataclass(frozen=True, eq=False)
class LogitAdjustment:
    """An offset to the logits. `season` depends on the time of year, and `level` decays away from the target period."""

    level: np.ndarray  # [labels]
    season: np.ndarray  # [positions in the year, or 1 where there is no season; labels]

    @classmethod
    def none(cls, calendar: Calendar, labels: int) -> LogitAdjustment:
        return cls(np.zeros(labels), np.zeros((max(calendar.seasons, 1), labels)))

    @property
    def depends_on_time(self) -> bool:
        return bool(self.level.any() or np.ptp(self.season, axis=0).any())

    def at(self, periods: np.ndarray, target: int, calendar: Calendar) -> np.ndarray:
        """Return the offsets [periods, labels] for a model that was trained for the period `target`."""
        return self.season[calendar.season(periods)] + self.fade(periods, target, calendar)[:, None] * self.level

    @staticmethod
    def fade(periods: np.ndarray | int, target: int, calendar: Calendar) -> np.ndarray:
        return 0.5 ** (np.abs(periods - target) / max(1, FADE_YEARS * calendar.per_year))

    def renamed(self, names: Sequence[str], others: Sequence[str]) -> LogitAdjustment:
        """Convert the adjustment from the labels `names` to the labels `others`. A new label gets no offset."""
        indices = codes(others, names)
        return LogitAdjustment(np.r_[self.level, 0][indices], np.pad(self.season, [(0, 0), (0, 1)])[:, indices])

    def of(self, labels: np.ndarray) -> LogitAdjustment:
        return LogitAdjustment(self.level[labels], self.season[:, labels])

    def plus(self, others: Sequence[LogitAdjustment], weights: Sequence[float] | np.ndarray) -> LogitAdjustment:
        pairs = list(zip(others, weights, strict=True))
        return LogitAdjustment(
            self.level + sum(weight * other.level for other, weight in pairs),
            self.season + sum(weight * other.season for other, weight in pairs),
        )
