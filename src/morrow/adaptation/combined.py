from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morrow.adaptation.base import Case, Method
from morrow.adaptation.centroid import nearest_mean
from morrow.adaptation.class_shift import class_shift
from morrow.adaptation.label_shift import label_shift, shifted
from morrow.adaptation.points import label_points
from morrow.adaptation.refit import refit_probabilities, refitted
from morrow.data.corpus import Corpus, codes
from morrow.learners.calibration import FORECAST_PRIOR, Prior, calibrate
from morrow.learners.stacking import BaseScores
from morrow.metrics.scores import METRICS
from morrow.model.heads import LabelHead
from morrow.model.predictor import Predictor
from morrow.model.scores import Predictions, Scores

PRIORS = [Prior(0.9, 0.2, 0.2), Prior(0.4, 0.25), Prior(0.05, 0.05)]  # for refit, class-shift and centroid
SHIFTS = 2  # the number of estimates of the shift in class priors
PSEUDO_COUNT = 2  # added to the seen and to the expected count of each label
BALANCES = (0.25, 0.0, 0.5)  # the weights to try for the offset that favours rare labels, which macro-F1 rewards


class Combined(Method):
    """A stack of `refit`, `class-shift`, `centroid` and two estimates of the new class priors."""

    name = "combined"
    is_stacked = True

    def __init__(self, weights: np.ndarray | None = None) -> None:
        """`weights` are for the three heads, the two prior shifts and the rare-label offset, in that order."""
        priors = [*(each.mean for each in PRIORS), *[FORECAST_PRIOR.mean] * SHIFTS, 0]
        self.weights = np.array(priors) if weights is None else weights

    def repair(self, case: Case) -> Predictor:
        if not (refit := case.once(refitted)).labels:
            return refit
        heads, offsets = case.once(_parts)
        (scale, *head_weights), shift_weights, (balance,) = np.split(self.weights, [len(PRIORS), -1])
        result = refit.scaled(scale)
        network = result.network.as_frozen()
        head = replace(network.head, bias=(network.head.bias + balance * offsets[-1]).astype(np.float32))
        for other, weight in zip(heads, head_weights, strict=True):
            head = head.plus(other.scaled(weight))
        result = replace(result, network=replace(network, head=head))
        return shifted(result, shift_weights @ offsets[:SHIFTS], case.target)

    def scores(self, case: Case, rows: Corpus) -> BaseScores:
        refit = case.once(refitted).scores(rows, case.features)
        if not refit.task.names:
            return BaseScores.of(refit)
        (heads, offsets), vectors = case.once(_parts), case.features.encoding(rows, words=False).vectors
        logits = np.array([refit.logits, *(head.vector_logits(vectors) for head in heads)], np.float32)
        return BaseScores(refit.task, logits, offsets, refit.spans)

    def calibrated(
        self, folds: Sequence[tuple[Corpus, BaseScores]], metric: str
    ) -> tuple[Method, list[tuple[Corpus, Scores]]]:
        if not folds:
            return self, []
        held_out = [scores._replace(forecasts=scores.forecasts[:SHIFTS]).held_out(rows) for rows, scores in folds]
        fitted, all_rows = calibrate(held_out, PRIORS, SHIFTS), Corpus.followed_by(*(rows for rows, _ in folds))

        def scored(balance: float) -> list[tuple[Corpus, Scores]]:
            weights = [np.r_[each, balance] for each in fitted.leave_one_out]
            return [(rows, scores.weighted(own)) for (rows, scores), own in zip(folds, weights, strict=True)]

        def quality(balance: float) -> float:
            predictions = Predictions.joined([scores.predictions for _, scores in scored(balance)])
            return METRICS[metric].score(predictions.outcomes(all_rows)) or 0.0

        balance = max(BALANCES, key=quality) if metric == "macro-f1" else 0.0
        return Combined(np.r_[fitted.weights, balance]), scored(balance)


def _parts(case: Case) -> tuple[list[LabelHead], np.ndarray]:
    """Return the heads of `class-shift` and `centroid`, and three offsets to the logits.

    The offsets come from the class priors that EM estimates, the newly labelled rows, and label rarity.
    """
    refit, probabilities = case.once(refitted), case.once(refit_probabilities)
    nearest, columns = nearest_mean(case.once(label_points)), codes(refit.labels, case.known.label_names)
    centroid = LabelHead.over_vectors(nearest.word_weights[:, columns], nearest.word_bias[columns])
    heads = [case.once(class_shift), centroid]
    rarity = -np.log(probabilities.sum(axis=0) + 3)
    return heads, np.array([label_shift(case, refit, probabilities), _surprise(case, refit), rarity])


def _surprise(case: Case, refit: Predictor) -> np.ndarray:
    """Return an offset from each label's count among the new labels, relative to what the old model expected there.

    The counts alone would mislead, because rows that were picked for labelling are no fair sample of the traffic.
    """
    rows, size = case.labelled.take(case.labelled.labelled), len(refit.labels)
    if not (len(rows) and case.old.labels):
        return np.zeros(size)
    targets, probabilities = refit.task.targets(rows), case.label_scores(case.old, rows).probabilities
    expected = np.r_[probabilities.sum(axis=0), 0][codes(refit.labels, case.old.labels)]
    return 2 * np.log((np.bincount(targets[targets >= 0], minlength=size) + PSEUDO_COUNT) / (expected + PSEUDO_COUNT))
