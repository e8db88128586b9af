"""The folder that a backtest writes."""

from pathlib import Path

from morrow.errors import InputError
from morrow.files import is_free, marked, staged, to_json
from morrow.report.page import render
from morrow.workflows.backtest import FORMAT, Backtest

SUMMARY, PREDICTIONS, PAGE = "summary.json", "predictions.parquet", "report.html"


def check_destination(folder: Path) -> None:
    """Only an earlier report is replaced. Other files beside one stay as they are."""
    if not (is_free(folder) or marked(folder / SUMMARY, FORMAT)):
        raise InputError(f"{folder} holds something that is not a report, so it was left alone. Give another --out.")


def write(folder: Path, result: Backtest) -> None:
    """No file is replaced until all three are written."""
    page = render(result.summary)
    with (
        staged(folder / PAGE) as html,
        staged(folder / PREDICTIONS) as table,
        staged(folder / SUMMARY) as summary,
    ):
        html.write_text(page, "utf-8")
        result.predictions.to_parquet(table, index=False)
        summary.write_text(to_json(result.summary), "utf-8")
