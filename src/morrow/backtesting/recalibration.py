"""Calibrates a repaired model's confidence, and finds the threshold that keeps its precision target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morrow.adaptation.base import Case
from morrow.backtesting.decision import Decision
from morrow.backtesting.selection import ValidationResults
from morrow.backtesting.threshold import is_reachable, raised_until_met, rounded_down, threshold_for
from morrow.data.corpus import Corpus
from morrow.errors import InputError
from morrow.model.predictor import Predictor
from morrow.model.scores import Scores

SCALES = 1.05 ** np.arange(-60, 30)  # the logit scales to try, from about 0.05 to 4
PRIOR_SPREAD = 0.35  # the prior's standard deviation in log scale; its centre keeps the old model's mean confidence
MATCHED_ROWS = 100  # the fewest rows on which that mean confidence is measured
ENOUGH_LABELLED = 200  # this many newly labelled rows can set a threshold without a backtest
MIN_COVERAGE = 0.01  # a repair is refused if it answers less than this share of what the old model answered


class Recalibrated(NamedTuple):
    predictor: Predictor
    backtested: ValidationResults | None  # the results of the same repair on earlier periods
    tested: ValidationResults | None  # those results, plus those on the rows that were held out to test it


def recalibrate(case: Case, decision: Decision, predictor: Predictor, rescale: bool) -> Recalibrated:
    """Scale the logits so that confidence matches accuracy on rows that the repair did not learn from."""
    validation = [*decision.validation, *decision.held_out]
    scale = _scale(case, predictor, validation) if rescale else 1.0
    return Recalibrated(predictor.scaled(scale), _results(decision.validation, scale), _results(validation, scale))


def repaired_threshold(case: Case, calibrated: Recalibrated, precision: float, old_threshold: float | None) -> float:
    """Return the threshold for a precision target. `old_threshold` is the old model's for the same target, if any.

    If the validation results cannot assure the target, the repaired model answers as many new rows as the old one did.
    It answers fewer if its own confidences or the validation rows show that it would miss the target.
    """
    tested = calibrated.tested
    enough_new = case.history.calendar.kind != "none" and tested and len(tested.rows) >= ENOUGH_LABELLED
    if tested and (calibrated.backtested or enough_new) and (old_threshold is None or is_reachable(tested, precision)):
        return threshold_for(tested, precision)
    if old_threshold is None:
        raise InputError(
            f"A new precision target for this repair needs {ENOUGH_LABELLED} newly labelled rows and a history with "
            "times, since no earlier period can test it. Give the target to train, or set the threshold with --abstain."
        )
    old, new = (np.sort(case.probabilities(each).max(axis=1)) for each in (case.old, calibrated.predictor))
    implied = np.cumsum(new[::-1]) / np.arange(1, len(new) + 1)  # the precision that confidence implies
    abstained = max(int(np.sum(old < old_threshold)), int(np.sum(implied < precision)))
    threshold = rounded_down(np.r_[new, 1.0][abstained]) if abstained or old_threshold else 0.0
    threshold = raised_until_met(threshold, tested, precision) if tested else threshold
    if np.sum(new >= threshold) < MIN_COVERAGE * np.sum(old >= old_threshold):
        raise InputError(
            f"The repaired model could answer almost no new row with a precision of {precision:.1%}. "
            "Check the labels, use another --method, or give a lower --target-precision."
        )
    return threshold


def _scale(case: Case, predictor: Predictor, validation: Sequence[tuple[Corpus, Scores]]) -> float:
    """Return the most probable scale, given which of the validation predictions were right."""
    losses = np.square(np.log(SCALES / _matching_scale(case, predictor)) / PRIOR_SPREAD) / 2
    for rows, scores in validation:
        if scores.task.names:
            confidences = _confidences(scores).clip(1e-3, 1 - 1e-3)  # so that one wrong label cannot decide it
            likelihoods = np.where(scores.predictions.labels == rows.labels, confidences, 1 - confidences)
            losses -= np.log(likelihoods[:, rows.labelled]).sum(axis=1)
    return float(SCALES[losses.argmin()])


def _matching_scale(case: Case, predictor: Predictor) -> float:
    """Return the scale at which the repair is as confident as the old model, on average and apart from novelty.

    It is measured on the unlabelled new rows, since only the repair has learned the labelled ones. If they are too few,
    rows of the history are added.
    """
    unlabelled = case.sample.take(~case.sample.annotated)
    parts = [unlabelled] if len(unlabelled) else []
    if len(unlabelled) < MATCHED_ROWS:
        parts.append(case.history.sample(MATCHED_ROWS - len(unlabelled), 0))
    old, new = (
        Scores.joined([case.label_scores(each, rows) for rows in parts])._replace(familiarity=None)
        for each in (case.old, predictor)
    )
    return SCALES[np.abs(_confidences(new).mean(axis=1) - old.probabilities.max(axis=1).mean()).argmin()]


def _confidences(scores: Scores) -> np.ndarray:
    """Return the confidences [scales, rows]."""
    return np.array([scores.scaled(scale).probabilities.max(axis=1) for scale in SCALES])


def _results(validation: Sequence[tuple[Corpus, Scores]], scale: float) -> ValidationResults | None:
    scaled = [(rows.for_task("label"), scores.scaled(scale)) for rows, scores in validation]
    return ValidationResults(scaled) if scaled else None
