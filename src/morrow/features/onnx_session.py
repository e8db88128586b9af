"""Runs an exported encoder in ONNX Runtime. Nothing here imports PyTorch."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from morrow.checksums import Checksum
from morrow.executor import cores
from morrow.features.encoder_files import EncoderFiles

GRAPH = "encoder.onnx"
WEIGHTS = "encoder.onnx.data"
TOKENIZER = "tokenizer.json"
FILES = (GRAPH, WEIGHTS, TOKENIZER)
INT8 = "quick.onnx"  # the same graph with int8 matrix products; it reads its other weights from WEIGHTS
LIMIT = "limit.txt"  # holds the maximum tokens in a window, for a cached encoder that gives word vectors
HIDDEN_STATES = ("text_vectors", "token_vectors")  # the names of the encoder's outputs inside a fine-tuned graph
MAX_BATCH_THREADS = 4  # the most threads that work on one batch
GPU = "CUDAExecutionProvider"


@cache
def has_gpu() -> bool:
    """Return whether ONNX Runtime was built for CUDA and CUDA_VISIBLE_DEVICES does not hide the GPUs."""
    import onnxruntime

    return GPU in onnxruntime.get_available_providers() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")


def open_session(model: Path | bytes, threads: int, folder: Path | None = None, weights: bytes | None = None) -> Any:
    """Start an ONNX Runtime session. A model given as bytes takes its weights from `weights`, or else from `folder`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # threads do not busy-wait between runs
    if folder:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
    if weights:
        options.add_session_config_entry("session.use_external_initializer_file_buffers_directly", "1")
        options.add_external_initializers_from_files_in_memory([WEIGHTS], [weights], [len(weights)])
    options.log_severity_level = 4
    providers = [*([(GPU, {"use_tf32": 0})] if has_gpu() else []), "CPUExecutionProvider"]
    # On a CPU this fused kernel is five times slower than the addition and layer norm that it replaces.
    disabled = [] if has_gpu() else ["SkipLayerNormFusion"]
    session = onnxruntime.InferenceSession(model, options, providers=providers, disabled_optimizers=disabled)
    session.borrowed_weights = weights  # the session does not copy the buffer, so keep it alive
    return session


class OnnxSession(EncoderFiles):
    """Runs a tokenizer and an ONNX model in fp32. A batch holds sequences of one length, so it needs no padding."""

    names: ClassVar[tuple[str, ...]] = FILES
    tokenizer_name = TOKENIZER
    graph: ClassVar[str] = GRAPH

    @property
    def fp32(self) -> OnnxSession:
        return self

    @property
    def batch_tokens(self) -> int:
        """The number of tokens in a batch. On a CPU it is small, so that activations stay in the processor's cache."""
        return 16384 if has_gpu() else 512

    @property
    def workers(self) -> int:
        return 1 if has_gpu() else cores()

    @cached_property
    def _single_threaded(self) -> Any:
        """The session for many batches, where it is fastest to run one single-threaded batch on each core."""
        return self._multi_threaded if self.workers == 1 else self._session(1)

    @cached_property
    def _multi_threaded(self) -> Any:
        """The session for a single batch, such as one text, which it spreads over several cores."""
        return self._session(min(self.workers, MAX_BATCH_THREADS))

    def _session(self, threads: int) -> Any:
        if not (content := self._content):
            return open_session(self.folder / self.graph, threads)  # which memory-maps the weights
        start = partial(open_session, content[self.graph], threads, self.folder, content[WEIGHTS])
        session = self._shared([self.graph, WEIGHTS], start, threads)
        content[WEIGHTS] = session.borrowed_weights  # equal bytes, which need not be in memory twice
        return session

    def opened(self) -> Self:
        _ = self._single_threaded, self._multi_threaded
        return super().opened()

    def run(self, ids: np.ndarray) -> list[np.ndarray]:
        return self._multi_threaded.run(None, {"ids": ids})

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        # A tokenizer without special tokens gives no ids for an empty text.
        return [each.ids or [0] for each in self.tokenizer.encode_batch_fast(list(texts))]

    def batches(self, sequences: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], list[np.ndarray]]]:
        """Group the sequences by length, and yield each batch's indices in `sequences` with the model's outputs."""
        by_length, workers = defaultdict(list), self.workers
        for index, ids in enumerate(sequences):
            by_length[len(ids)].append(index)
        batches = [
            indices[start : start + size]
            for length, indices in sorted(by_length.items(), reverse=True)
            for size in [max(1, self.batch_tokens // length)]
            for start in range(0, len(indices), size)
        ]

        inputs = (np.array([sequences[index] for index in indices], np.int64) for indices in batches)
        if min(len(batches), workers) < 2:
            yield from zip(batches, map(self.run, inputs), strict=True)
            return
        session, pool = self._single_threaded, ThreadPoolExecutor(workers)
        try:
            yield from zip(batches, pool.map(lambda ids: session.run(None, {"ids": ids}), inputs), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Return the embeddings [texts, width]. There must be at least one text."""
        return self.embed_ids(self.tokenize(texts))

    def embed_ids(self, sequences: Sequence[Sequence[int]]) -> np.ndarray:
        indices, outputs = zip(*((own, found[0]) for own, found in self.batches(sequences)), strict=True)
        return np.concatenate(outputs)[np.argsort(np.concatenate(indices))]


class Int8Session(OnnxSession):
    """Runs the same model with int8 matrix products."""

    names = (*FILES, INT8)
    graph = INT8

    @cached_property
    def fp32(self) -> OnnxSession:
        return OnnxSession(self.folder, self.checksums, self._content)


def fastest_session(
    folder: Path, checksums: dict[str, Checksum], content: dict[str, bytes] | None = None
) -> OnnxSession:
    """Return a session in int8 if the files include that graph, except on a GPU, where it would be slower."""
    return (Int8Session if INT8 in checksums and not has_gpu() else OnnxSession)(folder, checksums, content)
