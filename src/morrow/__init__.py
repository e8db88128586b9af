"""Morrow: train the text model that does best on the next period."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from morrow.api import (
        adapt,
        backtest,
        check,
        demo,
        drift,
        evaluate,
        forget,
        load,
        read,
        score,
        suggest,
        train,
    )
    from morrow.data.simulate import simulate
    from morrow.errors import InputError
    from morrow.model.model import Model

__all__ = [
    "InputError",
    "Model",
    "adapt",
    "backtest",
    "check",
    "demo",
    "drift",
    "evaluate",
    "forget",
    "load",
    "read",
    "score",
    "simulate",
    "suggest",
    "train",
]
_HOMES = {"InputError": "morrow.errors", "Model": "morrow.model.model", "simulate": "morrow.data.simulate"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command starts quickly."""
    if name in ("alignment", "serve"):
        return import_module(f"morrow.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'morrow' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "morrow.api")), name)


def __dir__() -> list[str]:
    return __all__
