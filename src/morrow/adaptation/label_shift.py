from dataclasses import replace

import numpy as np

from morrow.adaptation.base import Case, Method
from morrow.adaptation.points import latest
from morrow.data.adjustment import LogitAdjustment
from morrow.learners.frozen.spans import tags_of
from morrow.model.predictor import Predictor
from morrow.tasks import Spans
from morrow.tasks.crf import tag_probabilities

STEPS = 20  # the number of EM iterations


class LabelShift(Method):
    """Adjusts the old model to the label and tag priors that EM estimates from the new rows (Saerens et al., 2002)."""

    name = "label-shift"
    learns_labels = False
    builds_on_old = True

    def repair(self, case: Case) -> Predictor:
        old, network = case.old, case.old.network.as_frozen()
        if slots := old.slots:
            rows = latest(case.history.take(case.history.tagged))
            rows = rows.take(np.array([set(slots) >= {span.label for span in each} for each in rows.spans], bool))
            tags, new = tags_of(network.spans, network.encoder.offsets(list(rows.texts)), rows), latest(case.new)
            emissions, crf = (
                network.emissions(network.word_inputs(new.texts, case.features.encoding(new))),
                network.spans.crf,
            )
            shift = estimate_shift(tag_probabilities(emissions, crf), np.bincount(tags, minlength=len(crf.start)) + 1.0)
            network = replace(network, spans=Spans(slots, crf.shifted(shift)))
        probabilities = case.probabilities(replace(old, novelty=None))  # flat ones would pull the priors to uniform
        return shifted(replace(old, network=network), label_shift(case, old, probabilities), case.target)


def label_shift(case: Case, model: Predictor, probabilities: np.ndarray) -> np.ndarray:
    """Return the offset for the model's logits. Its priors are taken as the history's plus its logit adjustment."""
    if not model.labels:
        return np.zeros(0)
    targets = model.task.targets(case.history)
    log_counts = np.log(np.bincount(targets[targets >= 0], minlength=len(model.labels)) + 1.0)
    log_priors = log_counts + model.adjustment.at(case.sample.periods, model.target, model.calendar)
    return estimate_shift(probabilities, model.task.probabilities(log_priors).mean(axis=0))


def estimate_shift(probabilities: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return log(new priors / `expected`) by EM, where `probabilities` [rows, classes] assume the `expected` priors.

    Each step averages its estimate with the expected priors. Otherwise any miscalibration would grow with each step.
    """
    priors = expected = expected / expected.sum()
    for _ in range(STEPS if len(probabilities) else 0):
        adjusted = probabilities * (priors / expected)
        priors = ((adjusted / adjusted.sum(axis=1, keepdims=True)).mean(axis=0) + expected) / 2
    return np.log(priors / expected)


def shifted(predictor: Predictor, level: np.ndarray, target: int) -> Predictor:
    """Return the predictor with `level` added to its logits. The offset decays with distance from period `target`."""
    old = predictor.adjustment
    remaining = old.level * LogitAdjustment.fade(target, predictor.target, predictor.calendar)
    return replace(predictor, adjustment=LogitAdjustment(remaining + level, old.season), target=target)
