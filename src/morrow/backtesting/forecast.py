"""Forecasts the next period's score from earlier folds, and records how well confidence predicted their errors."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from morrow.backtesting.backtester import Backtester
from morrow.backtesting.selection import ValidationResults
from morrow.backtesting.strategy_selection import Choice
from morrow.backtesting.timeline import Fold
from morrow.metrics.intervals import sampling_variance
from morrow.metrics.scores import METRICS

LEVEL = 0.9  # the coverage of the forecast's interval
DECAY = 0.6  # a fold's weight is multiplied by this for each later fold
PRIOR_DEVIATION = 0.03  # the prior standard deviation of the score between periods, as a multiple of one row's
PRIOR_FOLDS = 3  # that prior counts as this many folds


def forecast(backtester: Backtester, choice: Choice, results: ValidationResults) -> dict[str, Any] | None:
    """Forecast the chosen model's score from its forward test. A break does not count as variation between periods."""
    earlier = backtester.validation(choice.strategy, Fold(choice.fold.period))
    if earlier and choice.label_break:
        began = np.datetime64(choice.label_break["date"])
        calm = [(rows, scores) for rows, scores in earlier.folds if rows.times.max() < began]
        earlier = ValidationResults(calm) if calm else None
    return expected_score(results, backtester.timeline.metric, earlier)


def expected_score(
    results: ValidationResults, name: str, all_folds: ValidationResults | None = None
) -> dict[str, Any] | None:
    """Forecast the next period's score, with an interval for variation between periods and for sampling noise.

    `all_folds` may include models with far fewer rows. They do not set the score, but show how much periods differ.
    """
    scored = _by_period(results, name)
    if not scored:
        return None
    scores, sizes, variances = np.array(scored).T
    row_variance = max(sizes**2 @ variances / sizes.sum(), 1 / sizes.sum())
    noise, recency = row_variance / sizes, DECAY ** np.arange(len(scores))[::-1]
    all_scores, all_sizes, _ = np.array(max(scored, _by_period(all_folds, name) if all_folds else [], key=len)).T
    # The variance between periods is what sampling noise does not explain, shrunk toward its prior.
    degrees = len(all_scores) - 1
    observed = max(np.var(all_scores, ddof=1) - np.mean(row_variance / all_sizes), 0) if degrees else 0
    between = (degrees * observed + PRIOR_FOLDS * row_variance * PRIOR_DEVIATION**2) / (degrees + PRIOR_FOLDS)
    weights = recency / (between + noise)
    weights /= weights.sum()
    deviation = np.sqrt(between + np.average(noise, weights=recency) + weights**2 @ (between + noise))
    value, radius = weights @ scores, stdtrit(degrees + 1 + PRIOR_FOLDS, (1 + LEVEL) / 2) * deviation
    low, high = float(max(value - radius, 0)), float(min(value + radius, np.inf if name == "semer" else 1))
    return {"metric": name, "value": float(value), "low": low, "high": high, "level": LEVEL, "forward": True}


def _by_period(results: ValidationResults, name: str) -> list[tuple[float, int, float]]:
    """Return the score, row count and sampling variance of each period in which the score is defined."""
    metric, periods = METRICS[name], results.rows.periods
    parts = [results.outcomes.take(periods == period) for period in np.unique(periods)]
    scored = [(metric.score(part), part) for part in parts]
    return [(score, len(part), sampling_variance(metric, part)) for score, part in scored if score is not None]


def track_record(results: ValidationResults) -> list[dict[str, Any]]:
    """Return, for each period, the error rate that the confidences implied and the real one."""
    known = results.outcomes.labelled & ~np.isnan(results.predictions.confidences)
    rows = results.rows.take(known)
    implied = 1 - results.predictions.confidences[known]
    wrong = results.outcomes.wrong[known]
    return [
        {
            "period": rows.calendar.name(period),
            "rows": size,
            "implied_error": float(implied[rows.periods == period].mean()),
            "error": float(wrong[rows.periods == period].mean()),
        }
        for period, size in rows.period_sizes.items()
    ]
