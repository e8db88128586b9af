"""Finds stray dates: outliers far from all other dates, such as a mistyped year or a placeholder."""

from dataclasses import replace

import numpy as np

from morrow.data.corpus import Corpus
from morrow.data.periods import NO_PERIOD, Calendar
from morrow.errors import count, listing

RECENT_PERIODS = 12  # the number of preceding periods that define the usual period size and gap
MAX_SHARE_OF_PERIOD, MAX_SHARE_OF_ALL, MAX_ROWS = 0.1, 0.05, 10  # any more late rows count as a real period
EARLY_YEARS = 20  # a first period that lies this far before the next is a placeholder, such as 1970-01-01


def without_stray_times(corpus: Corpus) -> Corpus:
    """Return the corpus with stray times blanked, so that they affect neither the target period nor recency."""
    if not corpus.calendar.dated or not (rows := stray_rows(corpus.times, corpus.calendar)).any():
        return corpus
    times, periods = np.where(rows, np.datetime64("NaT", "us"), corpus.times), np.where(rows, NO_PERIOD, corpus.periods)
    names = listing(map(corpus.calendar.name, corpus.take(rows).period_sizes), 4)
    return replace(corpus, times=times, periods=periods).with_note(
        f"Read {count(int(rows.sum()), 'row')} dated {names} as having no time, "
        f"since that lies far from the rest. The first is data row {corpus.rows[rows].min() + 1}."
    )


def stray_rows(times: np.ndarray, calendar: Calendar) -> np.ndarray:
    numbers = calendar.periods(times)
    periods, sizes = np.unique(numbers[numbers != NO_PERIOD], return_counts=True)
    if len(periods) < 2:
        return np.zeros(len(times), bool)
    first = int(periods[1] - periods[0] > EARLY_YEARS * calendar.per_year and 2 * sizes[0] < sizes.sum())
    today = calendar.periods(np.array("now", "datetime64[us]"))
    end = first + _end_of_real_periods(periods[first:], sizes[first:], int(today))
    return np.isin(numbers, np.r_[periods[:first], periods[end:]])


def _end_of_real_periods(periods: np.ndarray, sizes: np.ndarray, today: int) -> int:
    """Return how many periods are left after dropping final ones that follow an unusual gap and are tiny or future."""
    end = len(periods)
    for cut in range(len(periods) - 1, 0, -1):
        recent = slice(max(0, cut - RECENT_PERIODS), cut)
        usual_gap = np.sort(np.diff(periods[recent]))[:-1].max(initial=1)  # skip the longest: it may be a stray's
        if periods[cut] - periods[cut - 1] <= usual_gap:
            continue
        few = min(max(1, MAX_SHARE_OF_PERIOD * np.median(sizes[recent])), MAX_SHARE_OF_ALL * sizes.sum(), MAX_ROWS)
        future = periods[cut] > today >= periods[cut - 1] and 2 * sizes[cut:].sum() < sizes.sum()
        if future or sizes[cut:end].sum() <= few:
            end = cut
    return end
