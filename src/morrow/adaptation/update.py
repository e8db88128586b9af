from dataclasses import replace

import numpy as np

from morrow.adaptation.base import Case, Method
from morrow.adaptation.label_shift import shifted
from morrow.learners.online import OnlineModel
from morrow.learners.online.anchoring import FOR_REPAIR
from morrow.model.predictor import Predictor

PASSES = 4  # later ones fit the rows that the first left wrong, or right by too small a margin to last
MARGIN = 5.0  # during the update, the logits are scaled so that this is the mean margin on the anchors
MIN_SCALE = 0.7  # a smaller one would make the correction so large that it changes answers to other texts


class Update(Method):
    """Adds a correction to the old model's heads, from the rows that it has not learned. Nothing is retrained.

    It is the update that a server makes from corrections, so it needs only a few rows of the history.
    """

    name = "update"
    builds_on_old = True

    def repair(self, case: Case) -> Predictor:
        rows = case.history.take(case.unlearned).followed_by(case.labelled)
        anchors = (case.history.take(~case.unlearned) or case.history).latest(FOR_REPAIR.rows)
        model = replace(shifted(case.old, np.zeros(len(case.old.labels)), case.target), calendar=rows.calendar)
        # A model of noisy labels has flat logits, which a correction of the usual size would overwhelm.
        margin = case.label_scores(case.old, anchors).margins.mean()
        scale = max(float(MARGIN / margin), MIN_SCALE) if 0 < margin < np.inf else 1.0
        model = model.scaled(scale)
        for _ in range(PASSES if len(rows) else 0):
            online = OnlineModel(model, anchors, case.features, FOR_REPAIR)
            online.update(rows, case.features)
            model = replace(online.predictor(), text_offsets=None)  # a saved model holds no texts
        return model.scaled(1 / scale)
