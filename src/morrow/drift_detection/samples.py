"""The samples that are compared, and the permutation test that the label, word and embedding tests share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

FALSE_ALARM_RATE = 0.05  # the significance level of all tests together
TESTS = 4  # labels, words, mean embedding and unfamiliar groups each get a quarter of it (Bonferroni)
PERMUTATIONS = 799
SIGNIFICANT = "news"  # the status of a finding that raises the alarm, as JSON spells it


class Samples[T](NamedTuple):
    """One value for each of the four samples. The last two are a year older than the first two, and may be empty."""

    now: T
    before: T
    year_now: T
    year_before: T

    def each[U](self, function: Callable[[T], U]) -> Samples[U]:
        return Samples(function(self.now), function(self.before), function(self.year_now), function(self.year_before))


def seasonal_change(means: np.ndarray, gap_years: float) -> np.ndarray:
    """Return last year's change minus the trend's part in it. `gap_years` is the time from `before` to `now`."""
    _, before, year_now, year_before = means
    return year_now - year_before - gap_years * (before - year_before)


def permutation_weights(now: int, before: int, seed: int) -> np.ndarray:
    """Return [1 + permutations, rows] weights that give a difference of means. Row 0 is the observed split."""
    real = np.r_[np.full(now, 1 / now), np.full(before, -1 / before)].astype(np.float32)
    return np.vstack([real, np.random.default_rng(seed).permuted(np.tile(real, (PERMUTATIONS, 1)), axis=1)])


def critical_value(null_statistics: np.ndarray) -> float:
    """Return the critical value: a statistic above it has a permutation p-value of at most FALSE_ALARMS / TESTS."""
    return float(np.sort(null_statistics)[-int((len(null_statistics) + 1) * FALSE_ALARM_RATE / TESTS)]) * (1 + 1e-4)
