"""Every setting, with its default, and the TOML file that can hold any of them."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from morrow.errors import InputError, listing, quote
from morrow.files import PathLike

DEFAULT_ENCODER = "ibm-granite/granite-embedding-107m-multilingual"
THRESHOLD_SETTINGS = {"abstain", "target_precision"}  # two ways to set one thing, so either overrides both


def _within(default: float | None, low: float, high: float = 1e6) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The names are those of the command's flags, of Python's keywords and of a config file's keys."""

    # Reading
    text_col: tuple[str, ...] = ()
    label_col: str | None = None
    time_col: str | None = None
    id_col: str | None = None
    period_col: str | None = None
    date_format: str | None = None
    encoding: str | None = None  # of files that are not Unicode
    git_times: bool = False  # for Rasa examples without a time
    label_map: str | Mapping[str, str | None] | None = None
    label_separator: str | None = None  # between a cell's labels; empty where a cell is always one label
    task: Literal["label", "spans", "both"] | None = None

    # Time
    period: Literal["day", "week", "month", "quarter", "year"] | None = None  # month, unless already read
    folds: int = _within(6, 1)
    gap: int = _within(0, 0, 1000)
    until: str | None = None
    target: str | None = None
    min_rows: int = _within(30, 1)  # labelled rows that a period needs to be a fold

    # Learning
    learner: Literal["auto", "frozen", "finetune"] = "auto"
    encoder: str = DEFAULT_ENCODER
    strategy: str = "auto"
    strategies: tuple[str, ...] = ()
    metric: Literal["semer", "error", "accuracy", "macro-f1", "span-f1", "exact-match"] = "semer"
    seed: int = _within(0, 0, 2**32 - 1)
    max_length: int = _within(256, 8, 8192)  # word pieces that the encoder reads
    pooling: Literal["cls", "mean", "max"] | None = None  # of the frozen encoder, in place of its own
    staleness: Literal["auto", "full", "off"] = "auto"
    no_text: bool = False  # leave users' text out of pages
    ray: str | None = None  # a cluster's address

    # Predicting
    abstain: float | None = _within(None, 0, 1)  # the confidence below which a model gives no label
    target_precision: float | None = _within(None, 0, 1)  # from which that confidence is derived
    exact: bool = False  # never answer in 8 bits

    # Adapting
    method: str = "auto"
    methods: tuple[str, ...] = ()
    new_label: tuple[str, ...] = ()
    shots: tuple[int, ...] = ()  # labels a class
    draws: int = _within(3, 1, 1000)
    label_weight: float = _within(5.0, 0.01, 1000)  # of a newly labelled row
    components: int = _within(100, 1, 8192)  # of a subspace

    # Strategies
    weight: float = _within(2.0, 1, 1000)
    half_life: float | None = _within(None, 0.01)  # periods
    window: int | None = _within(None, 1)  # periods
    month_weight: float = _within(0.4, 0, 10)  # of the auxiliary head's loss
    replay_share: float = _within(0.5, 0, 0.99)  # of a second pass that is older rows
    recent_epochs: int = _within(3, 1, 1000)  # of a second pass

    # Fine-tuning
    validation: Literal["all", "recent"] = "all"
    dev: str | None = None  # a file of validation rows, for data without times
    budget: float = _within(10.0, 0)  # minutes of planned work for auto
    epochs: int | None = _within(None, 1, 1000)
    patience: int = _within(3, 0)  # epochs without a gain; 0 never stops early
    batch_size: int = _within(32, 1, 4096)
    learning_rate: float | None = _within(None, 1e-8, 1)  # the encoder's peak
    head_learning_rate: float = _within(1e-3, 1e-8, 1)
    schedule: Literal["linear", "noam"] = "linear"
    warmup: float = _within(0.1, 0, 1)  # the share of steps
    weight_decay: float = _within(0.01, 0, 1)
    head_width: int | None = _within(None, 1, 8192)  # the encoder's width by default
    intent_weight: float = _within(1.0, 0, 1000)
    slot_weight: float = _within(1.0, 0, 1000)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"

    def __post_init__(self) -> None:
        for each in (each for each in fields(self) if getattr(self, each.name) is not each.default):
            value = _conform(each.name, getattr(self, each.name), each.type)
            low, high = each.metadata.get("range", (None, None))
            if low is not None and value is not None and not low <= value <= high:
                raise InputError(f"{_flag(each.name)} is {value}. Give a number from {low:g} to {high:,.0f}.")
            object.__setattr__(self, each.name, value)
        if self.abstain is not None and self.target_precision is not None:
            raise InputError("--abstain and --target-precision each set the threshold. Give one of them.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding cannot be {quote(self.encoding)}. Give a name such as cp1250 or gbk."
            ) from None

    @classmethod
    def of(cls, config: PathLike | None = None, defaults: Mapping[str, Any] = {}, **options: Any) -> "Settings":
        """The defaults, overridden by a config file, overridden by the options that are not None."""
        given, saved = _known(options, ""), _load(Path(config)) if config else {}
        if given.keys() & THRESHOLD_SETTINGS:
            saved = {name: value for name, value in saved.items() if name not in THRESHOLD_SETTINGS}
        return cls(**{**defaults, **saved, **given})

    @property
    def sets_threshold(self) -> bool:
        return self.abstain is not None or self.target_precision is not None

    def to_dict(self) -> dict[str, Any]:
        """What is set, ready for TOML or JSON. Where the work ran is no part of its result."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "ray"}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in values.items()
            if value not in (None, (), {}) and value is not False
        }


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _known(options: Mapping[str, Any], where: str) -> dict[str, Any]:
    names = [each.name for each in fields(Settings)]
    known = {name.replace("-", "_"): value for name, value in options.items() if value is not None}
    for name in known:
        if name not in names:
            nearest = difflib.get_close_matches(name, names, 1, 0)[0]
            raise InputError(f"{where}{quote(name)} is not a setting. The nearest is {nearest!r}.")
    return known


def _load(path: Path) -> dict[str, Any]:
    try:
        options = _known(tomllib.loads(path.read_text("utf-8-sig")), f"{path}: ")
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} cannot be read as a TOML config ({error}). Correct it.") from None
    if isinstance(options.get("label_map"), str):
        options["label_map"] = path.parent / options["label_map"]
    return options


def _conform(name: str, value: Any, kind: Any) -> Any:
    """The value as its field's type, where that takes no guess."""
    kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    first = kinds[0]
    if isinstance(value, os.PathLike) or (first is str and type(value) is int):
        value = str(value)
    elif name in ("until", "target") and hasattr(value, "isoformat"):
        value = value.isoformat()[:10]
    elif hasattr(value, "item"):
        value = value.item()
    if value is None and type(None) in kinds:
        return None
    if get_origin(first) is Literal:
        if str(value).lower() not in get_args(first):
            raise InputError(f"{_flag(name)} cannot be {quote(value)}. Use one of {listing(get_args(first))}.")
        return value.lower()
    if get_origin(first) is tuple:
        if isinstance(value, str | int):
            listed = name in ("strategies", "methods", "shots")
            value = [part.strip() for part in str(value).split(",")] if listed else [value]
        if isinstance(value, list | tuple):
            items = tuple(dict.fromkeys(map(str, value)))
            if name != "shots":
                return items
            if all(item.isdecimal() and len(item) < 6 for item in items):
                return tuple(sorted(set(map(int, items))))
            raise InputError(f"--shots cannot be {listing(items)}. Give whole numbers, such as 2,5,10.")
    elif first is float and type(value) is int:
        return float(value)
    elif type(value) is first or (name == "label_map" and isinstance(value, Mapping)):
        return value
    wanted = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}.get(first, "a list")
    raise InputError(f"{_flag(name)} cannot be {quote(value)}. Give {wanted}.")
