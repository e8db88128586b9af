"""Converts a fine-tuned network to an ONNX graph and back. In the graph, each weight has its name in PyTorch.

Tracing takes seconds, so the cache keeps one graph without weights for each architecture, which an export fills in.
"""

import copy
import json
import zipfile
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
import onnx_ir
import torch
import transformers

from morrow.checksums import digest, is_intact_zip
from morrow.features.export import trace
from morrow.features.onnx_session import GRAPH, HIDDEN_STATES, WEIGHTS, OnnxSession
from morrow.files import staged
from morrow.learners.finetune.checkpoint import State
from morrow.learners.finetune.network import OUTPUT_LAYERS, JointNetwork
from morrow.store import cache_entry

CONFIG = "encoder_config"  # the key of the encoder's configuration in the graph's metadata
TRANSPOSED = ".T"  # ends the name of a weight that the graph stores transposed


def graph_of(network: JointNetwork) -> onnx_ir.Model:
    config = {name: each for name, each in network.encoder.config.to_dict().items() if not name.startswith("_")}
    shape = [config, network.intent[0].out_features, bool(network.slots), [*map(version, ("morrow", "torch"))]]
    path = cache_entry("encoders", f"{digest(json.dumps(shape, default=str))}.zip")
    if not is_intact_zip(path):
        with staged(path) as new, zipfile.ZipFile(new, "w") as archive:
            archive.writestr(GRAPH, onnx_ir.to_proto(_template(network)).SerializeToString())
    model = onnx_ir.from_proto(onnx.ModelProto.FromString(zipfile.Path(path, GRAPH).read_bytes()))
    model.metadata_props[CONFIG] = json.dumps(config, default=str)
    weights = network.state_dict()
    for name, value in model.graph.initializers.items():
        if (weight := weights.get(name.removesuffix(TRANSPOSED))) is not None:
            _assign(value, (weight.T if name.endswith(TRANSPOSED) else weight).contiguous().numpy())
    return model


def network_in(session: OnnxSession) -> tuple[Any, State] | None:
    """Return a saved model's fine-tuned encoder and its heads' weights, or None if its weights have no names."""
    model = onnx.ModelProto.FromString(session.read(GRAPH))
    config = next((json.loads(each.value) for each in model.metadata_props if each.key == CONFIG), None)
    if config is None:
        return None
    data, weights = memoryview(session.read(WEIGHTS)), {}
    for tensor in model.graph.initializer:
        if onnx.external_data_helper.uses_external_data(tensor):
            where = onnx.external_data_helper.ExternalDataInfo(tensor)
            tensor = onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            tensor.raw_data = bytes(data[where.offset or 0 :][: where.length])
        if tensor.name.startswith(("encoder.", "intent.", "slot.")):
            weight = torch.from_numpy(onnx.numpy_helper.to_array(tensor).astype(np.float32))
            weights[tensor.name.removesuffix(TRANSPOSED)] = weight.T if tensor.name.endswith(TRANSPOSED) else weight
    encoder = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**config), dtype=torch.float32)
    for name, parameter in encoder.named_parameters():
        parameter.data = weights.get(f"encoder.{name}", parameter.data).contiguous()  # the unused pooler is not saved
    return encoder.eval(), {name: each for name, each in weights.items() if not name.startswith("encoder.")}


def _template(network: JointNetwork) -> onnx_ir.Model:
    """Trace the network with random weights, by whose values each can be recognised after the exporter renames it."""
    table = network.encoder.get_input_embeddings()
    network = copy.deepcopy(network, {id(table): torch.nn.Embedding(8, table.embedding_dim)})
    generator, names = torch.Generator().manual_seed(0), dict[tuple, str]()
    for name, parameter in network.named_parameters():
        weight = parameter.detach().normal_(generator=generator).numpy()
        names |= {_signature(weight.T): name + TRANSPOSED, _signature(weight): name}
    model = trace(network, HIDDEN_STATES)
    for value in list(model.graph.initializers.values()):
        assert value.const_value is not None
        if name := names.get(_signature(value.const_value.numpy()), ""):
            value.name = name
            _assign(value, np.zeros(0, np.float32))
            if name.startswith(OUTPUT_LAYERS):  # the sizes of their outputs depend on the labels and the slots
                for node in value.consumers():
                    node.outputs[0].shape = None
    return model


def _signature(weight: np.ndarray) -> tuple:
    return weight.shape, weight.flat[:4].tobytes()


def _assign(value: onnx_ir.Value, weight: np.ndarray) -> None:
    value.const_value, value.shape = onnx_ir.tensor(weight, name=value.name), onnx_ir.Shape(weight.shape)
