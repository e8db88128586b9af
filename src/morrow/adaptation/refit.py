from dataclasses import replace

import numpy as np

from morrow.adaptation.base import Case, Method
from morrow.learners.frozen.fitted import FrozenModel, FrozenTrainer
from morrow.learners.frozen.stack import prior_weights
from morrow.model.predictor import Predictor
from morrow.strategies import STRATEGIES
from morrow.strategies.base import Plan, Situation


class Refit(Method):
    """Refits the heads with the model's own strategy, on the history plus the newly labelled rows, which weigh more."""

    name = "refit"

    def repair(self, case: Case) -> Predictor:
        return case.once(refitted)


def refitted(case: Case) -> Predictor:
    """Refit the heads. The plan uses only the history, since rows picked for labelling give biased class priors."""
    plan = STRATEGIES[case.recipe.strategy].plan(Situation(case.history, case.target, case.settings))
    priors, fitted = prior_weights(plan), np.array(case.recipe.stacking_weights)
    model = FrozenModel(case.once(trainer), _extended(plan, case))
    return model.predictor(fitted if len(fitted) == len(priors) else priors)


def refit_probabilities(case: Case) -> np.ndarray:
    return case.probabilities(case.once(refitted))


def trainer(case: Case) -> FrozenTrainer:
    return FrozenTrainer(case.features, Situation(case.known, case.target, case.settings), case.settings)


def _extended(plan: Plan, case: Case) -> Plan:
    names = case.history.label_names, case.known.label_names
    return replace(
        plan,
        weights=np.r_[plan.weights, np.full(len(case.labelled), case.settings.label_weight)],
        adjustment=plan.adjustment and plan.adjustment.renamed(*names),
        forecasts=tuple(each.renamed(*names) for each in plan.forecasts),
        decayed=tuple(_extended(each, case) for each in plan.decayed),
    )
