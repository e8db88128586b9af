"""Takes one more step of the chain from a saved model. Its graph has all the weights, so no other file is needed."""

from dataclasses import replace

import numpy as np
import torch

from morrow.data.adjustment import LogitAdjustment
from morrow.learners.base import Fitted, Update
from morrow.learners.finetune.checkpoint import Checkpoint
from morrow.learners.finetune.fitted import ChainedModel
from morrow.learners.finetune.graph import network_in
from morrow.learners.finetune.steps import StepDataset, step_schedule
from morrow.learners.finetune.torch_model import TorchModel
from morrow.learners.finetune.training import train
from morrow.model.network import TaggerNetwork
from morrow.model.predictor import Predictor
from morrow.progress import bar
from morrow.settings.groups import FinetuneSettings
from morrow.strategies.base import Plan, Situation

MAX_REPEATS = 5  # how often an epoch may repeat each of a few new rows, so that a correction takes effect


def updater(old: Predictor, network: TaggerNetwork, settings: FinetuneSettings) -> Update | None:
    """Return None for a graph whose weights have no names, which is one from before model format 4."""
    text_encoder = network.encoder
    if not (found := network_in(text_encoder.transformer)):
        return None
    (encoder, state), labels, slots = found, old.labels, list(old.slots)
    for name, scores in network.spans.crf._asdict().items():
        state[f"crf.{name}"] = torch.tensor(np.nan_to_num(scores, neginf=0))  # training masks the illegal moves
    # Any month tokens end the saved table. In training they are trained rows beyond its end.
    table = encoder.get_input_embeddings()
    ordinary = len(table.weight) - (0 if text_encoder.month_tokens is None else old.calendar.seasons)
    table_name = next(name for name, module in encoder.named_modules() if module is table)
    state[f"encoder.{table_name}.rows"], month_tokens = table.weight.data[ordinary:], range(ordinary, len(table.weight))
    table.weight.data = table.weight.data[:ordinary]
    start = Checkpoint(state, labels, slots, list(month_tokens), float(network.label_scale.max(initial=0)))
    settings = replace(settings, head_width=len(state["intent.0.bias"]))

    def update(situation: Situation, new: np.ndarray) -> Fitted:
        assert text_encoder.limit is not None
        fade = LogitAdjustment.fade(situation.target, old.target, old.calendar) if old.calendar.dated else 1
        adjustment = replace(old.adjustment, level=fade * old.adjustment.level)
        plan = Plan(np.ones(len(new)), season_token=bool(month_tokens))
        dataset = StepDataset(
            *(situation, plan, settings, text_encoder.session.tokenizer, text_encoder.limit, ordinary),
            schedule=step_schedule(situation.past, new, settings, MAX_REPEATS),
            old_labels=labels,
            old_slots=slots,
        )
        model = TorchModel(encoder, dataset, start)
        with bar("Continuing to fine-tune", 1) as advance:
            train(model, "semer", None, advance)
        adjusted = replace(plan, adjustment=adjustment.renamed(labels, dataset.labels))
        return ChainedModel(model, start.scale, situation, adjusted)

    return update
