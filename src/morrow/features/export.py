"""Exports a PyTorch network as an ONNX model and a tokenizer, which run without PyTorch."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx_ir
import torch
from tokenizers import Tokenizer

from morrow.errors import InputError, first_line
from morrow.features.onnx_session import GRAPH, LIMIT, TOKENIZER, WEIGHTS, OnnxSession
from morrow.features.pretrained import SentenceEncoder, add_prompt, open_pretrained


def export_encoder(source: Path, max_length: int, pooling: str | None, words: bool, folder: Path) -> None:
    """Export the encoder in `source` to `folder`. With `words`, long texts are split into windows, not truncated."""
    network, tokenizer, limit = open_pretrained(source, max_length)
    add_prompt(tokenizer, source, limit)
    if words:
        (folder / LIMIT).write_text(str(limit))
    else:
        tokenizer.enable_truncation(limit)
    module = SentenceEncoder(network, source, pooling, words).eval()
    write_graph(trace(module), module, tokenizer, limit, folder)


def trace(module: torch.nn.Module, inner: Sequence[str] = ()) -> onnx_ir.Model:
    """Return the graph of a module that maps token ids to a tuple of tensors.

    The module's last outputs get the names in `inner`, and stay in the graph as named values rather than outputs.
    """
    dynamic = torch.export.Dim.DYNAMIC
    for logger in ("torch.onnx", "onnxscript"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        try:
            program = torch.onnx.export(
                module,
                (torch.full((3, 7), 5),),
                input_names=["ids"],
                dynamic_shapes=({0: dynamic, 1: dynamic},),
                opset_version=20,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            reason = first_line(error.__cause__ or error)
            raise InputError(f"This encoder does not export to ONNX ({reason}). Give another --encoder.") from None
    assert program is not None
    for name in reversed(inner):
        program.model.graph.outputs.pop().name = name
    return program.model


def write_graph(model: onnx_ir.Model, module: torch.nn.Module, tokenizer: Tokenizer, limit: int, folder: Path) -> None:
    """Write the graph and the tokenizer, and check that the graph matches the module on short and long inputs."""
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
    _shrink_embeddings(model.graph)
    onnx_ir.save(model, folder / GRAPH, external_data=WEIGHTS)
    _strip_stack_traces(folder / GRAPH)
    session, tokens = OnnxSession(folder), np.array(tokenizer.encode("a b c d e f g", add_special_tokens=False).ids)
    for ids in (np.resize(tokens, shape) for shape in [(1, 2), (2, limit)]):
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            pairs = zip(session.run(ids), module(torch.from_numpy(ids)), strict=False)
        if not all(np.allclose(actual, expected.numpy(), rtol=1e-2, atol=1e-3) for actual, expected in pairs):
            raise InputError("This encoder gives other results in ONNX than in PyTorch. Give another --encoder.")


def _shrink_embeddings(graph: onnx_ir.Graph) -> None:
    """Store the embedding tables, which are most of a multilingual encoder, in 16-bit floats if that is lossless."""
    for node in [node for node in graph if node.op_type == "Gather"]:
        table, rows = node.inputs[0], node.outputs[0]
        if not (table and table.const_value and table.dtype == onnx_ir.DataType.FLOAT and len(table.uses()) == 1):
            continue
        values = table.const_value.numpy()
        for kind in (onnx_ir.DataType.BFLOAT16, onnx_ir.DataType.FLOAT16):
            if values.ndim != 2 or not np.array_equal(values[:1000].astype(kind.numpy()), values[:1000]):
                continue  # the first rows are enough to rule out most tables
            if np.array_equal(small := values.astype(kind.numpy()), values):
                table.const_value, table.dtype = onnx_ir.tensor(small, name=table.name), kind
                cast = onnx_ir.node("Cast", [None], {"to": int(onnx_ir.DataType.FLOAT)})
                rows.replace_all_uses_with(cast.outputs[0])
                cast.replace_input_with(0, rows)
                rows.dtype, cast.outputs[0].name = kind, f"{rows.name}_whole"
                graph.insert_after(node, cast)
                break


def _strip_stack_traces(path: Path) -> None:
    """Remove the stack traces that the exporter records on every node, since they contain local paths."""
    import onnx

    model = onnx.load(path, load_external_data=False)
    for part in (model.graph, *model.graph.node, *model.graph.value_info):
        part.ClearField("metadata_props")
    path.write_bytes(model.SerializeToString())
