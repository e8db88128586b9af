"""The objects that `backtest`, `drift` and `demo` return. In a notebook, the first two display their HTML reports."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morrow.files import PathLike
from morrow.model.model import Model
from morrow.report import folder, page

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """A backtest's result. The scores in `summary` derive from `predictions`, and its staleness from `stale`."""

    predictions: pd.DataFrame
    stale: pd.DataFrame
    summary: dict[str, Any]
    mistakes: list[dict[str, Any]]  # a sample of the wrong predictions, with their texts

    @property
    def verdict(self) -> str:
        return self.summary["verdict"]

    @property
    def strategies(self) -> pd.DataFrame:
        """Each strategy's scores, and its change against `pooled` with the interval."""
        return _frame(self.summary["strategies"], "strategy")

    @property
    def staleness(self) -> pd.DataFrame:
        """A matrix of scores, with a row for each last training period and a column for each scored period."""
        matrix = _frame((self.summary["staleness"] or {}).get("matrix", []), "trained_through")
        return matrix.drop(columns="training_rows", errors="ignore")

    def html(self) -> str:
        return page.render_backtest(self.summary, self.mistakes)

    def save(self, path: PathLike) -> None:
        tables = {"predictions.parquet": self.predictions, "stale.parquet": self.stale}
        if self.summary["settings"].get("no_text"):
            tables = {name: _without_text(table) for name, table in tables.items()}
        writers = {name: partial(table.to_parquet, index=False) for name, table in tables.items()}
        folder.write(Path(path), self.summary, "report.html", self.html(), writers)

    def _repr_html_(self) -> str:
        return page.as_iframe(self.html())

    def __repr__(self) -> str:
        return f"<Backtest: {self.verdict}>"


@dataclass(frozen=True, eq=False, repr=False)
class Drift:
    summary: dict[str, Any]

    @property
    def drifted(self) -> bool:
        return self.summary["drifted"]

    @property
    def verdict(self) -> str:
        return self.summary["verdict"]

    @property
    def labels(self) -> pd.DataFrame:
        """Each label's share now, before and a year before."""
        return _frame(self.summary["labels"], "name")

    def html(self) -> str:
        return page.render_drift(self.summary)

    def save(self, path: PathLike) -> None:
        folder.write(Path(path), self.summary, "drift.html", self.html())

    def _repr_html_(self) -> str:
        return page.as_iframe(self.html())

    def __repr__(self) -> str:
        return f"<Drift: {self.verdict}>"


@dataclass(frozen=True)
class Demo:
    backtest: Backtest
    drift: Drift
    repair: dict[str, Any]  # the evaluation of the repaired model against the stale one
    gate: dict[str, Any]  # the evaluation of a retrained model against the stale one
    model: Model
    examples: dict[str, dict[str, Any]]  # the predictions for one text, by the time that it was given


def _without_text(table: pd.DataFrame) -> pd.DataFrame:
    def bare(spans: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [{name: value for name, value in span.items() if name != "text"} for span in spans]

    columns = [name for name in ("spans", "predicted_spans") if name in table]
    return table.assign(**{name: table[name].map(bare, "ignore") for name in columns})


def _frame(lines: list[dict[str, Any]], index: str) -> pd.DataFrame:
    import pandas as pd

    if not lines:
        return pd.DataFrame()
    table = pd.json_normalize(lines).rename(columns=lambda name: name.removeprefix("scores.")).set_index(index)
    return table.drop(columns="change", errors="ignore")
