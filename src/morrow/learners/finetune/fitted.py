"""Fine-tuned models with their calibration: a logit scale, and a weight for each class prior forecast."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from morrow.data.corpus import Corpus, codes
from morrow.learners.base import SCALE_PRIOR, Fitted, Holdout
from morrow.learners.calibration import calibrate
from morrow.learners.stacking import BaseScores, HeldOut
from morrow.model.predictor import Predictor
from morrow.strategies.base import Plan, Situation, Strategy

if TYPE_CHECKING:
    from morrow.learners.finetune.torch_model import TorchModel


class ChainedModel(Fitted):
    """It has learned every row of its past, so its weights come from earlier folds, on top of a fixed `scale`."""

    def __init__(self, model: TorchModel, scale: float, situation: Situation, plan: Plan) -> None:
        self._model, self._scale, self._situation, self._plan = model, scale, situation, plan

    def predictor(self, weights: np.ndarray) -> Predictor:
        predictor = self._adjusted(self._model.export()).scaled(weights[0])
        return replace(predictor, adjustment=predictor.adjustment.plus(self._plan.forecasts, weights[1:]))

    def scores(self, rows: Corpus, period: int, spans: bool = True) -> BaseScores:
        scores = BaseScores.of(self._adjusted(self._model.predictor()).scores(rows))
        period = period if rows.calendar.dated else self._situation.target  # a model cannot tell named periods apart
        forecasts = self._plan.forecasts_at(period, self._situation)
        return scores._replace(forecasts=forecasts) if len(forecasts) else scores

    def _adjusted(self, predictor: Predictor) -> Predictor:
        adjustment = self._plan.adjustment or predictor.adjustment
        return replace(predictor.scaled(self._scale), adjustment=adjustment, target=self._situation.target)


def logit_scale(model: TorchModel) -> float:
    """Return the factor that calibrates a model's logits on its validation rows."""
    rows = model.dataset.validation.take(model.dataset.validation.labelled)
    held_out = [BaseScores.of(model.predictor().scores(rows)).held_out(rows)] if len(rows) else []
    return float(calibrate(held_out, [SCALE_PRIOR]).weights[0])


class FinetunedModel(Fitted):
    """A model that was trained from scratch, and is calibrated on its own validation rows."""

    def __init__(self, model: TorchModel, strategy: Strategy) -> None:
        self._model, plan, situation = model, model.dataset.plan, model.dataset.situation
        self._scale, *weights = calibrate(self._held_out(strategy), [SCALE_PRIOR], len(plan.forecasts)).weights
        kept = codes(model.dataset.rows.label_names, situation.past.label_names)
        self._adjustment = plan.total_adjustment(weights, situation).of(kept)

    def predictor(self, weights: np.ndarray) -> Predictor:
        return self._calibrated(self._model.export())

    def scores(self, rows: Corpus, period: int, spans: bool = True) -> BaseScores:
        return BaseScores.of(self._calibrated(self._model.predictor()).scores(rows))

    def holdout(self, predictor: Predictor, weights: np.ndarray) -> Holdout | None:
        dataset, rows = self._model.dataset, self._model.dataset.validation
        situation = replace(dataset.situation, past=dataset.rows.take(~dataset.held_out))
        return Holdout(situation, rows, predictor.scores(rows)) if len(rows) else None

    def _calibrated(self, predictor: Predictor) -> Predictor:
        return replace(predictor.scaled(self._scale), adjustment=self._adjustment)

    def _held_out(self, strategy: Strategy) -> list[HeldOut]:
        """Split the validation rows into those of each earlier fold, with the forecasts made for it, and the rest."""
        dataset, labels = self._model.dataset, self._model.dataset.rows.label_names
        rows = dataset.validation.take(dataset.validation.labelled)
        if not (labels and len(rows)):
            return []
        all_rows = BaseScores.of(self._model.predictor().scores(rows)).held_out(rows)
        earlier = [] if dataset.dev else dataset.situation.earlier()
        parts = [all_rows.take(~np.isin(rows.periods, [fold.target for fold in earlier]))]
        for fold in earlier:
            forecasts = np.zeros((len(dataset.plan.forecasts), len(labels)))
            if len(forecasts) and fold.past.label_names:
                forecasts[:, codes(fold.past.label_names, labels)] = strategy.plan(fold).forecasts_at(fold.target, fold)
            parts.append(all_rows.take(rows.periods == fold.target)._replace(forecasts=forecasts))
        return parts
