"""The model folder: a manifest, a config, a tokenizer, an ONNX graph and tensors. No pickle and no rows."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import tomli_w

from morrow.data.periods import Calendar
from morrow.data.shares import Correction
from morrow.encoders.graph import FILES, QUICK, TOKENIZER, Graph
from morrow.errors import InputError, first_line, listing
from morrow.files import contents, is_free, marked, require_replaceable, staged, to_json
from morrow.model.frozen import FrozenNetwork
from morrow.model.predictor import Predictor
from morrow.model.tagger import TaggerNetwork
from morrow.stamps import copy_unaltered, first_altered, stamp

FORMAT = "morrow-model"
VERSION = 2
MANIFEST = "manifest.json"
CONFIG = "config.toml"
TENSORS = "head.safetensors"

NETWORKS: dict[str, type[FrozenNetwork | TaggerNetwork]] = {"frozen": FrozenNetwork, "finetune": TaggerNetwork}
_PARTS = (*FILES, TENSORS)
# What the id is a hash of, in each format.
_CORE: dict[int, tuple[str, ...]] = {1: ("labels", "slots", "calendar", "target_number", "files")}
_CORE[2] = (*_CORE[1], "network", "threshold", "quick")


def describe(predictor: Predictor, facts: dict[str, Any]) -> dict[str, Any]:
    """The manifest. The id follows from everything that shapes a prediction."""
    stamps = predictor.network.reader.graph.stamps
    files = {name: stamps[name] for name in (*FILES, *([QUICK] if facts["quick"] else []))}
    manifest = {
        **facts,
        "network": next(name for name, kind in NETWORKS.items() if isinstance(predictor.network, kind)),
        "labels": predictor.labels,
        "slots": list(predictor.network.slots),
        "calendar": {"kind": predictor.calendar.kind, "names": list(predictor.calendar.names)},
        "target_number": predictor.target,
        "files": {**files, TENSORS: stamp(_tensor_bytes(predictor))},
        "format_version": VERSION,
    }
    return {"format": FORMAT, "format_version": VERSION, "id": ""} | manifest | {"id": _identity(manifest)}


def check_destination(folder: Path) -> None:
    """Only nothing, or a model with nothing else in its folder, is ever replaced."""
    require_replaceable(folder)
    if is_free(folder):
        return
    if not marked(folder / MANIFEST, FORMAT):
        raise InputError(f"{folder} holds something that is not a model, so it was left alone. Give another --out.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is read-only, so it cannot be replaced. Give another --out.")
    if others := sorted(contents(folder) - {*_PARTS, QUICK, MANIFEST, CONFIG}):
        raise InputError(f"{folder} holds {listing(others)} beside a model. Move that out, or give another --out.")


def write(folder: Path, predictor: Predictor, manifest: dict[str, Any]) -> None:
    check_destination(folder)
    with staged(folder) as new:
        new.mkdir()
        source = predictor.network.reader.graph.folder
        stamps = {name: each for name, each in manifest["files"].items() if name != TENSORS}
        copy_unaltered(source, new, stamps)
        (new / TENSORS).write_bytes(_tensor_bytes(predictor))
        (new / CONFIG).write_text(tomli_w.dumps(manifest["settings"]), "utf-8")
        (new / MANIFEST).write_text(to_json(manifest), "utf-8")  # last, so that no part of a model ever opens


def read(folder: Path) -> tuple[Predictor, dict[str, Any]]:
    """A model that is replaced while it is being read is read again."""
    while True:
        version, manifest = _file_version(folder / MANIFEST), marked(folder / MANIFEST, FORMAT)
        try:
            if manifest is None:
                found = f"has no readable {MANIFEST}" if folder.exists() else "does not exist"
                raise InputError(f"{folder} {found}. Give a folder that `morrow train` wrote.")
            predictor = _open(folder, manifest)
        except (InputError, OSError):
            if _file_version(folder / MANIFEST) == version:
                raise
        else:
            if _file_version(folder / MANIFEST) == version:
                return predictor, manifest


def _file_version(path: Path) -> tuple[int, int] | None:
    try:
        return (found := path.stat()).st_ino, found.st_ctime_ns
    except OSError:
        return None


def _open(folder: Path, manifest: dict[str, Any]) -> Predictor:
    version = manifest.get("format_version")
    if type(version) is int and version > VERSION:
        raise InputError(f"{folder} has model format {version}, and this Morrow reads up to {VERSION}. Upgrade Morrow.")
    try:
        stamps, quick = manifest["files"], manifest["quick"] if version != 1 else None
        kind = NETWORKS[manifest["learner" if version == 1 else "network"]]
        whole = _identity(manifest) == manifest["id"] and set(stamps) == {*_PARTS, *([QUICK] if quick else [])}
    except (KeyError, TypeError):
        whole = False
    if not (whole and manifest.keys() >= {"learner", "task", "strategy", "columns", "settings", "periods"}):
        raise _damaged(folder, MANIFEST)

    graph = Graph(folder.resolve(), {name: each for name, each in stamps.items() if name != TENSORS})
    with ThreadPoolExecutor(1) as pool, suppress(Exception):  # a tokenizer that does not parse fails again below
        altered = pool.submit(first_altered, folder, stamps)
        _ = (folder / TOKENIZER).is_file() and graph.tokenizer  # which takes longer than the hashing beside it
    if name := altered.result():
        raise _damaged(folder, name)
    try:
        tensors = safetensors.numpy.load_file(folder / TENSORS)
        correction = Correction(tensors.pop("level"), tensors.pop("season"))
        calendar = Calendar(manifest["calendar"]["kind"], tuple(manifest["calendar"]["names"]))
        network, margin = kind.of(graph.opened(), tensors, manifest["slots"]), quick["margin"] if quick else None
        predictor = Predictor(network, manifest["labels"], correction, calendar, manifest["target_number"], margin)
        if predictor.quick:
            predictor.quick.reader.graph.opened()
    except Exception as error:  # each library has errors of its own
        raise InputError(f"{folder} cannot be opened ({first_line(error)}). Retrain the model.") from None
    return predictor


def _tensor_bytes(predictor: Predictor) -> bytes:
    correction = predictor.correction
    tensors = {**predictor.network.tensors, "level": correction.level, "season": correction.season}
    return safetensors.numpy.save({name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()})


def _identity(manifest: dict[str, Any]) -> str:
    core = {name: manifest[name] for name in _CORE[manifest["format_version"]]}
    return "morrow-" + hashlib.sha256(json.dumps(core, sort_keys=True).encode()).hexdigest()[:12]


def _damaged(folder: Path, name: str) -> InputError:
    return InputError(f"{folder / name} is missing, cut short or altered. Copy the model again, or retrain it.")
