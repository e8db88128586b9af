"""The interface between a learner and the rest of Morrow. docs/architecture.md shows how to implement it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from morrow.data.corpus import Corpus
from morrow.errors import InputError
from morrow.executor import MAX_THREADS
from morrow.features.precomputed import Features
from morrow.learners.calibration import Calibration, Prior, calibrate
from morrow.learners.stacking import BaseScores, HeldOut
from morrow.model.predictor import Predictor
from morrow.model.scores import Scores
from morrow.progress import Advance
from morrow.settings.groups import LearnerSettings
from morrow.store import cache_entry
from morrow.strategies.base import Situation, Strategy

SCALE_PRIOR = Prior(1.0, 0.5)  # for the factor that calibrates a single model's logits
LAPTOP_FLOPS = 120e9  # the useful operations per second of the reference laptop, by which budgets are planned


Cost = Mapping[str, float]
"""The planned seconds of each training run that a model needs, by a key that is the same wherever the run is shared.

It is empty for a fit that is too quick to need a budget or checkpoints.
"""


class Pace(NamedTuple):
    """How fast this machine is."""

    training: float = 1.0  # the real seconds for each planned one
    scoring: float = 0.0  # the seconds to score one row


class Workspace(NamedTuple):
    """Where a slow fit keeps its checkpoints, and how it reports its progress in planned seconds."""

    key: str = ""  # a hash of the data, the settings and the encoder
    advance: Advance = lambda _: None

    @property
    def folder(self) -> Path:
        return cache_entry("runs", self.key)


class Holdout(NamedTuple):
    """The scores of a model that learned from the `situation`'s past, on labelled rows outside it."""

    situation: Situation
    rows: Corpus
    scores: Scores


class Fitted(ABC):
    """A model fitted to one past. Its calibration `weights` are found later, from its strategy's earlier folds."""

    @abstractmethod
    def predictor(self, weights: np.ndarray) -> Predictor:
        """Return the calibrated model that is saved and served."""

    @abstractmethod
    def scores(self, rows: Corpus, period: int, spans: bool = True) -> BaseScores:
        """Score unlabelled rows from `period`. Under any weights, the result must equal that of `predictor`."""

    def holdout(self, predictor: Predictor, weights: np.ndarray) -> Holdout | None:
        """Score rows that the model did not learn from, which sets a cascade's margin if there is no forward test."""
        return None


@dataclass(frozen=True, eq=False)
class FittedPredictor(Fitted):
    """The simplest `Fitted`: one predictor over the shared features, calibrated by scaling its logits."""

    model: Predictor
    features: Features

    def predictor(self, weights: np.ndarray) -> Predictor:
        return self.model.scaled(weights[0])

    def scores(self, rows: Corpus, period: int, spans: bool = True) -> BaseScores:
        return BaseScores.of(self.model.scores(rows, self.features, spans))


Update = Callable[[Situation, np.ndarray], Fitted]
"""Continues one saved model on the past's rows in a mask, which it has not learned. The model itself is unchanged."""


class Learner(ABC):
    """A way to fit models. It is handed one past at a time, and never the corpus. Ray pickles it."""

    name: ClassVar[str]
    plan_fields: ClassVar[tuple[str, ...]] = ()  # the optional fields of `Plan` that it follows
    recorded_settings: ClassVar[tuple[str, ...]] = ()  # these become columns of a backtest's predictions
    tunes_encoder: ClassVar[bool] = False
    is_chained = False  # whether a model continues from the last period's, so that earlier folds cost little more
    parallel_fits = MAX_THREADS  # how many pasts may be in memory at once

    def __init__(self, settings: LearnerSettings, metric: str, dev: Corpus | None = None) -> None:
        """`dev` holds the user's own validation rows."""
        if dev and not self.tunes_encoder:
            raise InputError("--dev chooses among a fine-tuned model's epochs. Use it with --learner finetune.")
        self.settings, self.metric, self.dev = settings, metric, dev

    @classmethod
    def supports(cls, strategy: Strategy) -> bool:
        return strategy.requires in (None, *cls.plan_fields)

    @classmethod
    def updater(cls, model: Predictor, settings: Any) -> Update | None:
        """Return a way to continue training one of this learner's saved models, or None if there is none."""
        return None

    def prepare(self, get_features: Callable[[], Features]) -> None:
        """Do the work that all fits share. The features hold no labels, and each depends on one text alone."""
        self.features = get_features()

    @abstractmethod
    def fit(self, situation: Situation, strategies: Sequence[Strategy], workspace: Workspace) -> Iterator[Fitted]:
        """Yield a model for each strategy in turn, sharing what work they have in common."""

    def cost(self, situation: Situation, strategy: Strategy) -> Cost:
        return {}

    def is_cached(self, run: str) -> bool:
        """Return whether the run with this key in a `Cost` need not be trained again."""
        return False

    def pace(self, situation: Situation) -> Pace:
        return Pace()

    def finish(self) -> None:  # noqa: B027 - it is optional
        """Delete whatever the fits kept that a later command will not need."""

    def calibrate(self, situation: Situation, strategy: Strategy, held_out: Sequence[HeldOut]) -> Calibration:
        """Fit the weights for this situation's model from the strategy's scores on earlier folds."""
        return calibrate(held_out, [SCALE_PRIOR])
