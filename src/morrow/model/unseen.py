"""Picks the rows on which models can be scored fairly: those that none of them learned from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morrow.data.corpus import Corpus
from morrow.data.periods import NO_PERIOD
from morrow.data.select import leave_out
from morrow.errors import InputError, count
from morrow.model.learned import fingerprints
from morrow.model.model import Model

MIN_ROWS = 20  # a gate needs this many unseen rows, or half of the file's rows if that is fewer
MISSING_NEW_TEXTS = 0.25  # a period that lacks this share of its expected new texts holds redated training rows


class Seen(NamedTuple):
    """Masks that say, for each row, what a model saw in training."""

    period: np.ndarray  # the row is from a period that was trained on
    accounted: np.ndarray  # all of that period's training rows are in the data too, so its other rows must be new
    text: np.ndarray  # the row's text matches the fingerprint of a training row
    unknown: np.ndarray  # a model without fingerprints may have learned the row


def unseen_rows(
    rows: Corpus, models: Sequence[Model], texts: Sequence[np.ndarray], all_periods: bool
) -> tuple[Corpus, list[str]]:
    """Return the rows to score, and the names of the periods among them that a model trained on.

    `texts` has the rows' texts as each model reads them. With `all_periods`, one model is scored on every row, and a
    gate leaves out only the rows that were learned.
    """
    gate, seen = len(models) > 1, [_seen_by(model, rows, own) for model, own in zip(models, texts, strict=True)]
    period, _, text, unknown = np.any(seen, axis=0)
    if all_periods and not gate:
        return rows, _period_names(rows, period)
    if all_periods:  # without fingerprints, a model's rows can be left out only by period
        masks = [each.period & (model.learned is None) for each, model in zip(seen, models, strict=True)]
        exclusions = [np.any(masks, axis=0)]
    else:  # first leave out every trained period; if too little remains, keep the rows in them that must be new
        exclusions = [period, np.any([each.period & ~each.accounted for each in seen], axis=0)]
    doubtful = unknown & (gate and not all_periods)
    for whole_periods in exclusions:
        scored, kept = _without(rows, whole_periods, text, doubtful, "one of the models" if gate else "the model")
        if len(scored) >= min(MIN_ROWS, len(rows) / 2) or not (gate or scored.undated.all()):
            if (unknown & kept).any():
                scored = scored.with_note(
                    "A model from before Morrow 0.4 does not record which undated rows it learned."
                )
            return scored, _period_names(rows, period & kept)
    raise _too_few(rows, scored, gate, bool((doubtful & ~period).any()), bool((whole_periods & ~text).any()))


def has_learned(model: Model, rows: Corpus) -> np.ndarray:
    """Return a mask of the rows that the model learned, or that a model without fingerprints may have learned."""
    seen = _seen_by(model, rows, rows.texts)
    return seen.text if model.learned else seen.period | seen.unknown


def _seen_by(model: Model, rows: Corpus, texts: np.ndarray) -> Seen:
    periods, trained = _periods(model, rows)
    has_period, period, nothing = periods != NO_PERIOD, np.isin(periods, list(trained)), np.zeros(len(rows), bool)
    if not (learned := model.learned):
        unknown = ~has_period | bool(model.manifest.get("adaptation", {}).get("undated"))
        is_training_file = len(rows) == model.manifest["rows"]
        return Seen(period, nothing, unknown & is_training_file, unknown)
    hashes, accounted = fingerprints(texts), nothing.copy()
    dated, undated = np.isin(hashes, learned.dated), np.isin(hashes, learned.undated)
    text = undated | (dated & (period | ~has_period))
    for number in np.unique(periods[has_period]).tolist():
        in_period = periods == number
        if number in trained:
            accounted[in_period] = text[in_period].sum() >= trained[number]
        elif _are_copies(dated[in_period] | undated[in_period], learned.one_off_share.item()):
            text[in_period] |= dated[in_period]
    return Seen(period, accounted, text, nothing)


def _are_copies(known: np.ndarray, new_share: float) -> bool:
    """Return whether far fewer texts are new than `new_share` predicts, which real traffic would not explain."""
    expected = new_share * len(known)
    return expected - np.sum(~known) > max(MISSING_NEW_TEXTS * expected, 4 * np.sqrt(expected * (1 - new_share)), 10)


def _periods(model: Model, rows: Corpus) -> tuple[np.ndarray, dict[int, int]]:
    """Return each row's period in the model's calendar (or `NO_PERIOD`), and each period's training row count."""
    calendar, sizes = model.predictor.calendar, model.manifest["periods"]
    if calendar.dated:
        return calendar.periods(rows.times), {calendar.find(name, ""): size for name, size in sizes.items()}
    if calendar.kind == rows.calendar.kind == "named":
        return rows.periods, {index: sizes[name] for index, name in enumerate(rows.calendar.names) if name in sizes}
    return np.full(len(rows), NO_PERIOD), {}


def _without(
    rows: Corpus, periods: np.ndarray, texts: np.ndarray, doubtful: np.ndarray, who: str
) -> tuple[Corpus, np.ndarray]:
    """Leave out the rows in the three masks, with a note for each reason. Return the rest, and their mask."""
    names, kept = _period_names(rows, periods), np.ones(len(rows), bool)
    for unwanted, why in [
        (periods, f"from periods that {who} trained on ({' to '.join(dict.fromkeys(names[:1] + names[-1:]))})"),
        (texts, f"whose text matches one that {who} learned, apart from any codes and long numbers"),
        (doubtful, "that a model from before Morrow 0.4 may have learned without their time"),
    ]:
        rows = leave_out(rows, unwanted[kept], why)
        kept &= ~unwanted
    return rows, kept


def _period_names(rows: Corpus, which: np.ndarray) -> list[str]:
    return [rows.calendar.name(period) for period in rows.take(which).period_sizes]


def _too_few(rows: Corpus, scored: Corpus, gate: bool, doubtful: bool, other_texts: bool) -> InputError:
    found = f"only {count(len(scored), 'unseen row')}" if len(scored) else "no unseen row"
    if not gate:
        remedy = "Give later rows, or add --all-periods to score every row."
    elif doubtful:
        remedy = "Train that model again, or add --all-periods if neither model learned these rows."
    else:
        remedy = "Give later rows, or train the candidate with --until, which leaves a period to judge it on."
        if other_texts:
            remedy += " For a test set that was kept apart from those periods' training rows, add --all-periods."
    problem = f"{rows.source} has {found}{', so the gate cannot judge' * gate}."
    return InputError(" ".join([problem, *scored.notes[len(rows.notes) :], remedy]))
