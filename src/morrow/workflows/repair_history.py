"""Checks that the rows given to `adapt` hold what the old model learned, which retraining would otherwise forget."""

import zlib
from collections import Counter

import numpy as np

from morrow.adaptation import AUTO, METHODS
from morrow.adaptation.base import Method
from morrow.backtesting.relabelling import relabelled, with_fewer_before
from morrow.data.corpus import Corpus
from morrow.errors import InputError, count, listing
from morrow.features.precomputed import Features
from morrow.model.learned import fingerprints
from morrow.model.manifest import annotation_counts
from morrow.model.model import Model
from morrow.model.scores import Scores
from morrow.progress import note

MIN_HISTORY = 0.5  # retraining needs at least this share of the number of rows that the model learned from
MAX_MISSING = 0.02  # fine-tuning starts from the old weights, so its history may lack this share of the model's rows
MAX_MARKS = 500  # the most newly labelled rows whose fingerprints a model records


def check_history(
    model: Model, history: Corpus, labelled: Corpus, left_out: int, method: str, can_continue: bool
) -> str:
    """Return a sentence on what the given rows lack, or nothing. Refuse them if they are too few for the method."""
    remedy = "Give all the rows that it learned from, with any earlier sheets"
    if left_out:
        remedy = f"Its other {left_out:,} are among the new rows or later. Give new rows that follow the history"
    needed = {"labels": (model.labels, history.label_names), "slots": (model.predictor.slots, history.slot_names)}
    for kind, (in_model, in_history) in needed.items():
        if in_model and not in_history:
            raise InputError(f"{history.source} has no {kind}, but the model predicts them. {remedy}.")
    known = history.followed_by(labelled)
    lacking = _lacking(model, known, MAX_MISSING if can_continue else 0)
    if method == AUTO or (METHODS[method].builds_on_old and not METHODS[method].trains_encoder):
        return lacking
    if len(known) < MIN_HISTORY * (had := model.manifest["rows"]):
        raise InputError(
            f"{history.source} has {count(len(history), 'labelled row')} to use, and the model learned from {had:,}. "
            f"{remedy}, or leave out --method."
        )
    if lacking:
        note(f"{lacking} {method} may forget them, so give them again or leave out --method.")
    return lacking


def why_update(model: Model, lacking: str, can_continue: bool) -> str:
    """Return a sentence on what `auto` could forget by training again, or nothing if that is safe.

    Retraining may get an earlier correction wrong even if it is given again, as it is then one row among many.
    """
    if lacking or can_continue or not _earlier_marks(model):
        return lacking
    return "The model holds the labels of an earlier repair."


def marks_after(model: Model, labelled: Corpus, method: Method) -> list[str]:
    """Return fingerprints of the rows that were labelled for this repair and for earlier ones.

    Of too many, the smallest are kept, which is a random sample of every sheet.
    """
    return sorted(_earlier_marks(model) | (_marks(labelled) if method.learns_labels else set()))[:MAX_MARKS]


def up_to_date(history: Corpus, model: Model) -> Corpus:
    """Relabel the rows from before a break as training did, or else a repair would bring the old labels back."""
    if not (found := model.manifest.get("label_break")):
        return history
    time, frozen = np.datetime64(found["time"].removesuffix("Z")), model.predictor.as_frozen()

    def scores(rows: Corpus) -> Scores:
        return frozen.scores(rows, Features(frozen.network.encoder, [rows]), spans=False)

    return relabelled(with_fewer_before(history, time, found["ratio"]), time, found["successors"], scores)


def _lacking(model: Model, known: Corpus, tolerance: float) -> str:
    hashes = fingerprints(known.texts)
    # A model that was repaired before Morrow 0.8 marked each text without its label.
    if (earlier := _earlier_marks(model)) and (missing := earlier - _marks(known) - _hexadecimal(hashes)):
        least = "at least " * (len(earlier) == MAX_MARKS)
        return f"The given rows lack {least}{count(len(missing), 'labelled text')} from an earlier repair."
    if model.learned:
        had, absent = len(texts := np.unique(model.learned.texts)), int(np.sum(~np.isin(texts, hashes)))
    else:
        sizes = {known.calendar.name(period): size for period, size in known.period_sizes.items()}
        had, absent = model.manifest["rows"], (Counter(model.manifest["periods"]) - Counter(sizes)).total()
    if absent > tolerance * had:
        return f"The given rows lack {absent:,} of the {had:,} texts that the model learned."
    for kind, size in annotation_counts(known).items():
        if size < (1 - tolerance) * (had := model.manifest.get("annotated", {}).get(kind, 0)):
            return f"The given rows lack {kind} for {had - size:,} of the rows that the model learned."
    if names := sorted(set(model.names) - {*known.label_names, *known.slot_names}):
        return f"The given rows lack the examples of {listing(names)}."
    return ""


def _marks(rows: Corpus) -> set[str]:
    """A mark covers the label and the slots too, because a sheet may correct a text that the history has."""
    marks = []
    for text, label, spans in zip(fingerprints(rows.texts).tolist(), rows.labels, rows.spans, strict=True):
        parts = [label, *(part for span in spans or () for part in span)]
        marks.append(zlib.crc32(" ".join(map(str, parts)).encode(), text))
    return _hexadecimal(np.array(marks))


def _hexadecimal(hashes: np.ndarray) -> set[str]:
    return {f"{each:08x}" for each in hashes.tolist()}


def _earlier_marks(model: Model) -> set[str]:
    """Formats before 3 hashed texts in another way, so their fingerprints are not used."""
    stored = model.manifest.get("adaptation", {}).get("labelled_marks", [])
    return set(stored if model.manifest["format_version"] > 2 else ())
