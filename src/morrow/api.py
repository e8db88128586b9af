"""The Python interface. Each function takes the command's flags as keywords, and `config` for a TOML file.

`data` is a path, a pandas or Polars frame, a Hugging Face dataset, a list of dicts, or what `read` returned.
Heavy modules are imported inside the functions, so that predicting never pays for training's libraries.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morrow.data.corpus import Corpus
from morrow.data.read import read_corpus
from morrow.errors import InputError
from morrow.files import PathLike
from morrow.model import folder
from morrow.model.model import Model
from morrow.progress import note, notes
from morrow.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from morrow.results import Backtest, Demo, Drift


def read(data: Any, **options: Any) -> Corpus:
    """Return every row of the data, with its text, label, spans, time and period."""
    corpus = read_corpus(data, Settings.of(**options))
    notes(corpus.notes)
    return corpus


def check(data: Any, **options: Any) -> dict[str, Any]:
    """Describe what was read, period by period, and what looks wrong."""
    from morrow.workflows.check import check

    return check(data, Settings.of(**options))


def backtest(data: Any, *, out: PathLike | None = None, **options: Any) -> Backtest:
    """Score each strategy on the last periods, each predicted from earlier ones. Save the report in `out`."""
    from morrow.report.folder import check_destination
    from morrow.results import Backtest
    from morrow.workflows.backtest import FORMAT, backtest

    settings = Settings.of(**options)
    if out is not None:
        check_destination(Path(out), FORMAT)
    if settings.entities is not None:
        note("The backtest does not use the entity list, which may have names from after a fold.")
    result = Backtest(*backtest(data, settings))
    if out is not None:
        result.save(out)
    return result


def train(data: Any, *, out: PathLike | None = None, **options: Any) -> Model:
    """Train the model for the period after the data, and save it in `out` if that is given."""
    from morrow.workflows.train import train

    settings = Settings.of(**options)
    if out is not None:
        folder.check_destination(Path(out))
    model = train(data, settings, folder.manifest_at(out))
    return model if out is None else model.save(out)


def load(path: PathLike) -> Model:
    """Open a saved model. This needs neither the network nor PyTorch."""
    return Model.load(path)


def evaluate(model: Model | PathLike, data: Any, **options: Any) -> dict[str, Any]:
    """Call `Model.evaluate` on a model, or on the model in a folder."""
    return _opened(model).evaluate(data, **options)


def score(
    data: Any,
    *,
    labels: Any = None,
    model: Model | PathLike | None = None,
    assume_correct: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Score the answers in a journal or in predictions. `passed` says whether they kept to the model's forecast."""
    from morrow.workflows.score import score

    return score(data, labels, None if model is None else _opened(model), assume_correct, options)


def forget(journal: PathLike, ids: str | int | Iterable[str | int]) -> int:
    """Erase the rows with these ids from a journal, and return how many there were."""
    from morrow.workflows.forget import forget

    return forget(Path(journal), [ids] if isinstance(ids, str | int) else ids)


def drift(model: Model | PathLike, new: Any, history: Any, *, out: PathLike | None = None, **options: Any) -> Drift:
    """Test whether new texts differ from the latest history, and how. Save the page in `out`."""
    from morrow.report.folder import check_destination
    from morrow.results import Drift
    from morrow.workflows.drift import FORMAT, drift
    from morrow.workflows.inputs import settings_for

    if out is not None:
        check_destination(Path(out), FORMAT)
    model = _opened(model)
    result = Drift(drift(model, new, history, settings_for(model, **options)))
    if out is not None:
        result.save(out)
    return result


def suggest(
    model: Model | PathLike, new: Any, n: int = 50, *, history: Any = None, out: PathLike | None = None, **options: Any
) -> pd.DataFrame:
    """Return the `n` rows most worth labelling, as a sheet to fill in for `adapt`. Save it as `out`."""
    import pandas as pd

    from morrow.workflows import sheet
    from morrow.workflows.inputs import settings_for
    from morrow.workflows.suggest import suggest

    if out is not None:
        sheet.check_destination(Path(out))
    model = _opened(model)
    lines = suggest(model, new, n, history, settings_for(model, **options))
    if out is not None:
        sheet.write(Path(out), lines)
    return pd.DataFrame(lines)


def adapt(
    model: Model | PathLike, new: Any, history: Any, *, labels: Any = None, out: PathLike | None = None, **options: Any
) -> Model:
    """Return a new model, repaired from new rows and any labels on them. `labels` is a sheet or a list of sheets."""
    from morrow.workflows.adapt import adapt
    from morrow.workflows.inputs import settings_for

    model, there = _opened(model), folder.manifest_at(out)
    if out is not None:
        source = model.predictor.network.encoder.session.folder
        # A model that was not opened from a folder may have no other copy than the one there.
        if Path(out).resolve() == source or (there == model.manifest and not (source / folder.MANIFEST).exists()):
            raise InputError(f"{out} is the old model, which adapt leaves as it is. Give another --out.")
        folder.check_destination(Path(out))
    several = isinstance(labels, list | tuple) and not any(isinstance(each, Mapping) for each in labels)
    sheets = [] if labels is None else labels if several else [labels]
    # The entity list has no dates, so the methods are compared without it.
    repaired = adapt(model.with_list(None), new, history, sheets, settings_for(model, **options), there)
    repaired = repaired.with_list(model.entities)
    return repaired if out is None else repaired.save(out)


def demo(out: PathLike = "morrow-demo", *, language: str = "en", **options: Any) -> Demo:
    """Run every step on simulated traffic, and save the traffic, two pages and a model in `out`."""
    from morrow.report.folder import check_destination
    from morrow.results import Backtest, Demo, Drift
    from morrow.workflows import backtest, drift
    from morrow.workflows.demo import demo

    out = Path(out)
    check_destination(out / "report", backtest.FORMAT)
    check_destination(out / "drift", drift.FORMAT)
    folder.check_destination(out / "model")
    backtested, drifted, repair, gate, model, examples = demo(out, language, Settings.of(**options))
    result = Demo(Backtest(*backtested), Drift(drifted), repair, gate, model, examples)
    for part, name in ((result.backtest, "report"), (result.drift, "drift"), (result.model, "model")):
        part.save(out / name)
    return result


def _opened(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load(model)
