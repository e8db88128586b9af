"""`demo` runs backtest, drift, suggest, adapt, evaluate and train on simulated traffic."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from morrow.data.simulate import simulate
from morrow.errors import InputError
from morrow.files import staged
from morrow.model.model import Model
from morrow.progress import note
from morrow.settings import Settings
from morrow.workflows.adapt import adapt
from morrow.workflows.backtest import BacktestResult, backtest
from morrow.workflows.drift import drift
from morrow.workflows.inputs import settings_for
from morrow.workflows.suggest import suggest
from morrow.workflows.train import train

TRAFFIC = "simulated-traffic.jsonl"
STALE_UNTIL, NEW_MONTH = "2024-03", "2024-10"  # the traffic ends with 2024
LABELLED = 40  # the number of suggested rows that the repair gets labels for
EXAMPLES = {"en": "make it 21", "de": "mach 21", "pt": "deixa em 21"}


class DemoResult(NamedTuple):
    backtested: BacktestResult
    drift: dict[str, Any]
    repair: dict[str, Any]
    gate: dict[str, Any]
    model: Model
    examples: dict[str, dict[str, Any]]


def demo(folder: Path, language: str, settings: Settings) -> DemoResult:
    """Write the traffic into `folder`, and run each step on it."""
    data, settings = folder / TRAFFIC, replace(settings, task="label", budget=0)  # no larger encoder is tried
    rows = simulate(language=language, seed=settings.seed)
    if data.exists() and not all(line.startswith(b'{"id": "simulated-') for line in data.read_bytes().splitlines()):
        raise InputError(f"{data} holds rows that are not simulated, so it was left alone. Give another --out.")
    with staged(data) as new:
        new.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")

    note(f"1. Backtesting {len(rows):,} rows of simulated voice-assistant traffic.")
    backtested = backtest(data, settings, simulated=True)
    note(f"2. Looking for drift in {NEW_MONTH}, with a model from {STALE_UNTIL}.")
    stale = train(data, replace(settings, until=STALE_UNTIL))
    history = [row for row in rows if row["time"][:7] <= STALE_UNTIL]
    month = [row for row in rows if row["time"][:7] == NEW_MONTH]
    later = [row for row in rows if row["time"][:7] > NEW_MONTH]
    texts, own = [{"text": row["text"], "time": row["time"]} for row in month], settings_for(stale)
    drifted = drift(stale, texts, history, own)
    note(f"3. Repairing it from {LABELLED} suggested rows, with the simulation's own labels.")
    sheet = [{**line, "label": month[line["row"]]["label"]} for line in suggest(stale, texts, LABELLED, None, own)]
    repaired = adapt(stale, texts, history, [sheet], replace(own, new_label=tuple(line["label"] for line in sheet)))
    note("4. Comparing a retrained model with the stale one, and training next month's model.")
    retrained = train(data, replace(settings, until=NEW_MONTH))
    repair, gate = repaired.evaluate(later, against=stale), retrained.evaluate(later, against=stale)
    model = train(data, settings)
    examples = {time: model.predict(EXAMPLES[language], time=time) for time in ("2025-01", "2025-07")}
    return DemoResult(backtested, drifted, repair, gate, model, examples)
