"""Runs an exported encoder in ONNX Runtime. Nothing here imports PyTorch."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

GRAPH = "encoder.onnx"
TOKENIZER = "tokenizer.json"
FILES = (GRAPH, GRAPH + ".data", TOKENIZER)
WIDE_THREADS = 4


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Graph:
    """A folder's tokenizer and graph. Batches hold sequences of one length, so nothing is ever padded."""

    batch_pieces = 512  # small enough that a batch's activations stay in the processor's cache
    workers = cores()

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self.folder / TOKENIZER))
        tokenizer.encode_special_tokens = True  # a "[SEP]" in a user's text is text
        return tokenizer

    @cached_property
    def _narrow(self) -> Any:
        """With many batches, one thread a batch and one batch a core is fastest."""
        return self._session(1)

    @cached_property
    def _wide(self) -> Any:
        """A lone batch, such as one text, is spread over cores."""
        return self._session(min(cores(), WIDE_THREADS))

    def _session(self, threads: int) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.folder / GRAPH, options, providers=["CPUExecutionProvider"])

    def opened(self) -> "Graph":
        """Read the files now, so that replacing the folder later cannot mix two models."""
        _ = self._narrow, self._wide, self.tokenizer
        return self

    def run(self, ids: np.ndarray) -> list[np.ndarray]:
        return self._wide.run(None, {"ids": ids})

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        # A tokenizer without special tokens gives nothing for an empty text.
        return [each.ids or [0] for each in self.tokenizer.encode_batch_fast(list(texts))]

    def batches(self, sequences: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], list[np.ndarray]]]:
        """The places of each batch's sequences, with the graph's output for them."""
        by_length = defaultdict(list)
        for place, ids in enumerate(sequences):
            by_length[len(ids)].append(place)
        batches = [
            places[start : start + size]
            for length, places in sorted(by_length.items(), reverse=True)
            for size in [max(1, self.batch_pieces // length)]
            for start in range(0, len(places), size)
        ]

        inputs = (np.array([sequences[place] for place in places], np.int64) for places in batches)
        if min(len(batches), self.workers) < 2:
            yield from zip(batches, map(self.run, inputs), strict=True)
            return
        session, pool = self._narrow, ThreadPoolExecutor(self.workers)
        try:
            yield from zip(batches, pool.map(lambda ids: session.run(None, {"ids": ids}), inputs), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, width], for at least one text."""
        places, outputs = zip(*self.batches(self.tokenize(texts)), strict=True)
        return np.concatenate([vectors for (vectors,) in outputs])[np.argsort(np.concatenate(places))]
