"""The interface of a repair method, and its input: the old model, the labelled history and the new rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from morrow.data.corpus import Corpus
from morrow.features.precomputed import Features
from morrow.learners.base import Update
from morrow.learners.frozen.learner import FrozenLearner
from morrow.learners.novelty import fit_novelty
from morrow.learners.stacking import BaseScores
from morrow.model.network import FrozenNetwork
from morrow.model.novelty import NoveltyDetector
from morrow.model.predictor import Predictor
from morrow.model.scores import Scores
from morrow.settings.groups import AdaptSettings
from morrow.strategies import POOLED, STRATEGIES

SAMPLE_ROWS = 3000  # roughly the most unlabelled rows in `Case.sample`


class Recipe(NamedTuple):
    """What is needed to refit a model's heads without a backtest. The frozen learner does this for every model."""

    strategy: str
    stacking_weights: Sequence[float]  # their priors are used if their number does not match the frozen stack

    @classmethod
    def of(cls, strategy: str, stacking_weights: Sequence[float] | None) -> Recipe:
        """Replace a fine-tuning strategy by `pooled`, since the encoder stays fixed and already has its effect."""
        return cls(strategy if FrozenLearner.supports(STRATEGIES[strategy]) else POOLED, stacking_weights or ())


class Tuning(NamedTuple):
    """What a repair knows about an old model whose encoder was fine-tuned."""

    update: Update | None  # None if its training cannot be continued


@dataclass(frozen=True, eq=False)
class Case:
    get_old: Callable[[], Predictor]  # a backtest has to train it, so it is called only if a method needs it
    recipe: Recipe
    get_features: Callable[[], Features]  # embeds every row, so it is called only if a method needs that
    history: Corpus  # oldest period first
    unlearned: np.ndarray  # a mask of the history's rows that the old model has not learned
    new: Corpus  # a row that has neither a label nor spans is unlabelled
    target: int
    settings: AdaptSettings
    tuning: Tuning | None = None
    _cache: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def old(self) -> Predictor:
        """The old model, as heads over the encoder of `features` unless it is only to be kept or continued."""
        return self.get_old()

    @property
    def features(self) -> Features:
        return self.get_features()

    @cached_property
    def labelled(self) -> Corpus:
        return self.new.take(self.new.annotated)

    @cached_property
    def known(self) -> Corpus:
        """The history, followed by the new rows that have a label or spans."""
        return self.history.followed_by(self.labelled)

    @cached_property
    def sample(self) -> Corpus:
        """An evenly spaced sample of the new rows, plus all the labelled ones."""
        return self.new.take(self.new.annotated | (np.arange(len(self.new)) % (1 + len(self.new) // SAMPLE_ROWS) == 0))

    @cached_property
    def novelty(self) -> NoveltyDetector:
        """The detector for a model of the known rows alone."""
        return fit_novelty(self.known)

    @property
    def merged_novelty(self) -> NoveltyDetector:
        """The detector for a repair that learns the known rows. What was familiar to the old model stays so."""
        return self.novelty.including(self.old.novelty)

    @property
    def has_new_names(self) -> bool:
        """Whether the newly labelled rows have a label or a slot that the old model lacks."""
        rows = self.labelled
        return not (set(rows.label_names) <= set(self.old.labels) and set(rows.slot_names) <= set(self.old.slots))

    def once[T](self, work: Callable[[Case], T]) -> T:
        """Return `work(self)`, cached so that several methods can share it."""
        if work not in self._cache:
            self._cache[work] = work(self)
        return self._cache[work]

    def scores(self, predictor: Predictor, rows: Corpus, spans: bool = True) -> Scores:
        return predictor.scores(rows, self.features if isinstance(predictor.network, FrozenNetwork) else None, spans)

    def label_scores(self, predictor: Predictor, rows: Corpus) -> Scores:
        return self.scores(predictor, rows, spans=False)

    def probabilities(self, predictor: Predictor) -> np.ndarray:
        """Return the label probabilities of the rows in `sample`."""
        return self.label_scores(predictor, self.sample).probabilities


class Method:
    """A way to repair a model. Subclass it in a file of its own, and list it in `METHODS`."""

    name: ClassVar[str]
    needs_labels: ClassVar[bool] = False
    learns_labels: ClassVar[bool] = True  # whether it trains on labelled rows, and so can add a label to the model
    builds_on_old: ClassVar[bool] = False  # whether it starts from the old model's weights, rather than retraining
    tried_by_auto: ClassVar[bool] = True
    trains_encoder: ClassVar[bool] = False  # whether it needs a fine-tuned model, rather than fitting heads
    is_stacked: ClassVar[bool] = False  # whether it has stacking weights for `calibrated` to fit

    def repair(self, case: Case) -> Predictor:
        """Return the repaired model. A retrained one gets its novelty detector and any missing old labels later."""
        raise NotImplementedError

    def scores(self, case: Case, rows: Corpus) -> BaseScores:
        return BaseScores.of(case.scores(self.repair(case), rows))

    def tested(self, case: Case, rows: Corpus) -> BaseScores:
        """Return the scores with the confidence that the saved repair would give them."""
        scores = self.scores(case, rows)
        return scores if self.builds_on_old else scores.with_familiarity(case.novelty, rows)

    def calibrated(
        self, folds: Sequence[tuple[Corpus, BaseScores]], metric: str
    ) -> tuple[Method, list[tuple[Corpus, Scores]]]:
        """Return the method with its weights fitted, and each fold scored with the other folds' weights."""
        return self, [(rows, scores.weighted(np.ones(1))) for rows, scores in folds]
