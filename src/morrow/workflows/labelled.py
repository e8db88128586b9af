"""Reads the new rows for `adapt`, and merges in the labels from any labelling sheets."""

import difflib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from morrow.data.corpus import Corpus
from morrow.data.label_map import apply_label_map, for_other_names
from morrow.data.periods import NO_PERIOD
from morrow.data.spelling import respelled
from morrow.data.strays import without_stray_times
from morrow.errors import InputError, count, quote
from morrow.model.model import Model
from morrow.settings import Settings
from morrow.workflows import inputs
from morrow.workflows.sheet import read_sheet


def new_rows(model: Model, data: Any, sheets: Sequence[Any], history: Corpus, settings: Settings) -> Corpus:
    if isinstance(data, list) and not any(isinstance(row, dict) for row in data):
        data = [{"text": text} for text in data]
    new = _mark_unannotated(inputs.with_text(inputs.read_rows(data, model, settings)))
    names = {*model.names, *history.label_names, *history.slot_names, *settings.new_label}
    new = respelled(without_stray_times(new), names, history.label_map)
    if not len(new):
        raise InputError(f"{new.source} has no row with a text. Check --text-col.")
    known = {"label": {*model.labels, *history.label_names}, "slot": {*model.predictor.slots, *history.slot_names}}
    _refuse_unknown(new, known, settings)
    mapping = for_other_names(history.label_map, known["label"] | known["slot"])
    for sheet in sheets:
        rows = read_sheet(sheet, model, settings).for_task(settings.task)
        rows = respelled(rows, names, history.label_map)
        rows = _mark_unannotated(rows if rows.label_map else apply_label_map(rows, mapping, report_unused=False))
        rows = rows.take(rows.annotated)
        if not len(rows):
            raise InputError(
                f"{rows.source} has no labels yet. Fill in its label column, or leave out --labels. "
                "Corrections in predicted_label are not read, so copy them into label."
            )
        _refuse_unknown(rows, known, settings)
        new = _merge_sheet(new, rows)
    return new


def _mark_unannotated(rows: Corpus) -> Corpus:
    """In data with inline markup, mark a row as unannotated if it has neither markup nor a label."""
    if "markup" not in rows.columns:
        return rows
    return rows.with_labels_on(np.array([bool(spans) for spans in rows.spans], bool) | rows.labelled)


def _merge_sheet(new: Corpus, sheet: Corpus) -> Corpus:
    """Copy a sheet's annotations to the first new row with the same text, and to any copy that is already annotated."""
    texts, labels, spans, by_text = new.texts.copy(), new.labels.copy(), new.spans.copy(), defaultdict(list)
    for index, text in enumerate(texts):
        by_text[" ".join(text.split())].append(index)
    matches, corrected = [by_text.get(" ".join(text.split()), []) for text in sheet.texts], 0
    for copies, text, label, row_spans in zip(matches, sheet.texts, sheet.labels, sheet.spans, strict=True):
        for index in copies:
            if label is not None and (index == copies[0] or labels[index] is not None):
                corrected += labels[index] not in (None, label)
                labels[index] = label
            if row_spans is not None and (index == copies[0] or spans[index] is not None):
                texts[index], spans[index] = text, row_spans
    others = sheet.take(np.array([not copies for copies in matches]))
    others = replace(others, periods=np.full(len(others), NO_PERIOD))
    details = f", {len(others):,} not among the new rows" if len(others) else ""
    details += f", {corrected:,} in place of another label" if corrected else ""
    merged = replace(new, texts=texts, labels=labels, spans=spans).followed_by(others)
    return merged.with_note(f"Read {count(len(sheet), 'labelled row')} from {sheet.source}{details}.")


def _refuse_unknown(rows: Corpus, known: dict[str, set[str]], settings: Settings) -> None:
    for row, text, label, spans in zip(rows.rows, rows.texts, rows.labels, rows.spans, strict=True):
        for kind, name in [("label", label), *(("slot", span.label) for span in spans or ())]:
            if name is not None and name not in known[kind] and name not in settings.new_label:
                lowered = {each.casefold(): each for each in known[kind]}
                closest = difflib.get_close_matches(name.casefold(), lowered, 1)
                hint = f" (to {quote(lowered[closest[0]])}?)" if closest else ""
                raise InputError(
                    f"{rows.source}, data row {row + 1} ({quote(text, 30)}): the model has no {kind} {quote(name)}. "
                    f"Correct it{hint}, or add it with --new-label {quote(name)}."
                )
