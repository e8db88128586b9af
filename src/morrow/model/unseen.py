"""Picks the rows on which models can be scored fairly: those that none of them learned from."""

from collections.abc import Sequence

import numpy as np

from morrow.data.corpus import Corpus
from morrow.data.periods import NO_PERIOD
from morrow.data.select import leave_out
from morrow.errors import InputError, count
from morrow.model.learned import fingerprints
from morrow.model.model import Model

LEAST_ROWS = 20  # that a gate needs, where most of a file was left out


def unseen_rows(rows: Corpus, models: Sequence[Model], all_periods: bool) -> tuple[Corpus, list[str]]:
    """The rows to score, and the names of the periods among them that a model trained on.

    With `all_periods`, one model is scored on every row. A gate then still leaves out the texts that were learned.
    """
    gate, who = len(models) > 1, "one of the models" if len(models) > 1 else "the model"
    in_period, by_period, by_text, unknown = np.zeros((4, len(rows)), bool)
    hashes = fingerprints(rows.texts)
    for model in models:
        placed, trained = _trained_periods(model, rows)
        in_period |= trained
        by_period |= trained & (model.learned is None or not all_periods)
        if model.learned:
            by_text |= np.isin(hashes, model.learned.undated)
            by_text |= np.isin(hashes, model.learned.dated) & (trained | ~placed)
        else:
            unknown |= ~placed | bool(model.manifest.get("adaptation", {}).get("undated"))

    kept, reasons = np.ones(len(rows), bool), []
    if gate or not all_periods:
        names = _period_names(rows, by_period)
        span = " to ".join(dict.fromkeys(names[:1] + names[-1:]))
        reasons += [(by_period, f"from periods that {who} trained on ({span})"), (by_text, f"whose text {who} learned")]
    if gate and not all_periods:
        reasons.append((unknown, "that a model from before Morrow 0.4 may have learned without their time"))
    scored = rows
    for unwanted, why in reasons:
        scored = leave_out(scored, unwanted[kept], why)
        kept &= ~unwanted
    remnant = len(scored) < min(LEAST_ROWS, len(rows) / 2) and (gate or scored.undated.all())
    if remnant or not len(scored):
        raise _too_few(rows, scored, gate, bool((unknown & ~by_period).any()))
    if (unknown & kept).any():
        scored = scored.noting("A model from before Morrow 0.4 does not record which undated rows it learned.")
    return scored, _period_names(rows, in_period & kept)


def _trained_periods(model: Model, rows: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Which rows have a period of the model's kind, and which have one that it trained on."""
    calendar, names = model.predictor.calendar, model.manifest["periods"]
    if calendar.dated:
        periods, trained = calendar.periods(rows.times), [calendar.find(name, "") for name in names]
    elif calendar.kind == rows.calendar.kind == "named":
        periods, trained = rows.periods, [place for place, name in enumerate(rows.calendar.names) if name in names]
    else:
        periods, trained = np.full(len(rows), NO_PERIOD), []
    return periods != NO_PERIOD, np.isin(periods, trained)


def _period_names(rows: Corpus, which: np.ndarray) -> list[str]:
    return [rows.calendar.name(period) for period in rows.take(which).period_sizes]


def _too_few(rows: Corpus, scored: Corpus, gate: bool, unknown: bool) -> InputError:
    found = f"only {count(len(scored), 'row')}" if len(scored) else "no row"
    if not gate:
        problem = f"{rows.source} has {found} that the model has not seen."
        remedy = "Give later rows, or add --all-periods to score the training rows."
    else:
        problem = f"{rows.source} has {found} that neither model has seen, so the gate cannot judge."
        remedy = "Give later rows, or train the candidate with --until, which leaves a period to judge it on."
    if gate and unknown:
        remedy = "Train that model again, or add --all-periods if neither model learned these rows."
    return InputError(" ".join([problem, *scored.notes[len(rows.notes) :], remedy]))
