"""Caches ONNX exports and static vectors. Each is built once, under a key that hashes everything that affects it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from morrow.checksums import Checksum, checksum, digest, first_altered
from morrow.errors import InputError, quote
from morrow.features.encoder import Encoder
from morrow.features.onnx_session import FILES, GRAPH, HIDDEN_STATES, LIMIT, TOKENIZER, OnnxSession, fastest_session
from morrow.features.source import fingerprint, locate, may_lack_modules
from morrow.features.static import STATIC_TOKENIZER, TABLE, StaticVectors
from morrow.files import read_marked_json, staged, to_json
from morrow.progress import note
from morrow.settings.groups import EncoderSettings
from morrow.store import cache_entry

EXPORT_VERSION = 4  # part of every cache key; raise it whenever an export's output changes
CHECKSUMS, FORMAT = "stamps.json", "morrow-graph"


def pretrained_encoder(settings: EncoderSettings, words: bool = False, exact: bool = False) -> Encoder:
    """Return the encoder that the settings name. It gives sentence vectors, and with `words` also word vectors.

    It runs in int8 where that is safe, unless it is to be `exact`.
    """
    source, options = locate(settings.encoder), (settings.max_length, settings.pooling, words)
    if not settings.pooling and may_lack_modules(source):
        raise InputError(
            f"The encoder {quote(settings.encoder, 200)} was downloaded only in part, so its pooling is unknown. "
            "Connect to the network once and give --encoder its name, or give --pooling."
        )

    def build(folder: Path) -> None:
        note(f"Preparing the encoder {settings.encoder}. This happens once.")
        from morrow.features.export import export_encoder
        from morrow.features.quantise import write_int8

        export_encoder(source, *options, folder)
        write_int8(folder)

    session = fastest_session(*_cached([fingerprint(source), *options], FILES, build))
    return Encoder(session.fp32 if exact else session, int((session.folder / LIMIT).read_text()) if words else None)


def static_encoder(settings: EncoderSettings, words: bool = False) -> Encoder:
    """Return static vectors that are distilled from the encoder that the settings name."""
    source = locate(settings.encoder)

    def distil(folder: Path) -> None:
        from morrow.features.distil import write_table

        session = pretrained_encoder(settings).transformer
        note(f"Distilling static vectors from {settings.encoder}. This happens once.")
        (folder / STATIC_TOKENIZER).write_bytes(session.read(TOKENIZER))
        write_table(source, session, folder)

    def without_truncation(folder: Path) -> None:
        from tokenizers import Tokenizer

        (whole := static_encoder(settings).session).copy_to(folder, [TABLE])
        tokenizer = Tokenizer.from_buffer(whole.read(STATIC_TOKENIZER))
        tokenizer.no_truncation()
        tokenizer.save(str(folder / STATIC_TOKENIZER), pretty=False)

    key = [fingerprint(source), settings.max_length, settings.pooling, words, "static"]
    vectors = StaticVectors(*_cached(key, StaticVectors.names, without_truncation if words else distil))
    return Encoder(vectors, settings.max_length if words else None)


def with_hidden_states(tuned: OnnxSession) -> OnnxSession:
    """Return a session for a fine-tuned model whose outputs are the hidden states followed by the heads' scores."""

    def build(folder: Path) -> None:
        import onnx
        from onnx import helper

        tuned.copy_to(folder, FILES)
        model = onnx.load(folder / GRAPH, load_external_data=False)
        for output, vectors in zip(model.graph.output, _hidden_state_names(model.graph), strict=True):
            model.graph.node.append(helper.make_node("Concat", [vectors, output.name], [f"{output.name}.all"], axis=-1))
            output.CopyFrom(helper.make_tensor_value_info(f"{output.name}.all", onnx.TensorProto.FLOAT, None))
        (folder / GRAPH).write_bytes(model.SerializeToString())

    return OnnxSession(*_cached([tuned.key, "states"], FILES, build))


def _hidden_state_names(graph: Any) -> tuple[str, ...]:
    """Return the hidden states' names. A graph saved before Morrow 0.5 has none, so they are found by its pooling."""
    if {name for node in graph.node for name in node.output} >= set(HIDDEN_STATES):
        return HIDDEN_STATES
    pooling = [node for node in graph.node if node.op_type == "ReduceMax"][-1]
    return pooling.output[0], pooling.input[0]


def _cached(key: list, needed: Sequence[str], build: Callable[[Path], None]) -> tuple[Path, dict[str, Checksum]]:
    """Return a cached folder and its checksums. It is built if it is missing or damaged, while other runs wait."""
    from filelock import FileLock

    folder = cache_entry("encoders", digest([*key, EXPORT_VERSION]))
    with FileLock(f"{folder}.lock"):
        checksums = (read_marked_json(folder / CHECKSUMS, FORMAT) or {}).get("files", {})
        if not checksums.keys() >= set(needed) or first_altered(folder, checksums):
            with staged(folder) as new:
                new.mkdir()
                build(new)
                checksums = {path.name: checksum(path) for path in sorted(new.iterdir())}
                (new / CHECKSUMS).write_text(to_json({"format": FORMAT, "files": checksums}))
    return folder, checksums
