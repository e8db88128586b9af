"""Turns a PyTorch network into the ONNX graph and tokenizer that run without PyTorch."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer

from morrow.encoders.graph import GRAPH, TOKENIZER, Graph
from morrow.encoders.pretrained import SentenceEncoder, open_pretrained
from morrow.errors import InputError, first_line


def export_encoder(source: Path, max_length: int, folder: Path) -> None:
    """Write the sentence encoder of `source` into `folder`."""
    network, tokenizer, limit = open_pretrained(source, max_length)
    tokenizer.enable_truncation(limit)
    shrink_table(network.get_input_embeddings())
    export_graph(SentenceEncoder(network, source), tokenizer, limit, folder)


def shrink_table(table: torch.nn.Embedding) -> None:
    """Store the piece vectors, which are most of a multilingual encoder, in 16 bits if that loses nothing."""
    for small in (torch.bfloat16, torch.float16):
        if type(table) is torch.nn.Embedding and torch.equal(table.weight.to(small).float(), table.weight):
            table.to(small).register_forward_hook(lambda module, ids, vectors: vectors.float())
            return


def export_graph(module: torch.nn.Module, tokenizer: Tokenizer, limit: int, folder: Path) -> None:
    """Export a module from piece ids to a tuple of tensors, and check the graph against it at other lengths."""
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
    pieces = np.array(tokenizer.encode("a b c d e f g", add_special_tokens=False).ids)
    example, *probes = (np.resize(pieces, shape) for shape in [(3, 7), (1, 2), (2, limit)])
    free = torch.export.Dim.DYNAMIC
    for talker in ("torch.onnx", "onnxscript"):
        logging.getLogger(talker).setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        try:
            torch.onnx.export(
                module.eval(),
                (torch.from_numpy(example),),
                folder / GRAPH,
                input_names=["ids"],
                dynamic_shapes=({0: free, 1: free},),
                opset_version=20,
                external_data=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            reason = first_line(error.__cause__ or error)
            raise InputError(f"This encoder does not export to ONNX ({reason}). Give another --encoder.") from None
        _strip_traces(folder / GRAPH)
        graph = Graph(folder)
        for ids in probes:
            pairs = zip(graph.run(ids), module(torch.from_numpy(ids)), strict=True)
            if not all(np.allclose(ours, theirs.numpy(), rtol=1e-2, atol=1e-3) for ours, theirs in pairs):
                raise InputError("This encoder gives other results in ONNX than in PyTorch. Give another --encoder.")


def _strip_traces(path: Path) -> None:
    """The exporter records stack traces, with local paths, on every node."""
    import onnx

    model = onnx.load(path, load_external_data=False)
    for part in (model.graph, *model.graph.node, *model.graph.value_info):
        part.ClearField("metadata_props")
    path.write_bytes(model.SerializeToString())
