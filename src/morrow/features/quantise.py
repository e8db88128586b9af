"""Writes the int8 version of an ONNX model, in which the large matrix products run on integers.

Activations are scaled per token, so a text's output never depends on its batch. Outlier channels are first scaled
down, and the matching weights scaled up (SmoothQuant: Xiao et al., 2023).
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from morrow.features.onnx_session import GRAPH, INT8, LIMIT, Int8Session, OnnxSession, open_session
from morrow.features.words import special_tokens

MIN_WIDTH = 256  # the smallest matrix dimension to quantise; below it, scaling costs as much as int8 saves
MAX_WEIGHT = 64  # the largest int8 weight; AVX2 adds pairs of products in 16 bits, and larger weights would overflow
PROBE = 32, 20  # the number and the length of the random sequences on which activations are measured
MAX_NOISE = 0.04  # the largest share of the outputs' variance that may be int8's error


def write_int8(folder: Path) -> None:
    """Write the int8 model into `folder`, unless no matrix is large enough to quantise or its outputs differ much."""
    model = onnx.load(folder / GRAPH, load_external_data=False)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    consumers = defaultdict(list)  # maps each activation to the matrix products that take it as input
    for node in model.graph.node:
        shape = stored[node.input[1]].dims if node.op_type == "MatMul" and node.input[1] in stored else ()
        if len(shape) == 2 and min(shape) >= MIN_WIDTH:
            consumers[node.input[0]].append(node)
    if not consumers:
        return
    peaks, nodes = _channel_peaks(model, folder, list(consumers)), []

    def constant(name: str, value: np.ndarray | np.generic) -> str:
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), f"quick.{name}"))
        return f"quick.{name}"

    def emit(kind: str, inputs: list[str], output: str, domain: str | None = None) -> str:
        nodes.append(helper.make_node(kind, inputs, [output], domain=domain))
        return output

    last_axis, epsilon = constant("axis", np.array([-1])), constant("tiny", np.float32(1e-12))
    unit, zero = constant("unit", np.float32(1 / 127)), constant("zero", np.uint8(128))
    replaced = {node.output[0] for products in consumers.values() for node in products}
    for node in model.graph.node:
        if node.output[0] not in replaced:
            nodes.append(node)
        elif products := consumers.pop(source := node.input[0], None):
            matrices = [numpy_helper.to_array(_copy(stored[each.input[1]]), str(folder)) for each in products]
            balance = np.sqrt((peaks[source] + 1e-3) / (np.abs(np.hstack(matrices)).max(axis=1) + 1e-6))
            smooth = emit("Mul", [source, constant(f"{source}.balance", 1 / balance)], f"{source}.even")
            peak = emit("ReduceMax", [emit("Abs", [smooth], f"{source}.size"), last_axis], f"{source}.peak")
            inverse = emit("Reciprocal", [emit("Add", [peak, epsilon], f"{source}.safe")], f"{source}.inverse")
            normalised = emit("Mul", [smooth, inverse], f"{source}.unit")
            quantised = emit("QuantizeLinear", [normalised, unit, zero], f"{source}.8")
            for product, matrix in zip(products, matrices, strict=True):
                name, matrix = product.output[0], matrix * balance[:, None]
                scales = np.abs(matrix).max(axis=0).clip(1e-12) / MAX_WEIGHT
                weights = constant(f"{name}.weights", np.round(matrix / scales).astype(np.int8))
                inputs = [quantised, weights, unit, constant(f"{name}.scales", scales), zero]
                emit("Mul", [emit("MatMulIntegerToFloat", inputs, f"{name}.unit", "com.microsoft"), peak], name)

    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in model.graph.initializer if tensor.name in used]
    graph = helper.make_graph(nodes, "quick", model.graph.input, model.graph.output, kept)
    opsets = [*model.opset_import, helper.make_opsetid("com.microsoft", 1)]
    int8_model = helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version)
    (folder / INT8).write_bytes(int8_model.SerializeToString())
    if _noise(folder) > MAX_NOISE:
        (folder / INT8).unlink()


def _noise(folder: Path) -> float:
    """Return the mean squared error of the int8 outputs, relative to their variance, for the worst output."""
    ids = _random_sequences(folder, seed=1)
    pairs = zip(OnnxSession(folder).run(ids), Int8Session(folder).run(ids), strict=True)
    return max(float(np.square(int8 - fp32).mean() / fp32.var(axis=0).mean()) for fp32, int8 in pairs)


def _random_sequences(folder: Path, seed: int) -> np.ndarray:
    """Draw tokens from the whole vocabulary, favouring its start, where the frequent ones are."""
    tokenizer, (rows, length) = OnnxSession(folder).tokenizer, PROBE
    (before, after), size = special_tokens(tokenizer), tokenizer.get_vocab_size()
    drawn = (size * np.random.default_rng(seed).random((rows, length)) ** 3).astype(int).tolist()
    longest = tokenizer.truncation["max_length"] if tokenizer.truncation else int((folder / LIMIT).read_text())
    return np.array([[*before, *row[: longest - len(before) - len(after)], *after] for row in drawn], np.int64)


def _copy(tensor: onnx.TensorProto) -> onnx.TensorProto:
    """Copy a tensor before reading it, since reading loads its external data into the graph itself."""
    return onnx.TensorProto.FromString(tensor.SerializeToString())


def _channel_peaks(model: onnx.ModelProto, folder: Path, names: list[str]) -> dict[str, np.ndarray]:
    """Return each channel's largest magnitude on random tokens. The outlier channels are the same for any text."""
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    outputs = {each.name for each in probe.graph.output}
    probe.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names if name not in outputs)
    session = open_session(probe.SerializeToString(), 1, folder)
    found = session.run(names, {"ids": _random_sequences(folder, seed=0)})
    peaks = [np.abs(values).reshape(-1, values.shape[-1]).max(axis=0) for values in found]
    return dict(zip(names, peaks, strict=True))
