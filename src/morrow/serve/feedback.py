"""Checks feedback against the journal's rows and the model's names, and stores it."""

import uuid
from collections.abc import Sequence
from dataclasses import replace

from fastapi import HTTPException

from morrow.data.cells import as_text
from morrow.data.corpus import Span, objects
from morrow.data.joined import joined_labels
from morrow.data.journal.store import Entry, Store
from morrow.data.label_map import apply_label_map, for_other_names
from morrow.data.read import to_corpus
from morrow.data.spans import from_offsets, written
from morrow.data.spelling import respelled
from morrow.data.table import Table
from morrow.errors import InputError, quote
from morrow.model.model import Model
from morrow.serve.journal import now
from morrow.serve.requests import Feedback
from morrow.serve.responses import Receipt
from morrow.settings.groups import DataSettings

Spans = tuple[Span, ...] | None


def new_id() -> str:
    """Return a unique id. These grow with time, so the journal's index only ever appends."""
    return uuid.uuid7().hex


def store_feedback(store: Store, items: Sequence[Feedback], model: Model) -> list[Receipt]:
    """Store all of the items in their order, or none of them."""
    receipts = []
    with store.transaction():
        for index, item in enumerate(items):
            try:
                receipts.append(_store_one(store, item, model))
            except HTTPException as error:
                if len(items) > 1:
                    error.detail = f"At '[{index}]': {error.detail} None of the items was stored."
                raise
    return receipts


def _store_one(store: Store, item: Feedback, model: Model) -> Receipt:
    row_id, received = new_id() if item.id is None else item.id, now()
    old = store.find(str(row_id), item.text)
    if old is None and item.text is None:
        reason = "It may have expired or been deleted. Send `text` as well, to store the whole row."
        raise HTTPException(404, f"The journal has no row with the id {quote(row_id)}. {reason}")
    old = old or Entry(None, str(row_id), item.text or "", received)
    label, spans = _in_model_names(item.label, _checked_spans(item, old.text), model)
    new = old._replace(
        time=old.time if item.time is None else item.time,
        label=old.label if item.label is None else label,
        spans=old.spans if item.spans is None else spans,
    )
    store.put(old, new, received)
    is_same = (new.label, new.spans) == (old.label, old.spans)
    return Receipt(
        id=row_id,
        status="unchanged" if is_same else "corrected" if old.is_labelled else "added",
        label=new.label,
        spans=None if new.spans is None else written(new.spans),
        new_names=sorted(_names(new.label, new.spans).difference(model.names)),
    )


def _checked_spans(item: Feedback, text: str) -> Spans:
    if item.spans is None:
        return None
    try:
        return tuple(span._replace(label=as_text(span.label)) for span in from_offsets(text, item.spans))
    except InputError as error:
        raise HTTPException(422, f"In `spans`, {error}") from None


def _in_model_names(label: str | None, spans: Spans, model: Model) -> tuple[str | None, Spans]:
    """Apply the model's spelling and label map."""
    known, settings = set(model.names), model.manifest["settings"]
    if known.issuperset(_names(label, spans)):
        return label, spans
    mapping = for_other_names(settings.get("label_map", {}), known)
    row = to_corpus(Table("the feedback", {"text": [""]}, [1]), DataSettings(), ["text"], {}, marked_up=False)
    row = respelled(replace(row, labels=objects([label]), spans=objects([spans])), known, mapping)
    row = apply_label_map(row, mapping, report_unused=False)
    label, spans = row.labels[0], row.spans[0]
    if label and label not in known and label in joined_labels([label, *model.labels], settings.get("label_separator")):
        raise HTTPException(422, f"{quote(label)} looks like a list of labels, but a row has one label. Send one.")
    return label, spans


def _names(label: str | None, spans: Spans) -> set[str]:
    return {*filter(None, [label]), *(span.label for span in spans or ())}
