"""Fits a novelty detector to the training texts, and adds it to the models of any learner."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from morrow.data.corpus import Corpus
from morrow.features.byte_grams import byte_grams, simplified
from morrow.learners.base import Fitted, Holdout
from morrow.learners.privacy import MIN_TEXTS
from morrow.learners.stacking import BaseScores
from morrow.model.learned import fingerprints
from morrow.model.novelty import NoveltyDetector, novelty
from morrow.model.predictor import Predictor

ONSET, TAIL = 0.8, 0.98  # quantiles of the training texts' leave-one-out novelty
TAIL_WIDTHS = 1.75  # the curve's width, as a multiple of the distance between those quantiles
MIN_WIDTH = 0.8  # later texts vary more than the past suggests, most of all if it is templated or tiny


def fit_novelty(rows: Corpus) -> NoveltyDetector:
    """Return the detector for a model of these rows. A model without labels uses it only to weigh entity lists."""
    simple = {text: simplified(text) for text in dict.fromkeys(rows.texts)}
    distinct = list(dict.fromkeys(simple.values()))
    chunks = list(byte_grams(distinct))
    hashes, text_counts = np.unique(np.concatenate([chunk.hashes for chunk in chunks]), return_counts=True)
    # Had a text been left out, each of its n-grams would be in one text fewer.
    onset, tail = np.quantile(novelty(chunks, hashes[text_counts > MIN_TEXTS]), [ONSET, TAIL]).tolist()
    width = max(TAIL_WIDTHS * (tail - onset), MIN_WIDTH)
    common = hashes[text_counts >= MIN_TEXTS]
    novel = {form for form, value in zip(distinct, novelty(chunks, common), strict=True) if value > onset}
    learned = np.unique(fingerprints([text for text, form in simple.items() if form in novel]))
    return NoveltyDetector(common, learned, onset, width)


def with_novelty(models: Iterator[Fitted], past: Corpus) -> Iterator[Fitted]:
    """Give the models of one past its detector. None is kept here, so each can be freed before the next is fitted."""
    return map(partial(_WithNovelty, fit_novelty(past)), models)


@dataclass(frozen=True, eq=False)
class _WithNovelty(Fitted):
    detector: NoveltyDetector
    model: Fitted

    def predictor(self, weights: np.ndarray) -> Predictor:
        return replace(self.model.predictor(weights), novelty=self.detector)

    def scores(self, rows: Corpus, period: int, spans: bool = True) -> BaseScores:
        return self.model.scores(rows, period, spans).with_familiarity(self.detector, rows)

    def holdout(self, predictor: Predictor, weights: np.ndarray) -> Holdout | None:
        return self.model.holdout(predictor, weights)
