"""The frozen learner, which stacks linear base models and weights them by their scores on earlier folds.

Every listed learner is imported, so the modules that need Numba are imported only when they are used.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from morrow.data.corpus import normalised
from morrow.features.precomputed import Features
from morrow.learners.base import Fitted, Learner, Workspace
from morrow.learners.calibration import MAX_ROWS, Calibration, calibrate
from morrow.learners.keys import rows_key
from morrow.learners.novelty import fit_novelty
from morrow.learners.stacking import HeldOut
from morrow.strategies.base import Situation, Strategy

ENOUGH_ROWS = 100  # with fewer held-out rows in earlier folds, calibration also cross-validates on the past
SPLITS = 5
FEATURE_BYTES = 4e9  # the memory for the pasts that are fitted at once, though two are always allowed


class FrozenLearner(Learner):
    name = "frozen"
    plan_fields = ("forecasts", "decayed")

    def prepare(self, get_features: Callable[[], Features]) -> None:
        self.features = features = get_features()
        self.parallel_fits = max(2, int(FEATURE_BYTES / (8 * features.ngram_counts[1].nnz + features.vectors.nbytes)))
        self._cross_validated: dict[str, list[HeldOut]] = {}  # by a hash of the past

    def fit(self, situation: Situation, strategies: Sequence[Strategy], workspace: Workspace) -> Iterator[Fitted]:
        from morrow.learners.frozen.fitted import FrozenModel, FrozenTrainer

        trainer = FrozenTrainer(self.features, situation, self.settings)
        return (FrozenModel(trainer, strategy.plan(situation)) for strategy in strategies)

    def calibrate(self, situation: Situation, strategy: Strategy, held_out: Sequence[HeldOut]) -> Calibration:
        from morrow.learners.frozen.stack import priors_of

        if sum(len(part.targets) for part in held_out) < ENOUGH_ROWS and situation.past.label_names:
            if (key := rows_key(situation.past)) not in self._cross_validated:
                self._cross_validated[key] = self._cross_validate(situation)
            held_out = [*held_out, *self._cross_validated[key]]
        plan = strategy.plan(situation)
        return calibrate(held_out, priors_of(plan), len(plan.forecasts))

    def _cross_validate(self, situation: Situation) -> list[HeldOut]:
        """Hold out each fifth of the past in turn, with all copies of a text on the same side."""
        from morrow.learners.frozen.fitted import FrozenModel

        past, parts, scored = situation.past, [], 0
        splits = np.array([zlib.crc32(normalised(text).encode(), self.settings.seed) % SPLITS for text in past.texts])
        for split in range(SPLITS):
            rest, rows = past.take(splits != split), past.take(splits == split)
            if len(rows) and len(rest) and scored < MAX_ROWS:
                model = FrozenModel.pooled(self.features, replace(situation, past=rest), self.settings)
                scores = model.scores(rows, situation.target, spans=False).with_familiarity(fit_novelty(rest), rows)
                parts.append(scores.held_out(rows))
                scored += len(rows)
        return parts
