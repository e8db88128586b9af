"""The frozen learner's model for one past and one plan: a stack for the labels, and a tagger for the spans."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from morrow.data.corpus import Corpus
from morrow.features.precomputed import Features
from morrow.learners.base import Fitted, Holdout
from morrow.learners.frozen.base_models import BaseModels
from morrow.learners.frozen.spans import SpanTrainer
from morrow.learners.frozen.stack import Stack, priors_of
from morrow.learners.frozen.vectoriser import Vectoriser
from morrow.learners.novelty import fit_novelty
from morrow.learners.stacking import BaseScores
from morrow.model.heads import LabelHead
from morrow.model.network import FrozenNetwork
from morrow.model.predictor import Predictor
from morrow.settings.groups import LearnerSettings
from morrow.strategies.base import Plan, Situation
from morrow.tasks import SingleLabel

PROXY_ROWS, HELD_SHARE = 5000, 0.2  # the latest rows that a proxy model is trained or scored on, and the scored share


class FrozenTrainer:
    """Holds the work that all plans for one past share."""

    def __init__(self, features: Features, situation: Situation, settings: LearnerSettings) -> None:
        self.features, self.situation, self.settings = features, situation, settings
        self._span_trainers: dict[bytes, SpanTrainer] = {}  # by the rows that have any weight
        self._span_networks: dict[bytes, FrozenNetwork] = {}
        if situation.past.label_names:
            vectoriser = Vectoriser(features, situation.past.take(situation.past.labelled))
            self.base_models, self.inputs = BaseModels(vectoriser, settings.seed), cache(vectoriser.inputs)

    def span_model(self, weights: np.ndarray) -> Predictor:
        """Return a model without labels, which finds spans if any weighted row has some."""
        situation = self.situation
        if (key := weights.tobytes()) not in self._span_networks:
            self._span_networks[key] = self._span_network(weights)
        return Predictor.of(self._span_networks[key], [], situation.calendar, situation.target)

    def _span_network(self, weights: np.ndarray) -> FrozenNetwork:
        features, past = self.features, self.situation.past
        rows = past.take(used := past.tagged & (weights > 0))
        if not (rows.slot_names and any(features.encoder.offsets([text])[0] for text in rows.texts)):
            return FrozenNetwork(features.encoder, LabelHead.empty(features.width))
        if (key := used.tobytes()) not in self._span_trainers:
            self._span_trainers[key] = SpanTrainer(features, rows, self.settings)
        return self._span_trainers[key].network(weights[used])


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
        no_logits, no_spans = np.zeros((0, len(rows), 0), np.float32), [list[dict]() for _ in range(len(rows))]
        scores = BaseScores(SingleLabel([]), no_logits, np.zeros((0, 0)), no_spans)
        if spans and trainer.situation.past.slot_names:
            tagged = trainer.span_model(self.plan.weights).scores(rows, trainer.features)
            scores = scores._replace(spans=tagged.spans, span_log_odds=tagged.span_log_odds)
        if not stack:
            return scores
        scores = scores._replace(
            task=stack.task, logits=stack.logits(trainer.inputs(rows)), forecasts=stack.forecasts()
        )
        if period == trainer.situation.target or not rows.calendar.dated:  # a model cannot tell named periods apart
            return scores
        return scores._replace(forecasts=scores.forecasts[:0], offset=partial(stack.time_adjuster().at, period))

    def holdout(self, predictor: Predictor, weights: np.ndarray) -> Holdout | None:
        """The model has learned every row, so score a proxy model on rows that were held out from that."""
        trainer, past = self._trainer, self._trainer.situation.past.latest(PROXY_ROWS)
        is_held = np.random.default_rng(0).random(len(past))[past.text_groups] < HELD_SHARE
        situation, rows = replace(trainer.situation, past=past.take(~is_held)), past.take(is_held)
        if not (len(rows) and situation.past.can_be_learned):
            return None
        proxy = FrozenModel.pooled(trainer.features, situation, trainer.settings)
        scores = proxy.scores(rows, situation.target).with_familiarity(fit_novelty(situation.past), rows)
        return Holdout(situation, rows, scores.weighted(weights[: len(priors_of(proxy.plan))]))
