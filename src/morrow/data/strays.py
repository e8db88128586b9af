"""Finds the few dates that lie far from all others, such as a mistyped year or a placeholder."""

from dataclasses import replace

import numpy as np

from morrow.data.corpus import Corpus
from morrow.data.periods import NO_PERIOD
from morrow.errors import count, listing

RECENT_PERIODS = 12  # whose sizes and pauses are the usual ones
SHARE_OF_PERIOD, SHARE_OF_ALL, MOST_ROWS = 0.1, 0.05, 10  # more late rows than this are a real period
EARLY_YEARS = 20  # a first period that lies this far before the next is a placeholder, such as 1970-01-01


def without_stray_times(corpus: Corpus) -> Corpus:
    """The rows stay, as rows without a time, so that they move neither the target nor what counts as recent."""
    if not corpus.calendar.dated or len(corpus.period_sizes) < 2:
        return corpus
    periods, sizes = np.array(list(corpus.period_sizes.items())).T
    first = int(periods[1] - periods[0] > EARLY_YEARS * corpus.calendar.per_year and 2 * sizes[0] < sizes.sum())
    today = corpus.calendar.periods(np.array("now", "datetime64[us]"))
    end = first + _end_of_real_periods(periods[first:], sizes[first:], int(today))
    strays = np.r_[periods[:first], periods[end:]]
    if not len(strays):
        return corpus
    rows = np.isin(corpus.periods, strays)
    times, periods = np.where(rows, np.datetime64("NaT"), corpus.times), np.where(rows, NO_PERIOD, corpus.periods)
    names = listing(map(corpus.calendar.name, strays), 4)
    return replace(corpus, times=times, periods=periods).noting(
        f"Read {count(int(rows.sum()), 'row')} dated {names} as having no time, "
        f"since that lies far from the rest. The first is data row {corpus.rows[rows].min() + 1}."
    )


def _end_of_real_periods(periods: np.ndarray, sizes: np.ndarray, today: int) -> int:
    """The number of periods before those that follow an unusual pause, and are tiny or still in the future."""
    end = len(periods)
    for cut in range(len(periods) - 1, 0, -1):
        recent = slice(max(0, cut - RECENT_PERIODS), cut)
        if periods[cut] - periods[cut - 1] <= np.diff(periods[recent]).max(initial=1):
            continue
        few = min(max(1, SHARE_OF_PERIOD * np.median(sizes[recent])), SHARE_OF_ALL * sizes.sum(), MOST_ROWS)
        future = periods[cut] > today >= periods[cut - 1] and 2 * sizes[cut:].sum() < sizes.sum()
        if future or sizes[cut:end].sum() <= few:
            end = cut
    return end
