"""Wraps a network in training, so that it can predict through the same code as a saved model, and be exported."""

import copy
import shutil
import uuid
import weakref
from typing import Any

import numpy as np
import torch

from morrow.features.encoder import Encoder
from morrow.features.export import write_graph
from morrow.features.onnx_session import HIDDEN_STATES, OnnxSession
from morrow.learners.finetune.checkpoint import Checkpoint, State
from morrow.learners.finetune.dataset import Dataset
from morrow.learners.finetune.graph import graph_of
from morrow.learners.finetune.hardware import pick_device
from morrow.learners.finetune.network import JointNetwork
from morrow.learners.finetune.table import TrimmedTable
from morrow.model.network import TaggerNetwork
from morrow.model.predictor import Predictor
from morrow.store import cache_entry
from morrow.tasks import Spans


class TorchSession(OnnxSession):
    """Runs PyTorch in place of an ONNX session, so that validation splits and decodes texts exactly as serving does."""

    batch_tokens = 2048
    workers = 1  # PyTorch has threads of its own

    def __init__(self, network: JointNetwork, tokenizer: Any) -> None:
        self.network, self.tokenizer = network, tokenizer

    def run(self, ids: np.ndarray) -> list[np.ndarray]:
        with torch.inference_mode():
            outputs = self.network(torch.from_numpy(ids).to(next(self.network.parameters()).device))
        return [output.cpu().numpy() for output in outputs[: -len(HIDDEN_STATES)]]


class TorchModel:
    def __init__(self, pretrained: Any, dataset: Dataset, start: Checkpoint | None = None) -> None:
        """Copy the pretrained encoder and give it new heads, and then overwrite the weights that `start` has."""
        settings, self.dataset = dataset.settings, dataset
        before = start or Checkpoint({}, [], [], [])
        self.tokens = sorted({*dataset.trained_tokens, *before.tokens})
        month_tokens = 0 if dataset.month_tokens is None else dataset.rows.calendar.seasons
        table = pretrained.get_input_embeddings()
        trimmed = TrimmedTable(table.weight.detach(), torch.tensor(self.tokens), month_tokens)
        encoder = copy.deepcopy(pretrained, {id(table): trimmed})
        months = int(dataset.month_classes.max()) + 1 if dataset.plan.auxiliary else 0
        torch.manual_seed(settings.seed)
        sizes = len(dataset.labels), len(dataset.slots), months
        self.network = JointNetwork(encoder, *sizes, settings.head_width, dataset.intent_dropout)
        before.copy_into(self.network.state_dict(), dataset.labels, dataset.slots, self.tokens)
        self.network.to(pick_device(settings.device))

    def state(self) -> State:
        return {name: tensor.detach().to("cpu", copy=True) for name, tensor in self.network.state_dict().items()}

    def checkpoint(self, state: State) -> Checkpoint:
        return Checkpoint(state, self.dataset.labels, self.dataset.slots, self.tokens)

    def predictor(self) -> Predictor:
        """Return an uncalibrated predictor that runs the network in PyTorch."""
        self.network.eval()
        return self._predictor(TorchSession(self.network, self.dataset.tokenizer))

    def export(self) -> Predictor:
        """Return a predictor that runs in ONNX, from a folder that is deleted along with it. This ends training."""
        network = self.network.cpu().eval()
        network.month = None
        network.encoder.set_input_embeddings(network.encoder.get_input_embeddings().merged())
        session = OnnxSession(cache_entry("runs", uuid.uuid4().hex))
        weakref.finalize(session, shutil.rmtree, session.folder, ignore_errors=True)
        write_graph(graph_of(network), network, self.dataset.tokenizer, self.dataset.limit, session.folder)
        return self._predictor(session)

    def _predictor(self, session: OnnxSession) -> Predictor:
        dataset, rows = self.dataset, self.dataset.rows
        encoder = Encoder(session, dataset.limit, dataset.month_tokens)
        spans = Spans(dataset.slots, self.network.crf.to_numpy())
        network = TaggerNetwork(encoder, spans, np.ones(len(dataset.labels)))
        return Predictor.of(network, dataset.labels, rows.calendar, dataset.situation.target)
