"""Paired bootstrap intervals. Rows arrive in bursts, so periods are resampled first, and then their rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from morrow.metrics.scores import Metric, Outcomes, ratio

DRAWS = 2000
LEVEL = 0.95


class Change(NamedTuple):
    """A candidate's score minus the baseline's, with its confidence interval."""

    value: float
    low: float
    high: float

    def verdict(self, metric: Metric) -> str:
        """Return `better` or `worse` if the interval excludes zero, and otherwise `noise`."""
        if self.low <= 0 <= self.high:
            return "noise"
        return "better" if metric.gain(self.value) > 0 else "worse"


def paired_changes(
    metric: Metric,
    baseline: Outcomes,
    candidates: Mapping[str, Outcomes],
    periods: np.ndarray,
    seed: int,
    units: np.ndarray | None = None,
    level: float = LEVEL,
) -> dict[str, Change]:
    """Compare each candidate with the baseline on the same rows, with simultaneous confidence intervals.

    Their width comes from the largest standardised deviation in each draw, so trying more candidates
    does not make a lucky one more likely to pass. Rows with the same number in `units` are drawn together.
    """
    terms = [part for outcomes in (baseline, *candidates.values()) for part in metric.terms(outcomes)]
    stacked = sparse.hstack(terms, format="csr")
    if units is not None:
        stacked = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units))))) @ stacked
        periods = periods[np.unique(units, return_index=True)[1]]
    sums = np.vstack([stacked.sum(axis=0), _resampled_sums(stacked, periods, np.random.default_rng(seed))])
    parts = np.split(sums, np.cumsum([part.shape[1] for part in terms])[:-1], axis=1)
    values = np.array([ratio(*pair) for pair in zip(parts[::2], parts[1::2], strict=True)])
    changes = np.nan_to_num(values[1:] - values[0])  # [candidates, 1 + draws], with the observed change first
    observed, deviations = changes[:, 0], changes[:, 1:] - changes[:, :1]
    spread = np.sqrt((deviations**2).mean(axis=1))
    largest = np.abs(deviations / np.maximum(spread, 1e-12)[:, None]).max(axis=0, initial=0)
    margins = np.quantile(largest, level) * spread
    return {
        name: Change(float(value), float(value - margin), float(value + margin))
        for name, value, margin in zip(candidates, observed, margins, strict=True)
    }


def paired_change(metric: Metric, baseline: Outcomes, other: Outcomes, periods: np.ndarray, seed: int) -> Change:
    return paired_changes(metric, baseline, {"": other}, periods, seed)[""]


def sampling_variance(metric: Metric, outcomes: Outcomes) -> float:
    """Return the variance of the score over random samples of this size, by the delta method."""
    numerators, denominators = metric.terms(outcomes)
    totals = denominators.sum(axis=0)
    inverse = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    influence = numerators @ inverse - denominators @ (numerators.sum(axis=0) * inverse**2)
    influence = influence / max(np.count_nonzero(totals), 1)
    return float(influence @ influence)


def _resampled_sums(rows: sparse.csr_array, periods: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return bootstrap sums [draws, columns]. Equal rows are grouped, so the cost depends on how many are distinct."""
    distinct = np.unique(periods)
    times_drawn = random.multinomial(len(distinct), np.full(len(distinct), 1 / len(distinct)), DRAWS)
    signatures = rows @ random.random(rows.shape[1])
    sums = np.zeros((DRAWS, rows.shape[1]))
    for period, times in zip(distinct, times_drawn.T, strict=True):
        inside = np.flatnonzero(periods == period)
        _, first, sizes = np.unique(signatures[inside], return_index=True, return_counts=True)
        sums += random.multinomial(times * len(inside), sizes / len(inside)) @ rows[inside[first]]
    return sums
