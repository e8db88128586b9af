"""The disk cache: each encoder is exported once, and each distinct text is embedded once."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from morrow.encoders.graph import Graph
from morrow.encoders.source import digest, fingerprint, locate
from morrow.errors import InputError
from morrow.files import cache_folder, staged
from morrow.progress import bar, note

RECIPE = {"export": 1, "precision": "fp32"}
"""Part of every cache key. Raise `export` with any change to the vectors that an export gives."""

CHUNK = 2048  # texts that are embedded and then committed, so that a stopped run keeps its work
LOOKUP = 500  # keys in one query


def exported(encoder: str, max_length: int) -> Graph:
    """The encoder's graph, in a folder named after everything that shapes its vectors."""
    source = locate(encoder)
    folder = cache_folder("encoders") / digest([fingerprint(source), max_length, RECIPE])
    if not folder.exists():
        note(f"Preparing the encoder {encoder}. This happens once.")
        from morrow.encoders.export import export_encoder

        with staged(folder) as new:
            export_encoder(source, max_length, new)
    return Graph(folder)


def embed_cached(graph: Graph, texts: Sequence[str]) -> np.ndarray:
    """[texts, width] for distinct texts. The cache holds a hash of each text, never the text."""
    keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
    with _store(cache_folder("embeddings") / f"{graph.folder.name}.sqlite") as store:
        found: dict[bytes, bytes] = {}
        for start in range(0, len(keys), LOOKUP):
            some = keys[start : start + LOOKUP]
            marks = ",".join("?" * len(some))
            found.update(store.execute(f"SELECT key, vector FROM vectors WHERE key IN ({marks})", some))
        missing = sorted((row for row, key in enumerate(keys) if key not in found), key=lambda row: len(texts[row]))
        with bar(f"Embedding {len(missing):,} texts", sum(_cost(texts[row]) for row in missing)) as advance:
            for start in range(0, len(missing), CHUNK):
                rows = missing[start : start + CHUNK]
                new: dict[bytes, bytes] = {}
                for places, (vectors,) in graph.batches(graph.tokenize([texts[row] for row in rows])):
                    new.update((keys[rows[place]], each.tobytes()) for place, each in zip(places, vectors, strict=True))
                    advance(sum(_cost(texts[rows[place]]) for place in places))
                with store:
                    store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", new.items())
                found.update(new)
    return np.frombuffer(b"".join(found[key] for key in keys), np.float32).reshape(len(keys), -1)


def _cost(text: str) -> int:
    """Roughly in proportion to the pieces that the encoder reads."""
    return 8 + min(len(text), 1000)


@contextmanager
def _store(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=120)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
            yield store
    except sqlite3.DatabaseError as error:
        raise InputError(f"The cache {path} cannot be used ({error}). Check the free space, or delete it.") from None
