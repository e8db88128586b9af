"""The model folder: a manifest, a config, a tokenizer, an ONNX graph and tensors. No pickle and no rows."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import tomli_w

from morrow.data.periods import Calendar
from morrow.data.shares import Correction
from morrow.encoders import graph
from morrow.errors import InputError, listing
from morrow.files import contents, is_free, marked, staged, to_json
from morrow.model.frozen import FrozenNetwork
from morrow.model.predictor import Network, Predictor
from morrow.model.tagger import TaggerNetwork

FORMAT = "morrow-model"
VERSION = 1
MANIFEST = "manifest.json"
CONFIG = "config.toml"
TENSORS = "head.safetensors"
HASHED_UP_TO = 64 << 20  # bytes; a larger file is checked by its size when a model is opened

NETWORKS: dict[str, Callable[..., Network]] = {"frozen": FrozenNetwork, "finetune": TaggerNetwork}
_PARTS = (*graph.FILES, TENSORS)


def describe(predictor: Predictor, facts: dict[str, Any]) -> dict[str, Any]:
    """The manifest. The id follows from everything that shapes a prediction."""
    files = {name: _stamp((predictor.network.graph.folder / name).read_bytes()) for name in graph.FILES}
    files[TENSORS] = _stamp(_tensor_bytes(predictor))
    core = {
        "labels": predictor.labels,
        "slots": list(predictor.network.slots),
        "calendar": {"kind": predictor.calendar.kind, "names": list(predictor.calendar.names)},
        "target_number": predictor.target,
        "files": files,
    }
    return {"format": FORMAT, "format_version": VERSION, "id": _identity(core), **facts, **core}


def check_destination(folder: Path) -> None:
    """Only nothing, or a model with nothing else in its folder, is ever replaced."""
    if is_free(folder):
        return
    if not marked(folder / MANIFEST, FORMAT):
        raise InputError(f"{folder} holds something that is not a model, so it was left alone. Give another --out.")
    if others := sorted(contents(folder) - {*_PARTS, MANIFEST, CONFIG}):
        raise InputError(f"{folder} holds {listing(others)} beside a model. Move that out, or give another --out.")


def write(folder: Path, predictor: Predictor, manifest: dict[str, Any]) -> None:
    check_destination(folder)
    with staged(folder) as new:
        new.mkdir()
        for name in graph.FILES:
            shutil.copyfile(predictor.network.graph.folder / name, new / name)
        (new / TENSORS).write_bytes(_tensor_bytes(predictor))
        (new / CONFIG).write_text(tomli_w.dumps(manifest["settings"]), "utf-8")
        (new / MANIFEST).write_text(to_json(manifest), "utf-8")
        _verify(new, manifest, hashed_up_to=np.inf)


def read(folder: Path) -> tuple[Predictor, dict[str, Any]]:
    manifest = marked(folder / MANIFEST, FORMAT)
    if manifest is None:
        found = f"has no readable {MANIFEST}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {found}. Give a folder that `morrow train` wrote.")
    if manifest.get("format_version") != VERSION:
        raise InputError(
            f"{folder} has model format {manifest.get('format_version')}, and this Morrow reads {VERSION}. "
            "Upgrade Morrow."
        )
    try:
        core = {name: manifest[name] for name in ("labels", "slots", "calendar", "target_number", "files")}
        if _identity(core) != manifest["id"]:
            raise _damaged(folder, MANIFEST)
        _verify(folder, manifest, HASHED_UP_TO)
        kind = NETWORKS[manifest["learner"]]
    except KeyError:
        raise _damaged(folder, MANIFEST) from None
    tensors = safetensors.numpy.load_file(folder / TENSORS)
    correction = Correction(tensors.pop("level"), tensors.pop("season"))
    calendar = Calendar(core["calendar"]["kind"], tuple(core["calendar"]["names"]))
    network = kind(graph.Graph(folder.resolve()).opened(), tensors, core["slots"])
    return Predictor(network, core["labels"], correction, calendar, core["target_number"]), manifest


def _tensor_bytes(predictor: Predictor) -> bytes:
    correction = predictor.correction
    tensors = {**predictor.network.tensors, "level": correction.level, "season": correction.season}
    return safetensors.numpy.save({name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()})


def _stamp(content: bytes) -> dict[str, Any]:
    return {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}


def _identity(core: dict[str, Any]) -> str:
    return "morrow-" + hashlib.sha256(json.dumps(core, sort_keys=True).encode()).hexdigest()[:12]


def _verify(folder: Path, manifest: dict[str, Any], hashed_up_to: float) -> None:
    for name in _PARTS:
        path, stamp = folder / name, manifest["files"][name]
        if not path.is_file() or path.stat().st_size != stamp["bytes"]:
            raise _damaged(folder, name)
        if stamp["bytes"] <= hashed_up_to and _stamp(path.read_bytes()) != stamp:
            raise _damaged(folder, name)


def _damaged(folder: Path, name: str) -> InputError:
    return InputError(f"{folder / name} is missing, cut short or altered. Copy the model again, or retrain it.")
