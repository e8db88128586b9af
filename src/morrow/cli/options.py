"""The flags that commands share. Each is a setting of the same name; unset, it leaves the config's value."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from morrow.settings import Settings

Flags = dict[str, tuple[Any, str, str]]  # name: type, placeholder, help

COLUMNS: Flags = {
    "text_col": (
        list[str],
        "NAME",
        "The text's column. Repeat it to join several, such as subject and body.",
    ),
    "time_col": (str, "NAME", "The time's column."),
    "id_col": (str, "NAME", "The id's column."),
    "date_format": (str, "FORMAT", "How times are written, such as '%d/%m/%Y'."),
    "encoding": (str, "NAME", "The encoding of files that are not Unicode, such as cp1250. Default: detected."),
    "git_times": (bool, "", "Date Rasa examples that have no time by git blame."),
    "config": (Path, "FILE", "A TOML file of settings. Flags override it."),
}
LABELS: Flags = {
    "label_col": (str, "NAME", "The label's column."),
    "label_map": (Path, "FILE", "Rename, merge or retire labels and slots."),
    "label_separator": (str, "TEXT", "Refuse cells in which this joins labels. '' reads every cell as one label."),
    "task": (str, "label|spans|both", "Narrow what is learned or scored."),
    "period": (str, "day|week|month|quarter|year", "The length of a period. Default: month."),
    "period_col": (str, "NAME", "A column of named periods, such as events."),
    "until": (str, "PERIOD", "Leave out rows after this period."),
}
SCORING: Flags = {
    "metric": (str, "NAME", "semer (the error rate without slots), accuracy, macro-f1, span-f1 or exact-match."),
    "seed": (int, "N", "The seed of everything random."),
}
ENCODER: Flags = {"encoder": (str, "NAME_OR_FOLDER", "A Hugging Face encoder or a local folder.")}
LEARNING: Flags = {
    "learner": (str, "auto|frozen|finetune", "How to learn. auto fine-tunes where there are spans."),
    **ENCODER,
    "pooling": (str, "cls|mean|max", "The frozen encoder's pooling. Default: its own."),
    "gap": (int, "N", "Periods by which labels arrive late."),
    "min_rows": (int, "N", "Labelled rows that a period needs to be a fold."),
    "weight": (float, "W", "The weight of the weight-* strategies."),
    "half_life": (float, "PERIODS", "The half-life of decay."),
    "window": (int, "PERIODS", "The length of window."),
}
FINETUNING: Flags = {
    "validation": (str, "all|recent", "Which held-out rows choose the epoch."),
    "budget": (float, "MINUTES", "Planned work that auto may spend on fine-tuning, in minutes on a laptop."),
    "epochs": (int, "N", "The most epochs. Default: by the size of the data."),
    "learning_rate": (float, "RATE", "The encoder's peak rate. Default: by its width."),
    "device": (str, "auto|cpu|cuda", "Where to fine-tune."),
}
BACKTEST: Flags = {
    "folds": (int, "N", "How many of the last periods to score."),
    "strategies": (str, "A,B", "The strategies to hold against pooled. Default: those that auto compares."),
    "staleness": (str, "auto|full|off", "How much to measure of it. auto is full, unless that takes more fine-tuning."),
    "shots": (str, "K,L", "Also score adapt's methods, with so many labels for each class."),
    "methods": (str, "A,B", "The methods that --shots scores. Default: all."),
    "draws": (int, "N", "How often --shots draws its labels."),
}
PAGES: Flags = {"no_text": (bool, "", "Leave users' text out of the page.")}
CLUSTER: Flags = {"ray": (str, "ADDRESS", "Spread the work over this Ray cluster.")}
ANSWERS: Flags = {
    "abstain": (float, "P", "Give no label below this confidence."),
    "exact": (bool, "", "Never answer in 8 bits."),
}
PRECISION: Flags = {"target_precision": (float, "P", "Abstain so that this share of answers is right on later rows.")}
HISTORY: Flags = {
    **{name: LABELS[name] for name in ("label_col", "label_separator", "period_col")},
    **ENCODER,
    "seed": SCORING["seed"],
}
ADAPT: Flags = {
    "method": (str, "NAME", "The way to repair."),
    "new_label": (list[str], "NAME", "A label or slot to add. It can be repeated."),
}
TRAIN: Flags = {
    "strategy": (str, "NAME", "The way to train."),
    "target": (str, "PERIOD", "The period to train for. Default: the one after the data and the gap."),
    "dev": (Path, "DATA", "Rows that choose the epoch, for data without times."),
}

Command = Callable[..., None]


def taking(*groups: Flags) -> Callable[[Command], Command]:
    """Let a command's `**options` stand for these flags."""

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        shared = [_parameter(name, *flag) for group in groups for name, flag in group.items()]
        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
        return command

    return decorate


def _parameter(name: str, kind: Any, placeholder: str, text: str) -> inspect.Parameter:
    default = getattr(Settings, name, None)
    text += "" if default in (None, ()) or kind is bool else f" Default: {default}."
    option = typer.Option("--" + name.replace("_", "-"), metavar=placeholder, help=text, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )
