"""The Python interface. Each function takes the command's flags as keywords, and `config` for a TOML file.

`data` is a path, a pandas or Polars frame, a Hugging Face dataset, a list of dicts, or what `read` returned.
Heavy modules are imported inside the functions, so that predicting never pays for training's libraries.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from morrow.data.corpus import Corpus
from morrow.data.read import read_corpus
from morrow.data.simulate import simulate
from morrow.files import PathLike
from morrow.model import folder
from morrow.model.model import Model
from morrow.progress import notes
from morrow.settings import Settings

if TYPE_CHECKING:
    from morrow.workflows.backtest import Backtest
    from morrow.workflows.demo import Demo

__all__ = ["backtest", "check", "demo", "evaluate", "load", "read", "simulate", "train"]


def read(data: Any, **options: Any) -> Corpus:
    """Every row of the data, with its text, label, spans, time and period."""
    corpus = read_corpus(data, Settings.of(**options))
    notes(corpus.notes)
    return corpus


def check(data: Any, **options: Any) -> dict[str, Any]:
    """What was read, period by period, and what looks wrong."""
    from morrow.workflows.check import check

    return check(data, Settings.of(**options))


def backtest(data: Any, *, out: PathLike | None = None, **options: Any) -> "Backtest":
    """Score each strategy on the last periods, each predicted from the ones before. `out` gets the report."""
    from morrow.report import folder as report
    from morrow.workflows.backtest import backtest

    settings = Settings.of(**options)
    if out is not None:
        report.check_destination(Path(out))
    result = backtest(data, settings)
    if out is not None:
        report.write(Path(out), result)
    return result


def train(data: Any, *, out: PathLike | None = None, **options: Any) -> Model:
    """The model for the period after the data. With `out`, it is saved there as well."""
    from morrow.workflows.train import train

    settings = Settings.of(**options)
    if out is not None:
        folder.check_destination(Path(out))
    model = train(data, settings)
    if out is not None:
        model.save(out)
    return model


def load(path: PathLike) -> Model:
    """Open a saved model. This needs neither the network nor PyTorch."""
    return Model.load(path)


def evaluate(model: Model | PathLike, data: Any, **options: Any) -> dict[str, Any]:
    """`Model.evaluate`, for a model or its folder."""
    return (model if isinstance(model, Model) else load(model)).evaluate(data, **options)


def demo(out: PathLike = "morrow-demo", *, language: str = "en", **options: Any) -> "Demo":
    """The whole story on simulated traffic. `out` gets the traffic, a report and a model."""
    from morrow.report import folder as report
    from morrow.workflows.demo import demo

    out = Path(out)
    report.check_destination(out / "report")
    folder.check_destination(out / "model")
    result = demo(out, language, Settings.of(**options))
    report.write(out / "report", result.backtest)
    result.model.save(out / "model")
    return result
