"""Distils a transformer into static token vectors, by encoding each token alone, as Model2Vec does.

It needs no texts, so the result is the same for any data, and holds nothing of it.
"""

from pathlib import Path

import numpy as np
import safetensors.numpy

from morrow.features.onnx_session import OnnxSession
from morrow.features.pretrained import open_network
from morrow.features.static import TABLE, Table, unit_rows
from morrow.features.words import special_tokens

MAX_WIDTH, MAX_BYTES = 256, 16.1e6  # a large vocabulary gets narrower vectors, so that its table stays this small
MAX_OPERATIONS, MIN_TOKENS = 3.3e12, 8192  # the work to spend on encoding tokens, though this many always are
MAX_NORM = 1.5  # an input embedding counts as at most this many times as long as the median one


def write_table(source: Path, session: OnnxSession, folder: Path) -> None:
    """Write the static vectors of the encoder in `source`, which `session` runs."""
    network = open_network(source)
    table = network.get_input_embeddings().weight
    inputs = table.detach().numpy()[: session.tokenizer.get_vocab_size()]
    parameters = sum(each.numel() for each in network.parameters()) - table.numel()
    before, after = special_tokens(session.tokenizer)
    encoded = max(int(MAX_OPERATIONS / (2 * parameters * (len(before) + 1 + len(after)))), MIN_TOKENS)
    outputs = session.embed_ids([[*before, token, *after] for token in range(min(encoded, len(inputs)))])

    outputs = unit_rows(outputs - outputs.mean(axis=0))
    width = min(MAX_WIDTH, int(2 * MAX_BYTES / len(inputs)), outputs.shape[1]) // 2 * 2
    vectors = outputs @ np.linalg.eigh(outputs.T @ outputs).eigenvectors[:, -width:]
    vectors = np.vstack([vectors, _regressed(inputs, vectors)])
    # Frequent tokens, which say little about a text, have shorter input embeddings.
    norms = np.linalg.norm(inputs, axis=1)
    weights = np.square(np.minimum(norms / np.median(norms), MAX_NORM))
    safetensors.numpy.save_file(Table.of(vectors, weights)._asdict(), folder / TABLE)


def _regressed(inputs: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Predict the vectors of the tokens that were not encoded from their input embeddings, by ridge regression.

    Vocabularies list their tokens by falling frequency, so these are the rare ones.
    """
    centre = inputs[: len(vectors)].mean(axis=0)
    known = inputs[: len(vectors)] - centre
    scatter = known.T @ known
    ridge = 1e-2 * np.trace(scatter) / len(scatter) * np.eye(len(scatter), dtype=np.float32)
    mapping = np.linalg.solve(scatter + ridge, known.T @ vectors)
    return unit_rows(inputs[len(vectors) :] @ mapping - centre @ mapping) * np.linalg.norm(vectors, axis=1).mean()
