"""Makes each command's flags from the settings. A flag that is not given leaves the config file's value in place."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from morrow.settings import Settings
from morrow.settings.base import SettingsGroup, flag_of, type_of

COLUMNS = "text_col time_col id_col date_format encoding git_times config"
LABELS = "label_col label_map label_separator task period period_col until"
LEARNING = "preset learner encoder pooling gap min_rows weight half_life window validation budget"
LEARNING += " from_scratch epochs learning_rate device"
HISTORY = "label_col label_separator period_col"
JOURNAL = "journal history retention label_retention"
THRESHOLD = "target_precision abstain exact"

Command = Callable[..., None]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings. Flags override it.")]


def taking(*names: str, group: type[SettingsGroup] = Settings, inherited: str = "") -> Callable[[Command], Command]:
    """Replace a command's `**options` by flags for these settings, whose names are separated by spaces.

    The settings in `inherited` default to those that the model was trained with.
    """
    declared = {each.name: each for each in fields(group)}
    flags = {
        name: Config if name == "config" else _annotation(declared[name], declared[name].default)
        for name in " ".join(names).split()
    }
    flags |= {name: _annotation(declared[name], "the model's") for name in inherited.split()}

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        keyword = inspect.Parameter.KEYWORD_ONLY
        shared = [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in flags.items()]
        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
        return command

    return decorate


def _annotation(declared: Field, default: Any) -> Any:
    kind, metavar, text = type_of(declared), declared.metadata["metavar"], declared.metadata["help"]
    if get_origin(kind) is Literal:
        kind, metavar = str, "|".join(get_args(kind))
    elif get_origin(kind) is tuple:
        kind = str if "," in metavar else list[str]
    if kind is not bool and default not in (None, ()):
        text += f" Default: {default}."
    option = typer.Option(
        flag_of(declared.name), metavar="" if kind is bool else metavar, help=text, show_default=False
    )
    return Annotated[kind | None, option]
