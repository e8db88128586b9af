"""The commands: thin wrappers over the Python interface."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import morrow
from morrow.cli.options import COLUMNS, HISTORY, JOURNAL, LABELS, LEARNING, THRESHOLD, taking
from morrow.errors import InputError, count
from morrow.files import to_json
from morrow.progress import note
from morrow.serve.options import HOST, PORT, Options
from morrow.settings import Settings

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A data file, a folder, or a quoted pattern.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that train wrote.")]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")]
New = Annotated[Path, typer.Argument(metavar="NEW", help="The new rows.")]
History = Annotated[Path, typer.Option("--history", metavar="DATA", help="The labelled rows that came before NEW.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


class NegativeResult(Exception):
    """Raised after printing a failed gate or repair, a missed forecast or detected drift, to exit with status 1."""


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("morrow"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Train the text model that does best on the next period."""


def _show(kind: str, result: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        sys.stdout.write(to_json(result))
    else:
        from morrow.report import terminal

        getattr(terminal, f"show_{kind}")(result)
    sys.stdout.flush()


def _note_saved(model: morrow.Model, out: Path) -> None:
    from morrow.model.entity_file import ENTITIES

    note(f"Saved the model in {out}.")
    if model.entities:
        rows = count(len(set(model.entities.entries)), "row")
        note(f"Its entity list is {out / ENTITIES}, with {rows} in plain text. You can edit it without retraining.")


@app.command()
@taking("encoder seed")
def demo(
    out: OutFolder = Path("morrow-demo"),
    language: Annotated[str, typer.Option(metavar="en|de|pt", help="The traffic's language.")] = "en",
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Run every step, from backtest to repair, on simulated traffic."""
    result = morrow.demo(out, language=language, **options)
    parts = {"backtest": result.backtest.summary, "drift": result.drift.summary, "model": result.model.manifest}
    _show("demo", {**parts, "repair": result.repair, "gate": result.gate, "examples": result.examples}, as_json)
    pages = f"{out / 'report' / 'report.html'} and {out / 'drift' / 'drift.html'}"
    note(f"\nSaved the model in {out / 'model'}, and the pages as {pages}.")


@app.command()
@taking(COLUMNS, LABELS)
def check(data: Data, as_json: AsJson = False, **options: Any) -> None:
    """Show what was read, per period, and what looks wrong."""
    _show("check", morrow.check(data, **options), as_json)


@app.command()
@taking(
    "folds strategies label_delay staleness shots methods draws no_text exact",
    COLUMNS,
    LABELS,
    LEARNING,
    "metric seed ray",
)
def backtest(data: Data, out: OutFolder, as_json: AsJson = False, **options: Any) -> None:
    """Score training strategies on the last periods, in a report."""
    result = morrow.backtest(data, out=out, **options)
    _show("backtest", result.summary, as_json)
    quoting = f" It quotes {count(len(result.mistakes), 'text')}; --no-text leaves them out." * bool(result.mistakes)
    note(f"Saved the report as {out / 'report.html'}.{quoting}")


@app.command()
@taking("strategy target dev entities", THRESHOLD, COLUMNS, LABELS, LEARNING, "metric seed ray")
def train(data: Data, out: OutFolder, as_json: AsJson = False, **options: Any) -> None:
    """Train the model for the next period."""
    model = morrow.train(data, out=out, **options)
    _show("model", model.manifest, as_json)
    _note_saved(model, out)


@app.command()
@taking("abstain exact entities", COLUMNS)
def predict(
    model: ModelFolder,
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help="A file of texts.")] = None,
    text: Annotated[list[str] | None, typer.Option(help="A text to predict. It can be repeated.")] = None,
    time: Annotated[str | None, typer.Option(help="The time of undated texts. Default: the target period.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A .jsonl, .csv, .tsv or .parquet file.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace other predictions at --out.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Predict each row, as JSON Lines on stdout or into a file."""
    from morrow.workflows import predict as workflow

    if (data is None) == (not text):
        raise InputError("Give either a DATA file or --text.")
    if out:
        workflow.check_destination(out, data)
    rows = workflow.predict(
        morrow.load(model), data or text, time, Settings.of(**options), out or sys.stdout, overwrite
    )
    if out:
        print(to_json({"out": str(out), "rows": rows}) if as_json else f"Wrote {count(rows, 'prediction')} to {out}.")


@app.command()
@taking("abstain exact entities", COLUMNS, LABELS, "seed", inherited="metric")
def evaluate(
    model: ModelFolder,
    data: Data,
    against: Annotated[Path | None, typer.Option(metavar="OLD", help="Exit with 1 if MODEL is worse.")] = None,
    tolerance: Annotated[float, typer.Option(metavar="POINTS", help="How much worse MODEL may be.")] = 0.0,
    all_periods: Annotated[
        bool, typer.Option("--all-periods", help="Also score training periods. A gate still skips the training texts.")
    ] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score a model on labelled rows, alone or as a release gate."""
    result = morrow.evaluate(model, data, against=against, tolerance=tolerance, all_periods=all_periods, **options)
    _show("evaluation", result, as_json)
    if not result.get("passed", True):
        raise NegativeResult


@app.command()
@taking("min_rows", COLUMNS, "label_col label_map label_separator task until", inherited="period gap")
def score(
    data: Annotated[Path, typer.Argument(metavar="FILE.db|PREDICTIONS", help="A journal, or what predict wrote.")],
    labels: Annotated[Path | None, typer.Option(metavar="DATA", help="True labels, joined by id or text.")] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The model that made PREDICTIONS, for its forecast.")
    ] = None,
    assume_correct: Annotated[
        bool, typer.Option("--assume-correct", help="Count answers without feedback as right.")
    ] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score served answers. Exit with 1 if they were worse than forecast."""
    result = morrow.score(data, labels=labels, model=model, assume_correct=assume_correct, **options)
    _show("score", result, as_json)
    if result["passed"] is None:
        raise InputError("No answers could be judged against a forecast. The verdict says what is missing.")
    if not result["passed"]:
        raise NegativeResult


@app.command()
@taking("no_text", COLUMNS, HISTORY, "ray", inherited="encoder seed")
def drift(
    model: ModelFolder,
    new: New,
    history: History,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder for drift.html.")] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Test whether new texts differ from the history. Exit with 1 if they do."""
    result = morrow.drift(model, new, history, out=out, **options)
    _show("drift", result.summary, as_json)
    if out:
        note(f"Saved the page as {out / 'drift.html'}.")
    if result.drifted:
        raise NegativeResult


@app.command()
@taking(COLUMNS, inherited="seed")
def suggest(
    model: ModelFolder,
    new: New,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .tsv file.")],
    n: Annotated[int, typer.Option("-n", metavar="N", help="How many rows to suggest.")] = 50,
    history: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Labelled texts, which are not suggested.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Write a sheet of the rows most worth labelling, for adapt."""
    rows = len(morrow.suggest(model, new, n, history=history, out=out, **options))
    done = f"Wrote {count(rows, 'row')} to {out}. Fill in the empty cells, and give it to adapt with --labels."
    print(to_json({"out": str(out), "rows": rows}) if as_json else done)


@app.command()
@taking("method new_label", THRESHOLD, COLUMNS, HISTORY, "ray", inherited="encoder seed metric")
def adapt(
    model: ModelFolder,
    new: New,
    history: History,
    out: OutFolder,
    labels: Annotated[
        list[Path] | None, typer.Option(metavar="SHEET", help="Labelled rows. It can be repeated.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Repair a model from new rows, a few of which may have labels. Exit with 1 if the repair was worse."""
    repaired = morrow.adapt(model, new, history, labels=labels, out=out, **options)
    _show("adaptation", repaired.manifest, as_json)
    _note_saved(repaired, out)
    if not repaired.manifest["adaptation"]["passed"]:
        raise NegativeResult


@app.command()
@taking("abstain entities token_file no_token max_bytes max_queue timeout watch", JOURNAL, group=Options)
def serve(
    model: ModelFolder,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any address other than loopback needs a token.")] = HOST,
    port: Annotated[int, typer.Option(metavar="N", help="The port to listen on; 0 picks a free one.")] = PORT,
    **options: Any,
) -> None:
    """Serve predictions over HTTP, and reload a retrained model."""
    morrow.serve.run(model, host=host, port=port, **{name: each for name, each in options.items() if each is not None})


@app.command()
def forget(
    journal: Annotated[Path, typer.Argument(metavar="FILE.db", help="A journal that serve wrote.")],
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The ids of the rows.")],
    as_json: AsJson = False,
) -> None:
    """Erase rows from a journal."""
    deleted = morrow.forget(journal, ids)
    print(to_json({"deleted": deleted}) if as_json else f"Erased {count(deleted, 'row')} from {journal}.")


@app.command()
def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Empty the cache.")] = False, as_json: AsJson = False
) -> None:
    """Show the cache's size, or clear it."""
    from morrow import store

    if clear:
        store.clear()
    _show("cache", store.usage(), as_json)
