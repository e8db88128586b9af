"""`demo`: the whole story on simulated traffic."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from morrow.data.simulate import simulate
from morrow.errors import InputError
from morrow.files import staged
from morrow.model.model import Model
from morrow.progress import note
from morrow.settings import Settings
from morrow.workflows.backtest import Backtest, backtest
from morrow.workflows.train import train

TRAFFIC = "simulated-traffic.jsonl"
STALE_UNTIL, FRESH_UNTIL = "2024-03", "2024-09"  # the traffic ends with 2024
EXAMPLES = {"en": "make it 21", "de": "mach 21", "pt": "deixa em 21"}


@dataclass(frozen=True)
class Demo:
    backtest: Backtest
    model: Model
    gate: dict[str, Any]
    examples: dict[str, dict[str, Any]]  # one text's prediction at each of some times


def demo(folder: Path, language: str, settings: Settings) -> Demo:
    """Write the traffic into `folder`, and run each step on that file."""
    data, settings = folder / TRAFFIC, replace(settings, task="label")
    rows = simulate(language=language, seed=settings.seed)
    if data.exists() and not all(line.startswith(b'{"id": "simulated-') for line in data.read_bytes().splitlines()):
        raise InputError(f"{data} holds rows that are not simulated, so it was left alone. Give another --out.")
    with staged(data) as new:
        new.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")

    note(f"1. Backtesting {len(rows):,} rows of simulated voice-assistant traffic.")
    result = backtest(data, settings, simulated=True)
    note("2. Holding a fresh model against a stale one.")
    stale = train(data, replace(settings, until=STALE_UNTIL, strategy="pooled"))
    gate = train(data, replace(settings, until=FRESH_UNTIL)).evaluate(data, against=stale)
    note("3. Training the model for next month.")
    model = train(data, settings)
    examples = {time: model.predict(EXAMPLES[language], time=time) for time in ("2025-01", "2025-07")}
    return Demo(result, model, gate, examples)
