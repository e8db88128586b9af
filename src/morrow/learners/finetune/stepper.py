"""One optimisation step: the losses, the optimiser and its schedule."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from morrow.errors import InputError
from morrow.learners.finetune.batches import Batch, Example, pack
from morrow.learners.finetune.network import JointNetwork, reversed_gradient
from morrow.settings import Settings

CLIP = 1.0  # the gradient's greatest length


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda was asked for, and PyTorch finds no GPU. Use --device cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16. Where it is only emulated, it is far slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def rate_share(schedule: str, step: int, steps: int, warmup: float) -> float:
    """The share of the peak rate at a step, counted from 0. Both schedules rise linearly to the peak."""
    step, peak = step + 1, max(1.0, warmup * steps)
    if step <= peak:
        return step / peak
    return math.sqrt(peak / step) if schedule == "noam" else max(0.0, (steps + 1 - step) / (steps + 1 - peak))


class Stepper:
    """`auxiliary` is `task` for alternating steps on the month, `invariant` for gradient reversal, or None."""

    def __init__(
        self, network: JointNetwork, settings: Settings, steps: int, auxiliary: str | None = None, pace: float = 1.0
    ) -> None:
        self.network, self.settings, self.steps, self.auxiliary = network, settings, steps, auxiliary
        self.device = next(network.parameters()).device
        self.bf16 = settings.precision == "bf16" or (settings.precision == "auto" and has_bf16(self.device))
        self.done = 0
        # Narrow encoders want a higher rate: 7e-5 at BERT-base's width, about 1.7e-4 at half of it.
        rate = settings.learning_rate or 7e-5 * (768 / network.encoder.config.hidden_size) ** 1.25
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in network.named_parameters():
            peak = pace * (rate if name.startswith("encoder.") else settings.head_learning_rate)
            decays = parameter.ndim > 1 and "embeddings" not in name and not name.startswith("crf.")
            groups.setdefault((peak, settings.weight_decay * decays), []).append(parameter)
        self.optimiser = torch.optim.AdamW(
            [{"params": each, "peak": peak, "weight_decay": decay} for (peak, decay), each in groups.items()],
            fused=True,
        )

    def step(self, examples: Sequence[Example], for_month: Sequence[Example] = ()) -> None:
        """A step on the main task; under `task`, then one on the month of other examples."""
        share = rate_share(self.settings.schedule, self.done, self.steps, self.settings.warmup)
        for group in self.optimiser.param_groups:
            group["lr"] = share * group["peak"]
        self._descend(self.loss(pack(examples, self.device)))
        if self.auxiliary == "task":
            self._descend(self.month_loss(pack(for_month, self.device)))
        self.done += 1

    def loss(self, batch: Batch) -> Tensor:
        network, settings = self.network, self.settings
        with self._autocast():
            states, sentences = network.encode(batch)
            loss = settings.intent_weight * network.intent_loss(sentences, batch)
            loss = loss + settings.slot_weight * network.slot_loss(states, batch)
            if self.auxiliary == "invariant":
                strength = math.tanh(5 * self.done / self.steps)  # Ganin and Lempitsky's ramp from 0 to 1
                loss = loss + settings.month_weight * network.month_loss(reversed_gradient(sentences, strength), batch)
        return loss

    def month_loss(self, batch: Batch) -> Tensor:
        with self._autocast():
            return self.settings.month_weight * self.network.month_loss(self.network.encode(batch)[1], batch)

    def _autocast(self) -> Any:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def _descend(self, loss: Tensor) -> None:
        loss.backward()
        parameters = [each for group in self.optimiser.param_groups for each in group["params"]]
        length = torch.nn.utils.clip_grad_norm_(parameters, CLIP, foreach=True)
        if not torch.isfinite(length):
            raise InputError("Training diverged. Give a lower --learning-rate.")
        self.optimiser.step()
        self.optimiser.zero_grad()
