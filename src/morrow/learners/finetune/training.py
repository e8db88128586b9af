"""The training loop: epochs, validation under both rules, early stopping, and checkpoints to resume from."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from morrow.checksums import is_intact_zip
from morrow.files import staged
from morrow.learners.finetune.checkpoint import State
from morrow.learners.finetune.dataset import RULES
from morrow.learners.finetune.stepper import Stepper
from morrow.learners.finetune.torch_model import TorchModel
from morrow.metrics.scores import METRICS
from morrow.progress import Advance

CHECKPOINT_SECONDS = 30.0  # the minimum time between checkpoints, which are written at the end of an epoch

# Maps each validation rule to its best epoch and the weights after it. Rules that agree share one copy of the weights.
Best = dict[str, tuple[int, State]]


def train(torch_model: TorchModel, metric: str, checkpoint: Path | None, advance: Advance) -> Best:
    """Train from the model's current weights, or resume from the checkpoint. `advance` gets fractions of the run."""
    dataset, network = torch_model.dataset, torch_model.network
    settings, (examples, _) = dataset.settings, dataset.examples
    epochs = dataset.epochs_of(dataset.steps_per_epoch)
    steps = epochs * dataset.steps_per_epoch
    stepper = Stepper(network, settings, steps, dataset.plan.auxiliary, dataset.rate_scale)
    run: dict[str, Any] = {"losses": [], "best": {}}
    if checkpoint and is_intact_zip(checkpoint):
        run = torch.load(checkpoint, map_location="cpu", weights_only=True)
        if "network" in run:
            network.load_state_dict(run.pop("network"))
            stepper.resume(run.pop("optimiser"))
        stepper.done = len(run["losses"]) * dataset.steps_per_epoch
        advance(stepper.done / steps)

    saved = time.monotonic()
    while not _finished(run["losses"], epochs, settings.patience):
        epoch = len(run["losses"])
        random = np.random.default_rng([settings.seed, epoch])  # seeded per epoch, so that resuming is exact
        torch.manual_seed(int(random.integers(2**32)))
        orders = [np.array_split(dataset.order(random, epoch), dataset.steps_per_epoch) for _ in range(2)]
        network.train()
        for main, other in zip(*orders, strict=True):
            stepper.step([examples[index] for index in main], [examples[index] for index in other])
            advance(1 / steps)
        stepper.check()

        run["losses"].append(_validation_losses(torch_model, metric))
        improved = [rule for rule in RULES if run["losses"][-1][rule] <= min(each[rule] for each in run["losses"])]
        if improved and (len(dataset.validation) or epoch + 1 == epochs):
            run["best"].update(dict.fromkeys(improved, (epoch, torch_model.state())))
        if checkpoint and time.monotonic() - saved > CHECKPOINT_SECONDS:
            last = _finished(run["losses"], epochs, settings.patience)
            state = {} if last else {"network": network.state_dict(), "optimiser": stepper.optimiser.state_dict()}
            with staged(checkpoint) as new:
                torch.save(run | state, new)
            saved = time.monotonic()
    advance(1 - stepper.done / steps)
    return run["best"]


def _finished(losses: list[dict[str, float]], epochs: int, patience: int) -> bool:
    """Return whether the epochs are used up, or neither rule has improved for `patience` epochs.

    Training never stops in the first half of the epochs, where the learning rate is high.
    """
    if len(losses) >= epochs:
        return True
    if not patience or 2 * len(losses) < epochs or not np.isfinite(losses[-1]["all"]):
        return False
    return all(np.argmin([each[rule] for each in losses]) < len(losses) - patience for rule in RULES)


def _validation_losses(torch_model: TorchModel, metric_name: str) -> dict[str, float]:
    """Return each rule's loss (lower is better). Without validation rows all epochs tie, and the last one wins."""
    dataset, metric = torch_model.dataset, METRICS[metric_name]
    if not len(rows := dataset.validation):
        return dict.fromkeys(RULES, np.inf)
    outcomes = torch_model.predictor().scores(rows).predictions.outcomes(rows)
    return {rule: -metric.gain(metric.score(outcomes.take(mask)) or 0.0) for rule, mask in dataset.rules.items()}
