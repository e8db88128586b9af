"""Carries out training runs on one encoder, and reuses those that strategies, folds or commands share."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from morrow.checksums import digest
from morrow.data.corpus import Corpus
from morrow.errors import InputError, listing
from morrow.features.pretrained import open_pretrained
from morrow.learners.base import Pace, Workspace
from morrow.learners.finetune.chain import chain_file
from morrow.learners.finetune.checkpoint import Checkpoint
from morrow.learners.finetune.cost import planned_seconds
from morrow.learners.finetune.dataset import Dataset
from morrow.learners.finetune.fitted import logit_scale
from morrow.learners.finetune.network import PACKABLE
from morrow.learners.finetune.runs import Run
from morrow.learners.finetune.stepper import Stepper
from morrow.learners.finetune.steps import Schedule, StepDataset
from morrow.learners.finetune.torch_model import TorchModel
from morrow.learners.finetune.training import Best, train
from morrow.settings.groups import FinetuneSettings
from morrow.strategies.base import Plan, Situation

PACE_STEPS, PACE_ROWS = 5, 100  # the training steps and the scored rows that are timed


class Trainer:
    def __init__(self, source: Path, settings: FinetuneSettings, metric: str, dev: Corpus | None = None) -> None:
        self._settings, self._metric, self._dev = settings, metric, dev
        encoder, self._tokenizer, self._limit = open_pretrained(source, settings.max_length)
        if encoder.config.model_type not in PACKABLE:
            raise InputError(
                f"{settings.encoder} is a {encoder.config.model_type} model, which cannot be fine-tuned here. "
                f"Use --learner frozen, or an --encoder of one of these types: {listing(PACKABLE)}."
            )
        self._encoder = encoder
        table = encoder.get_input_embeddings().weight
        self._table_rows = len(table)
        heads = 3 * (settings.head_width or encoder.config.hidden_size) ** 2
        self._parameters = sum(each.numel() for each in encoder.parameters()) - table.numel() + heads
        self._latest: dict[int, tuple[str, Best]] = {}  # the latest first pass from scratch, and the latest second
        self._in_memory: dict[bool, tuple[str, Checkpoint]] = {}  # the chain's latest run, and the latest branch
        self._seconds: dict[str, float] = {}

    def dataset(self, situation: Situation, plan: Plan) -> Dataset:
        return Dataset(situation, plan, self._settings, self._tokenizer, self._limit, self._table_rows, self._dev)

    def seconds(self, run: Run) -> float:
        """Return the planned training time of this run alone."""
        if run.key not in self._seconds:
            self._seconds[run.key] = planned_seconds(run.dataset(), self._parameters)
        return self._seconds[run.key]

    def initialise(self, dataset: Dataset, start: Checkpoint | None = None) -> TorchModel:
        """Return a model with the weights in `start`, or else with the pretrained encoder and new heads."""
        return TorchModel(self._encoder, dataset, start)

    def from_scratch(self, runs: Sequence[Run], rule: str, workspace: Workspace) -> TorchModel:
        """Train the runs in turn, and return the model from the epoch that the validation rule prefers."""
        start, epoch = None, 0
        for place, run in enumerate(runs):
            key, model = digest([run.key, epoch]), self.initialise(run.dataset(), start)
            if place in self._latest and self._latest[place][0] != key:
                _resume_file(workspace, self._latest.pop(place)[0]).unlink(missing_ok=True)
            if place not in self._latest:
                self._latest[place] = key, self._train(model, run._replace(key=key), workspace)
            epoch, state = self._latest[place][1][rule]
            model.network.load_state_dict(state)
            start = model.checkpoint(state)
        return model

    def along_chain(self, runs: Sequence[Run], workspace: Workspace) -> tuple[TorchModel, float]:
        """Continue from the last run that is already done. Return the model, and the first run's logit scale."""
        found = ((done, self._result(runs[done - 1])) for done in range(len(runs), 0, -1))
        (done, start), model = next((each for each in found if each[1]), (0, None)), None
        for run in runs[done:]:
            model = self.initialise(run.dataset(), start)
            _, state = self._train(model, run, workspace)[self._settings.validation]
            model.network.load_state_dict(state)
            start = model.checkpoint(state)._replace(scale=start.scale if start else logit_scale(model))
            self._in_memory[run.in_chain] = run.key, start
            if run.in_chain:
                start.save(chain_file(run.key))
            _resume_file(workspace, run.key).unlink(missing_ok=True)
        assert start is not None
        return model or self.initialise(runs[-1].dataset(), start), start.scale

    def _result(self, run: Run) -> Checkpoint | None:
        key, found = self._in_memory.get(run.in_chain, ("", None))
        if key != run.key and (found := Checkpoint.load(chain_file(run.key))):
            self._in_memory[run.in_chain] = run.key, found
        return found

    def _train(self, model: TorchModel, run: Run, workspace: Workspace) -> Best:
        work = planned_seconds(model.dataset, self._parameters)
        resume = _resume_file(workspace, run.key)
        return train(model, self._metric, resume, lambda share: workspace.advance(share * work))

    def pace(self, situation: Situation) -> Pace:
        """Time a few training steps, and the scoring of a few rows, with a model that is then discarded."""
        sample = replace(situation, past=situation.past.sample(PACE_STEPS * self._settings.batch_size, 0), undated=0)
        schedule = Schedule([np.arange(len(sample.past))], 1.0)
        model = self.initialise(StepDataset.of(self.dataset(sample, Plan(np.ones(len(sample.past)))), schedule))
        (examples, _), steps = model.dataset.examples, model.dataset.steps_per_epoch
        stepper, times = Stepper(model.network.train(), self._settings, steps), []
        for batch in np.array_split(np.random.default_rng(0).permutation(len(examples)), steps)[:PACE_STEPS]:
            started = time.perf_counter()
            stepper.step([examples[index] for index in batch])
            stepper.check()  # which waits for a GPU
            times.append(time.perf_counter() - started)
        rows, started = sample.past.sample(PACE_ROWS, 0), time.perf_counter()
        model.predictor().scores(rows)
        scoring = (time.perf_counter() - started) / len(rows)
        return Pace(float(np.median(times)) * steps / planned_seconds(model.dataset, self._parameters), scoring)


def _resume_file(workspace: Workspace, key: str) -> Path:
    return workspace.folder / f"{key}.pt"
