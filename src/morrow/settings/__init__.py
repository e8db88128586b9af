"""All settings together, from flags, Python keywords and a TOML config file, which use the same names."""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, Literal

from morrow.errors import InputError, quote
from morrow.files import PathLike
from morrow.settings.base import SettingsGroup, setting
from morrow.settings.groups import AdaptSettings, BacktestSettings, DataSettings, FinetuneSettings, PredictSettings

THRESHOLD_SETTINGS = {"abstain", "target_precision"}  # two ways to set the threshold, so either overrides both


class EntitySettings(SettingsGroup):
    entities: str | Any = setting(
        None, "Known slot values: a table of slot, value and canonical, or Rasa YAML.", "FILE"
    )


class Settings(EntitySettings, AdaptSettings, PredictSettings, FinetuneSettings, BacktestSettings, DataSettings):
    """What a workflow takes. A lower layer is annotated with one group, so mypy keeps it to those settings."""

    preset: Literal["fast", "balanced"] = setting("balanced", "Error against cost. fast runs no transformer.")
    learner: str = setting(
        "auto", "frozen or finetune. auto fine-tunes if the data has spans, unless --preset is fast.", "NAME"
    )
    strategy: str = setting("auto", "A training strategy, such as pooled or decay. auto picks by backtest.", "NAME")
    target: str | None = setting(None, "The period to train for. Default: the one after the data and gap.", "PERIOD")
    dev: str | None = setting(None, "Validation rows that choose the epoch, for data without times.", "DATA")
    no_text: bool = setting(False, "Leave users' text out of pages and tables.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "learner", self.learner.lower())
        if self.abstain is not None and self.target_precision is not None:
            raise InputError("--abstain and --target-precision each set the threshold. Give one of them.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError, ValueError:
            raise InputError(
                f"--encoding cannot be {quote(self.encoding)}. Give a name such as cp1250 or gbk."
            ) from None

    @classmethod
    def of(cls, config: PathLike | None = None, defaults: Mapping[str, Any] = {}, **options: Any) -> Settings:
        """Return the defaults, overridden by a config file and then by the options that are not None."""
        if not (config or defaults or options):
            return _defaults()
        given, saved = _known(options, ""), _load(Path(config)) if config else {}
        if given.keys() & THRESHOLD_SETTINGS:
            saved = {name: value for name, value in saved.items() if name not in THRESHOLD_SETTINGS}
        return cls(**{**defaults, **saved, **given})

    @property
    def sets_threshold(self) -> bool:
        return self.abstain is not None or self.target_precision is not None

    def to_dict(self) -> dict[str, Any]:
        """Return the settings for TOML or JSON. Those that affect neither the weights nor a backtest are left out."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in ("ray", "entities")}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in values.items()
            if value not in (None, (), {}) and value is not False
        }


@cache
def _defaults() -> Settings:
    """Making the settings would otherwise be a noticeable part of predicting one text."""
    return Settings()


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
    for name in ("label_map", "entities"):
        if isinstance(options.get(name), str):
            options[name] = path.parent / options[name]
    return options
