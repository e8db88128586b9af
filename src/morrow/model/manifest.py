"""The schema of `manifest.json`, and the functions that fill it in."""

import hashlib
import json
from importlib.metadata import version
from typing import Any, TypedDict, cast

import numpy as np
import safetensors.numpy

from morrow.checksums import Checksum, checksum
from morrow.data.corpus import Corpus
from morrow.data.periods import Calendar
from morrow.data.read import ONLINE_SUFFIX
from morrow.model.learned import LearnedRows
from morrow.model.network import NETWORKS
from morrow.model.predictor import Predictor

FORMAT, VERSION = "morrow-model", 5
TENSORS = "head.safetensors"
LEARNED = "learned.safetensors"  # since format 3
LIBRARIES = ("morrow", "numpy", "onnxruntime", "tokenizers", "torch", "transformers")
# The keys that the id is a hash of, in each format.
_HASHED: dict[int, tuple[str, ...]] = {1: ("labels", "slots", "calendar", "target_number", "files")}
_HASHED[2] = _HASHED[3] = _HASHED[4] = _HASHED[5] = (*_HASHED[1], "network", "threshold", "quick")


class CascadeCheck(TypedDict):
    """The first stage has static vectors. In a model from before format 5, it is the model itself in int8."""

    margin: float  # a text with a smaller margin goes on to the full model
    rows: int
    agreement: float  # the share of rows whose final prediction equals that of the full model
    redone: float  # the share of rows that went on to it


class Manifest(TypedDict, total=False):
    """A model of an older format lacks some keys. Those from `format` on are derived by `build_manifest`."""

    learner: str
    encoder: dict[str, Any]  # its name and revision, and why it was chosen
    task: str
    strategy: str
    strengths: list[float] | None  # the stacking weights, with which `adapt` refits the model
    rows: int
    periods: dict[str, int]  # the training rows in each period
    annotated: dict[str, int]  # how many of the rows of its last full training had labels, and how many had spans
    trained_through: str
    target: str | None
    libraries: dict[str, str]
    backtest: dict[str, Any]  # why the strategy was chosen
    label_break: dict[str, Any] | None  # the break in the labels that training allowed for
    adaptation: dict[str, Any]  # the latest repair, if any
    expected: dict[str, Any] | None  # the score forecast
    record: list[dict[str, Any]]  # the error rate that confidence implied on earlier folds, and the real one
    threshold: float | None
    abstention: dict[str, Any] | None  # the threshold's coverage and precision on earlier folds
    quick: CascadeCheck | None  # None if the model has no cascade
    columns: dict[str, list[str]]
    settings: dict[str, Any]
    notes: list[str]
    format: str
    format_version: int
    id: str
    network: str
    labels: list[str]
    slots: list[str]
    calendar: dict[str, Any]
    target_number: int
    files: dict[str, Checksum]


def provenance(rows: Corpus, target: int) -> Manifest:
    """Return the keys that say what a model learned from, for which period, and with which libraries."""
    calendar = rows.calendar
    return Manifest(
        rows=len(rows),
        periods={calendar.name(period): size for period, size in rows.period_sizes.items()},
        annotated=annotation_counts(rows),
        trained_through=calendar.name(int(rows.periods.max())),
        target=None if calendar.kind == "none" else calendar.name(target),
        libraries={name: version(name) for name in LIBRARIES},
    )


def annotation_counts(rows: Corpus) -> dict[str, int]:
    return {"labels": int(rows.labelled.sum()), "spans": int(rows.tagged.sum())}


def build_manifest(predictor: Predictor, learned: LearnedRows | None, facts: Manifest) -> Manifest:
    """Return the manifest: the given facts about training, plus every key that is derived from the predictor."""
    files = {name: each for encoder in predictor.encoder_files for name, each in encoder.checksums.items()}
    manifest = Manifest(format=FORMAT, format_version=VERSION, id="") | facts
    manifest |= Manifest(
        format_version=VERSION,
        quick=facts["quick"] if predictor.first else None,
        network=next(name for name, kind in NETWORKS.items() if isinstance(predictor.network, kind)),
        labels=predictor.labels,
        slots=list(predictor.slots),
        calendar={"kind": predictor.calendar.kind, "names": list(predictor.calendar.names)},
        target_number=predictor.target,
        files=files | {name: checksum(content) for name, content in tensor_files(predictor, learned).items()},
    )
    return manifest | {"id": model_id(manifest)}


def model_id(manifest: Manifest) -> str:
    """Return a hash of everything that shapes a prediction."""
    hashed = {name: cast(dict, manifest)[name] for name in _HASHED[manifest["format_version"]]}
    return "morrow-" + hashlib.sha256(json.dumps(hashed, sort_keys=True).encode()).hexdigest()[:12]


def base_id(served_id: str) -> str:
    """Return the id of the saved model behind an answer, which the server may have updated since."""
    return served_id.removesuffix(ONLINE_SUFFIX)


def scoring_facts(manifest: Manifest) -> dict[str, Any]:
    """Return what `score` needs to know of a model. A journal keeps this, because the folder gets replaced."""
    settings, calendar = manifest["settings"], Calendar(manifest["calendar"]["kind"])
    return {
        **{name: manifest.get(name) for name in ("expected", "task", "labels", "slots", "columns")},
        **{name: settings[name] for name in ("label_map", "label_separator", "date_format", "gap") if name in settings},
        "period": calendar.kind if calendar.dated else None,
    }


def tensor_files(predictor: Predictor, learned: LearnedRows | None) -> dict[str, bytes]:
    files = {TENSORS: predictor.tensors}
    files |= {LEARNED: learned._asdict()} if learned else {}
    return {
        file: safetensors.numpy.save({name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()})
        for file, tensors in files.items()
    }


def threshold_setting(manifest: Manifest | None) -> dict[str, Any]:
    """Return the setting by which a model abstains: its precision target, or else its threshold, or nothing."""
    if manifest and (target := manifest.get("settings", {}).get("target_precision")):
        return {"target_precision": target}
    return {"abstain": manifest["threshold"]} if manifest and manifest.get("threshold") else {}
