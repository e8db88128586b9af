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
    def session(self) -> Any:
        """One thread a batch and one batch a core is faster than all cores on each batch."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.folder / GRAPH, options, providers=["CPUExecutionProvider"])

    def opened(self) -> "Graph":
        """Read the files now, so that replacing the folder later cannot mix two models."""
        _ = self.session, self.tokenizer
        return self

    def run(self, ids: np.ndarray) -> list[np.ndarray]:
        return self.session.run(None, {"ids": ids})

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

        def run(places: list[int]) -> tuple[list[int], list[np.ndarray]]:
            return places, self.run(np.array([sequences[place] for place in places], np.int64))

        if min(len(batches), self.workers) < 2:
            yield from map(run, batches)
            return
        _ = self.session  # opened once, before the threads share it
        pool = ThreadPoolExecutor(self.workers)
        try:
            yield from pool.map(run, batches)
        finally:
            pool.shutdown(cancel_futures=True)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, width], for at least one text."""
        places, outputs = zip(*self.batches(self.tokenize(texts)), strict=True)
        return np.concatenate([vectors for (vectors,) in outputs])[np.argsort(np.concatenate(places))]
