from dataclasses import replace

import numpy as np

from morrow.adaptation.base import Case, Method
from morrow.data.corpus import Corpus
from morrow.errors import InputError
from morrow.learners.base import Fitted
from morrow.learners.stacking import BaseScores
from morrow.model.predictor import Predictor
from morrow.strategies.base import Situation


class Continued(Method):
    """Continues a fine-tuned model's training on the rows that it has not learned, with older ones replayed."""

    name = "continue"
    builds_on_old = trains_encoder = True

    def repair(self, case: Case) -> Predictor:
        return replace(_updated(case).predictor(np.ones(1)), novelty=case.merged_novelty)

    def scores(self, case: Case, rows: Corpus) -> BaseScores:
        return _updated(case).scores(rows, case.target).with_familiarity(case.merged_novelty, rows)


def _updated(case: Case) -> Fitted:
    if not (case.tuning and case.tuning.update):
        raise InputError(
            "continue needs PyTorch, and a model that Morrow 0.6 or later fine-tuned and whose heads were not refitted "
            "since. Use --method refit, or train a new model."
        )
    new = np.r_[case.unlearned, np.ones(len(case.labelled), bool)]
    return case.tuning.update(Situation(case.known, case.target, case.settings), new)
