"""Reads and writes a model folder (manifest, config, tokenizer, ONNX graph, tensors). It has no pickle and no rows."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

import safetensors.numpy
import tomli_w

from morrow.checksums import Checksum, checksum
from morrow.data.periods import Calendar
from morrow.errors import InputError, first_line, is_out_of_resources, listing
from morrow.features.encoder import Encoder
from morrow.features.onnx_session import FILES, GRAPH, INT8, OnnxSession, fastest_session, has_gpu
from morrow.features.static import TABLE, StaticVectors
from morrow.files import PathLike, contents, is_free, read_marked_json, require_replaceable, staged, to_json
from morrow.model.entity_file import ENTITIES, ORIGIN, ModelEntities
from morrow.model.learned import LearnedRows
from morrow.model.manifest import FORMAT, LEARNED, TENSORS, VERSION, Manifest, model_id, tensor_files
from morrow.model.network import NETWORKS, FrozenNetwork, Network, Tensors, unprefixed
from morrow.model.predictor import FIRST, FirstStage, Predictor
from morrow.tasks import SingleLabel

MANIFEST = "manifest.json"
CONFIG = "config.toml"
_PARTS = (*FILES, INT8, *StaticVectors.names, TENSORS, LEARNED)

Saved = tuple[Predictor, Manifest, LearnedRows | None, ModelEntities | None]


def manifest_at(folder: PathLike | None) -> Manifest | None:
    """Return the manifest of the model in a folder, if there is one."""
    return None if folder is None else cast(Manifest | None, read_marked_json(Path(folder) / MANIFEST, FORMAT))


def check_destination(folder: Path) -> None:
    """Raise an error unless the folder is missing, is empty, or holds a model and nothing else."""
    _require_only_model(folder)
    ModelEntities.read(folder)  # its edits are to be kept, so it must be readable


def _require_only_model(folder: Path) -> None:
    require_replaceable(folder)
    if is_free(folder):
        return
    if not manifest_at(folder):
        raise InputError(f"{folder} holds something that is not a model, so it was left alone. Give another --out.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is read-only, so it cannot be replaced. Give another --out.")
    if others := sorted(contents(folder) - {*_PARTS, MANIFEST, CONFIG, ENTITIES, ORIGIN}):
        raise InputError(f"{folder} holds {listing(others)} beside a model. Move that out, or give another --out.")


def write(folder: Path, saved: Saved) -> ModelEntities | None:
    """Write the model. Return its entity list as written, with any edits to the list that it overwrote."""
    predictor, manifest, learned, entities = saved
    _require_only_model(folder)
    with staged(folder) as new:
        new.mkdir()
        tensors = tensor_files(predictor, learned)
        (full, *first), names = predictor.encoder_files, manifest["files"].keys() - tensors.keys()
        for encoder in first:
            encoder.copy_to(new, encoder.names)
            names -= set(encoder.names)
        full.copy_to(new, names)
        for name, content in tensors.items():
            (new / name).write_bytes(content)
        (new / CONFIG).write_text(tomli_w.dumps(manifest["settings"]), "utf-8")
        if old := ModelEntities.read(folder):  # this late, so that an edit during the slow copy is kept too
            entities = (entities or ModelEntities(old.source, [])).replacing(old)
        if entities:
            entities.write(new)
        (new / MANIFEST).write_text(to_json(manifest), "utf-8")  # last, so that a partial model never loads
    return entities


def read(folder: Path) -> Saved:
    """Load a model folder, starting again if the model is replaced while it is being read."""
    while True:
        version, manifest = _file_version(folder / MANIFEST), manifest_at(folder)
        try:
            if manifest is None:
                found = f"has no readable {MANIFEST}" if folder.exists() else "does not exist"
                raise InputError(f"{folder} {found}. Give a folder that `morrow train` wrote.")
            saved = _open(folder, manifest)
        except InputError, OSError:
            if _file_version(folder / MANIFEST) == version:
                raise
        else:
            if _file_version(folder / MANIFEST) == version:
                return saved


def _file_version(path: Path) -> tuple[int, int] | None:
    try:
        return (found := path.stat()).st_ino, found.st_ctime_ns
    except OSError:
        return None


def _open(folder: Path, manifest: Manifest) -> Saved:
    version = manifest.get("format_version")
    if type(version) is int and version > VERSION:
        raise InputError(f"{folder} has model format {version}, and this Morrow reads up to {VERSION}. Upgrade Morrow.")
    try:
        checksums, cascade = manifest["files"], manifest["quick"] if version != 1 else None
        kind = NETWORKS[manifest["learner"] if version == 1 else manifest["network"]]
        required = {TENSORS, *(FILES if GRAPH in checksums else StaticVectors.names)}
        required |= set(StaticVectors.names if TABLE in checksums else [INT8] if cascade else ())
        intact = model_id(manifest) == manifest["id"] and required <= set(checksums) <= {*required, INT8, LEARNED}
    except KeyError, TypeError:
        intact = False
    if not (intact and manifest.keys() >= {"learner", "task", "strategy", "columns", "settings", "periods"}):
        raise _damaged(folder, MANIFEST)

    # Every file is read into memory, so that writing over the folder later cannot change the model.
    content, where = dict[str, bytes](), folder.resolve()
    static = StaticVectors(where, checksums, content)
    session = fastest_session(where, checksums, content) if GRAPH in checksums else static
    content[session.tokenizer_name] = _read_verified(folder, session.tokenizer_name, checksums[session.tokenizer_name])
    with ThreadPoolExecutor(1) as pool:
        names = [name for name in checksums if name not in content]
        others = {name: pool.submit(_read_verified, folder, name, checksums[name]) for name in names}
        with suppress(Exception):  # a tokenizer that does not parse fails again below
            _ = session.tokenizer  # parse it while the other thread reads the files, which takes less time
    content |= {name: future.result() for name, future in others.items()}
    try:
        tensors = safetensors.numpy.load(content.pop(TENSORS))
        learned = LearnedRows(**safetensors.numpy.load(content.pop(LEARNED))) if LEARNED in content else None
        predictor = _predictor(kind, session, tensors, manifest)
        if cascade and TABLE in checksums:
            first = _predictor(FrozenNetwork, static, unprefixed(FIRST, tensors), manifest)
            predictor = replace(
                predictor, first=FirstStage(replace(first, novelty=predictor.novelty), cascade["margin"])
            )
        elif cascade and not has_gpu():  # before format 5, the first stage was the same model in int8
            predictor = replace(predictor.exact(), first=FirstStage(predictor, cascade["margin"]))
        for encoder in predictor.encoder_files:
            encoder.opened()
    except Exception as error:  # each library raises its own exception types
        if is_out_of_resources(error):
            raise
        raise InputError(f"{folder} cannot be opened ({first_line(error)}). Retrain the model.") from None
    return predictor, manifest, learned, ModelEntities.read(folder)


def _predictor(
    kind: type[Network], session: OnnxSession | StaticVectors, tensors: Tensors, manifest: Manifest
) -> Predictor:
    calendar = Calendar(manifest["calendar"]["kind"], tuple(manifest["calendar"]["names"]))
    network, task = kind.of(Encoder.of(session, tensors), tensors, manifest["slots"]), SingleLabel(manifest["labels"])
    return Predictor(network, task, calendar=calendar, target=manifest["target_number"], **Predictor.parts_in(tensors))


def _read_verified(folder: Path, name: str, expected: Checksum) -> bytes:
    path = folder / name
    has_size = path.is_file() and path.stat().st_size == expected["bytes"]
    if has_size and checksum(content := path.read_bytes()) == expected:
        return content
    raise _damaged(folder, name)


def _damaged(folder: Path, name: str) -> InputError:
    return InputError(f"{folder / name} is missing, cut short or altered. Copy the model again, or retrain it.")
