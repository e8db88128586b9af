"""The frozen learner's model for one past and one plan: a stack for the labels, and an MLP for the spans."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from morrow.data.corpus import Corpus
from morrow.features.precomputed import Features
from morrow.learners.base import Fitted
from morrow.learners.frozen.base_models import BaseModels
from morrow.learners.frozen.spans import fit_word_head
from morrow.learners.frozen.stack import Stack, priors_of
from morrow.learners.frozen.vectoriser import Vectoriser
from morrow.learners.stacking import BaseScores
from morrow.model import int8
from morrow.model.heads import LabelHead
from morrow.model.manifest import Int8Check
from morrow.model.network import FrozenNetwork
from morrow.model.predictor import Predictor
from morrow.settings.groups import LearnerSettings
from morrow.strategies.base import Plan, Situation
from morrow.tasks import SingleLabel

PROXY_ROWS = 4000  # the number of latest rows on which the int8 check's proxy model is trained and checked


class FrozenTrainer:
    """Holds the work that all plans for one past share."""

    def __init__(self, features: Features, situation: Situation, settings: LearnerSettings) -> None:
        self.features, self.situation, self.settings = features, situation, settings
        self._span_networks: dict[bytes, FrozenNetwork] = {}
        if situation.past.label_names:
            vectoriser = Vectoriser(features, situation.past.take(situation.past.labelled))
            self.base_models, self.inputs = BaseModels(vectoriser, settings.seed), cache(vectoriser.inputs)

    def span_model(self, weights: np.ndarray) -> Predictor:
        """Return a model without labels, which finds spans if any weighted row has some."""
        features, situation = self.features, self.situation
        if (key := weights.tobytes()) not in self._span_networks:
            tagger = fit_word_head(features, situation.past, weights, self.settings) or ()
            self._span_networks[key] = FrozenNetwork(features.encoder, LabelHead.empty(features.width), *tagger)
        return Predictor.of(self._span_networks[key], [], situation.calendar, situation.target)


class FrozenModel(Fitted):
    def __init__(self, trainer: FrozenTrainer, plan: Plan) -> None:
        self._trainer, self.plan = trainer, plan
        has_labels = plan.weights[trainer.situation.past.labelled].any()
        self._stack = Stack(trainer.base_models, plan, trainer.situation) if has_labels else None

    @classmethod
    def pooled(cls, features: Features, situation: Situation, settings: LearnerSettings) -> FrozenModel:
        return cls(FrozenTrainer(features, situation, settings), Plan(np.ones(len(situation.past))))

    def predictor(self, weights: np.ndarray) -> Predictor:
        model, stack = self._trainer.span_model(self.plan.weights), self._stack
        if not stack:
            return model
        network = replace(model.network.as_frozen(), head=stack.head(weights))
        return replace(model, network=network, task=stack.task, adjustment=stack.time_adjuster().adjustment(weights))

    def scores(self, rows: Corpus, period: int, spans: bool = True) -> BaseScores:
        """Return each base model's logits. `predictor` sums them, but here their weights are not yet known."""
        trainer, stack = self._trainer, self._stack
        found: list[list[dict]] = [[] for _ in range(len(rows))]
        if spans and trainer.situation.past.slot_names:
            found = trainer.span_model(self.plan.weights).scores(rows, trainer.features).spans
        if not stack:
            return BaseScores(SingleLabel([]), np.zeros((0, len(rows), 0), np.float32), np.zeros((0, 0)), found)
        logits = stack.logits(trainer.inputs(rows))
        if period == trainer.situation.target or not rows.calendar.dated:  # a model cannot tell named periods apart
            return BaseScores(stack.task, logits, stack.forecasts(), found)
        return BaseScores(stack.task, logits, stack.forecasts()[:0], found, partial(stack.time_adjuster().at, period))

    def check_int8(self, predictor: Predictor, weights: np.ndarray) -> Int8Check | None:
        """The model has learned every row, so check int8 against fp32 on rows held out from a proxy model."""
        trainer, past = self._trainer, self._trainer.situation.past.latest(PROXY_ROWS)
        held = min(len(past) // 4, int8.MAX_ROWS + int8.MARGIN_ROWS)
        if not int8.can_check(predictor, held):
            return None
        order = np.random.default_rng(0).permutation(len(past))
        situation = replace(trainer.situation, past=past.take(np.sort(order[held:])))
        proxy = FrozenModel.pooled(trainer.features, situation, trainer.settings)
        return int8.check_int8(proxy.predictor(weights[: len(priors_of(proxy.plan))]), past.take(order[:held]))
