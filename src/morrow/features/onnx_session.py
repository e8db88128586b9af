"""Runs an exported encoder in ONNX Runtime. Nothing here imports PyTorch."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from morrow.checksums import Checksum, checksum, copy_unaltered, digest
from morrow.executor import FileBundle, cores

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


@dataclass
class _Held:
    value: Any  # a tokenizer cannot be referenced weakly, but this can


_IN_USE: WeakValueDictionary[str, _Held] = WeakValueDictionary()


class OnnxSession:
    """Runs the tokenizer and ONNX model in a folder. A batch holds sequences of one length, so it needs no padding."""

    def __init__(
        self,
        folder: Path,
        checksums: dict[str, Checksum] | None = None,
        name: str = GRAPH,
        content: dict[str, bytes] | None = None,
    ) -> None:
        """Given the files' `content`, the folder is never read. Otherwise ONNX Runtime memory-maps the weights file."""
        self.folder, self._checksums, self._name, self._content = (
            folder,
            checksums,
            name,
            {} if content is None else content,
        )
        self._held: list[_Held] = []

    def __reduce__(self) -> tuple:
        return _unpickle, (FileBundle(self.folder, [self.folder / name for name in FILES], self.key, self._content),)

    @property
    def checksums(self) -> dict[str, Checksum]:
        """The checksum of each of the model's files, including `INT8` if it exists."""
        if self._checksums is None:
            names = [name for name in (*FILES, INT8) if (self.folder / name).exists()]
            self._checksums = {name: checksum(self.folder / name) for name in names}
        return self._checksums

    @property
    def key(self) -> str:
        """A hash of the files. Copies share it, so a saved model finds the embeddings cached during its training."""
        return digest([self.checksums[name] for name in FILES])

    @cached_property
    def int8(self) -> OnnxSession:
        copy = OnnxSession(self.folder, self._checksums, INT8, self._content)
        copy.tokenizer = self.tokenizer
        return copy

    @property
    def batch_tokens(self) -> int:
        """The number of tokens in a batch. On a CPU it is small, so that activations stay in the processor's cache."""
        return 16384 if has_gpu() else 512

    @property
    def workers(self) -> int:
        return 1 if has_gpu() else cores()

    @cached_property
    def tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = self._shared([TOKENIZER], lambda: Tokenizer.from_buffer(self.read(TOKENIZER)))
        tokenizer.encode_special_tokens = True  # treat "[SEP]" in a user's text as ordinary text
        return tokenizer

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
            return open_session(self.folder / self._name, threads)
        start = partial(open_session, content[self._name], threads, self.folder, content[WEIGHTS])
        session = self._shared([self._name, WEIGHTS], start, threads)
        content[WEIGHTS] = session.borrowed_weights  # equal bytes, which need not be in memory twice
        return session

    def _shared(self, files: list[str], make: Callable[[], Any], threads: int = 0) -> Any:
        """Return `make()`, or the equal object of another open model.

        Making a tokenizer or a session holds Python's interpreter lock, which would stall a server that swaps models.
        """
        if not self._content:
            return make()
        key = digest([threads, *(self.checksums[name] for name in files)])
        self._held.append(_IN_USE.get(key) or _IN_USE.setdefault(key, _Held(make())))
        return self._held[-1].value

    def read(self, name: str) -> bytes:
        return self._content.get(name) or (self.folder / name).read_bytes()

    def copy_to(self, folder: Path, names: Collection[str]) -> None:
        if not self._content:
            copy_unaltered(self.folder, folder, {name: self.checksums[name] for name in names})
        for name in names if self._content else ():
            (folder / name).write_bytes(self._content[name])

    def opened(self) -> OnnxSession:
        """Start the sessions now, so that a model that cannot run fails here and not at its first prediction."""
        _ = self._single_threaded, self._multi_threaded, self.tokenizer
        return self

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
        indices, outputs = zip(*self.batches(self.tokenize(texts)), strict=True)
        return np.concatenate([vectors for (vectors,) in outputs])[np.argsort(np.concatenate(indices))]


def _unpickle(bundle: FileBundle) -> OnnxSession:
    return _shared_session(bundle.folder)


_shared_session = lru_cache(1)(OnnxSession)  # a worker's tasks reuse one open session
