"""The fine-tuned learner. Its models form a chain through time, unless they are to be trained from scratch."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from morrow.checksums import digest
from morrow.data.corpus import Corpus
from morrow.executor import FileBundle
from morrow.features.precomputed import Features
from morrow.features.source import fingerprint, locate, own_files
from morrow.learners.base import SCALE_PRIOR, Cost, Fitted, Learner, Pace, Update, Workspace
from morrow.learners.calibration import Calibration, calibrate
from morrow.learners.finetune.chain import chain_file
from morrow.learners.finetune.fitted import ChainedModel, FinetunedModel
from morrow.learners.keys import rows_key, settings_key
from morrow.learners.stacking import HeldOut
from morrow.model.network import TaggerNetwork
from morrow.model.predictor import Predictor
from morrow.settings.groups import FinetuneSettings
from morrow.strategies.base import Situation, Strategy

if TYPE_CHECKING:
    from morrow.learners.finetune.runs import RunPlanner
    from morrow.learners.finetune.trainer import Trainer


class FinetuneLearner(Learner):
    name = "finetune"
    plan_fields = ("forecasts", "second_pass", "season_token", "auxiliary")
    recorded_settings = ("validation",)
    tunes_encoder = True
    settings: FinetuneSettings

    def __init__(self, settings: FinetuneSettings, metric: str, dev: Corpus | None = None) -> None:
        super().__init__(settings, metric, dev)
        folder = locate(settings.encoder)
        self._encoder_files = FileBundle(folder, own_files(folder), fingerprint(folder))
        self._key = digest([settings_key(settings, FinetuneSettings), metric, dev and rows_key(dev)])
        self.is_chained = not settings.from_scratch
        self._latest: Situation | None = None  # the longest past that was fitted in this process
        _ = self.trainer  # so that an encoder that cannot be fine-tuned is refused now

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("trainer", "planner")} | {
            "_latest": None
        }

    @cached_property
    def trainer(self) -> Trainer:
        from morrow.learners.finetune.trainer import Trainer  # PyTorch is slow to import

        return Trainer(self._encoder_files.folder, self.settings, self.metric, self.dev)

    @cached_property
    def planner(self) -> RunPlanner:
        from morrow.learners.finetune.runs import RunPlanner

        return RunPlanner(self.trainer.dataset, self._key, self.is_chained)

    @classmethod
    def updater(cls, model: Predictor, settings: FinetuneSettings) -> Update | None:
        if not (isinstance(model.network, TaggerNetwork) and find_spec("torch") and find_spec("transformers")):
            return None
        from morrow.learners.finetune.update import updater

        return updater(model, model.network, settings)

    def prepare(self, get_features: Callable[[], Features]) -> None:
        """Fine-tuning has no use for the frozen encoder's features."""

    def fit(self, situation: Situation, strategies: Sequence[Strategy], workspace: Workspace) -> Iterator[Fitted]:
        if not self._latest or len(situation.past) > len(self._latest.past):
            self._latest = situation
        for strategy in strategies:
            runs = self.planner.runs(situation, plan := strategy.plan(situation))
            if runs[0].in_chain:
                yield ChainedModel(*self.trainer.along_chain(runs, workspace), situation, plan)
            else:
                yield FinetunedModel(self.trainer.from_scratch(runs, self.settings.validation, workspace), strategy)

    def cost(self, situation: Situation, strategy: Strategy) -> Cost:
        return {run.key: self.trainer.seconds(run) for run in self.planner.runs(situation, strategy.plan(situation))}

    def is_cached(self, run: str) -> bool:
        return chain_file(run).exists()

    def pace(self, situation: Situation) -> Pace:
        return self.trainer.pace(situation)

    def calibrate(self, situation: Situation, strategy: Strategy, held_out: Sequence[HeldOut]) -> Calibration:
        if not self.planner.chain(situation, False):
            return Calibration(np.ones(1), [])
        return calibrate(held_out, [SCALE_PRIOR], len(strategy.plan(situation).forecasts))

    def finish(self) -> None:
        if self._latest:
            self.planner.prune(self._latest)
