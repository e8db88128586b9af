"""Puts a static model in front of a trained one, and sets the margin above which it answers in that one's place."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from morrow.backtesting.selection import ValidationResults
from morrow.data.corpus import Corpus
from morrow.errors import InputError
from morrow.executor import Local
from morrow.features.encoder import Encoder
from morrow.features.precomputed import Features
from morrow.features.prepared import static_encoder
from morrow.learners.base import Fitted, Holdout, Workspace
from morrow.learners.frozen.learner import FrozenLearner
from morrow.learners.novelty import fit_novelty
from morrow.learners.stacking import BaseScores
from morrow.metrics.scores import METRICS, Outcomes, span_keys
from morrow.model.manifest import CascadeCheck
from morrow.model.predictor import FirstStage, Predictor
from morrow.model.scores import Scores
from morrow.progress import bar, note
from morrow.settings.groups import LearnerSettings
from morrow.strategies import POOLED, STRATEGIES
from morrow.strategies.base import Situation

TOLERANCE = 0.002  # the most that the cascade is expected to add to SemER, which without slots is the error rate
# What a changed answer costs is estimated from the rows, starting from a prior that counts as some changed answers.
PRIOR_COST, PRIOR_CHANGES, MIN_COST = 0.3, 30, 0.1
MIN_ROWS = 200  # the held-out rows that a margin needs
ENOUGH_TAGGED_ROWS = 500  # a tagger is slow to train, so it is tried on the latest folds until they have this many
TAGGER_EPOCHS = 5  # about half of the usual, which adds less to the time of a monthly `train`
# If a larger share goes on to the full model, the first stage saves no time. One with a tagger is three times as slow.
MAX_SENT_ON, MAX_TAGGED_SENT_ON = 0.75, 0.55
MIN_ENCODER_BYTES = 30e6  # a smaller transformer is about as quick as static vectors with n-grams


class Cascade(NamedTuple):
    predictor: Predictor
    check: CascadeCheck
    scored: list[tuple[Corpus, Scores]]  # its scores in place of those of each holdout


def is_worth_trying(model: Predictor) -> bool:
    encoder = model.network.encoder
    return not encoder.is_static and encoder.session.size >= MIN_ENCODER_BYTES


def fit_cascade(
    model: Predictor, situation: Situation, strategy: str, holdouts: Sequence[Holdout], settings: LearnerSettings
) -> Cascade | None:
    """Return the model with a first stage, or None if too few rows could be left to one.

    `holdouts` has the scores of models like this one, oldest first. Static models are fitted to the same pasts.
    """
    newer_rows = np.cumsum([0, *(len(each.rows) for each in reversed(holdouts))])[:-1]
    skipped = int((newer_rows >= ENOUGH_TAGGED_ROWS).sum()) if model.slots else 0
    scored, holdouts = [(each.rows, each.scores) for each in holdouts[:skipped]], holdouts[skipped:]
    if sum(len(each.rows) for each in holdouts) < MIN_ROWS:
        return None
    try:
        encoder = static_encoder(settings, situation.past.has_spans)
    except InputError as error:  # fine-tuning can use an encoder whose own pooling is unknown or unsupported
        note(f"The model gets no cascade. {error}")
        return None
    first, quick = _StaticStage(encoder, situation, holdouts, strategy, replace(settings, epochs=TAGGER_EPOCHS)).fit()
    pairs = list(zip(holdouts, quick, strict=True))
    if (first.labels, list(first.slots)) != (model.labels, list(model.slots)):
        return None  # as when a strategy leaves out the rows of a label

    margins = np.concatenate([each.tempered_margins for each in quick])
    ours = ValidationResults([(each.rows, scores) for each, scores in pairs]).outcomes
    theirs = ValidationResults([(each.rows, each.scores) for each in holdouts]).outcomes
    changed = _changed(ours, theirs)
    semer, full_semer = (METRICS["semer"].score(each) or 0.0 for each in (ours, theirs))
    margin = _margin(margins, changed, len(changed) * (semer - full_semer))
    sent_on = margins < margin
    if np.isinf(margin) or sent_on.mean() > (MAX_TAGGED_SENT_ON if model.slots else MAX_SENT_ON):
        return None
    front = FirstStage(replace(first, novelty=model.novelty), margin)
    for each, scores in pairs:
        is_alike = scores.task == each.scores.task
        unsure = front.sends_on(scores)
        scored.append((each.rows, scores.overwritten(unsure, each.scores.take(unsure)) if is_alike else each.scores))
    agreement, redone = float(1 - (changed & ~sent_on).mean()), float(sent_on.mean())
    check = CascadeCheck(margin=margin, rows=len(margins), agreement=agreement, redone=redone)
    return Cascade(replace(model, first=front), check, scored)


class _StaticStage:
    """Fits the frozen learner over static vectors, for the target and for each holdout."""

    def __init__(
        self,
        encoder: Encoder,
        situation: Situation,
        holdouts: Sequence[Holdout],
        strategy: str,
        settings: LearnerSettings,
    ) -> None:
        self._situation, self._holdouts, past = situation, holdouts, situation.past
        self._strategy = STRATEGIES[strategy if FrozenLearner.supports(STRATEGIES[strategy]) else POOLED]
        parts = [past, *(rows for each in holdouts for rows in (each.situation.past, each.rows))]
        self._learner = FrozenLearner(settings, "semer")
        self._learner.prepare(lambda: Features(encoder, parts))

    def fit(self) -> tuple[Predictor, list[Scores]]:
        """Return the target's model, and the scores of each holdout under weights from the others."""
        learner, holdouts = self._learner, self._holdouts
        jobs: list[Callable[[], Any]] = [self._final_model, *(partial(self._scores, each) for each in holdouts)]
        with bar("Fitting the cascade", len(jobs)) as advance:
            results = []
            for result in Local().map(lambda _, job: job(), None, jobs, most=learner.parallel_fits):
                results.append(result)
                advance(1)
        model, *found = results
        held_out = [scores.held_out(each.rows) for each, scores in zip(holdouts, found, strict=True)]
        weights, others = learner.calibrate(self._situation, self._strategy, held_out)
        others = others if len(found) > 1 else [weights]
        return model.predictor(weights), [scores.weighted(own) for scores, own in zip(found, others, strict=False)]

    def _fitted(self, situation: Situation) -> Fitted:
        return next(self._learner.fit(situation, [self._strategy], Workspace()))

    def _final_model(self) -> Fitted:
        model = self._fitted(self._situation)
        model.scores(self._situation.past.take(slice(1)), self._situation.target)  # its tagger is trained on first use
        return model

    def _scores(self, holdout: Holdout) -> BaseScores:
        situation, rows = holdout.situation, holdout.rows.with_labels_on(np.zeros(len(holdout.rows), bool))
        scores = self._fitted(situation).scores(rows, situation.target)
        return scores.with_familiarity(fit_novelty(situation.past), rows)


def _changed(ours: Outcomes, theirs: Outcomes) -> np.ndarray:
    """Return a mask of the rows whose predicted label or spans differ."""
    spans = zip(ours.predicted_spans, theirs.predicted_spans, strict=True)
    return (ours.predicted != theirs.predicted) | [span_keys(a) != span_keys(b) for a, b in spans]


def _margin(margins: np.ndarray, changed: np.ndarray, added_errors: float) -> float:
    """Return the smallest margin within `TOLERANCE`. `added_errors` is the cost of leaving all rows to the first stage.

    The errors among the surest rows are too few to count. So it counts the changed answers among them, plus one for
    chance, and gives each the mean cost of a changed answer. That overstates it, as a sure answer is more often right.
    """
    cost = max((added_errors + PRIOR_COST * PRIOR_CHANGES) / (changed.sum() + PRIOR_CHANGES), MIN_COST)
    allowed = int(TOLERANCE * len(margins) / cost) - 1
    worst = np.sort(margins[changed])[::-1]
    if allowed < 0:
        return np.inf
    return float(np.nextafter(worst[allowed], np.inf)) if allowed < len(worst) else float(margins.min())
