"""Keeps what new heads would lose: the labels and slots that no labelled row has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morrow.adaptation.base import Case
from morrow.adaptation.points import latest
from morrow.data.corpus import codes
from morrow.model.predictor import Predictor
from morrow.tasks import SingleLabel


def carried_over(case: Case, repaired: Predictor) -> Predictor:
    """Return the repaired model, extended with the old model's scores for each label and slot that it lacks."""
    old, new, rows = case.old.network.as_frozen(), repaired.network.as_frozen(), latest(case.new)
    labels, adjustment = repaired.labels, repaired.adjustment
    if set(case.old.labels) - set(labels):
        scores = case.label_scores(case.old, rows).logits, case.label_scores(repaired, rows).logits
        labels = sorted({*labels, *case.old.labels})
        from_old, from_new = _merge_matrices(case.old.labels, repaired.labels, labels, *scores)
        new = replace(new, head=new.head.mixed(from_new).plus(old.head.mixed(from_old)))
        adjustment = adjustment.renamed(repaired.labels, labels)
    if old.word_head and not new.word_head:
        new = replace(new, word_head=old.word_head, spans=old.spans, taggers=old.taggers)
    elif old.word_head and new.word_head and set(case.old.slots) - set(repaired.slots):
        old, new = old.with_taggers((), new.taggers), new.with_taggers(old.taggers, ())
        assert old.word_head and new.word_head
        words = np.concatenate(new.word_inputs(rows.texts, case.features.encoding(rows)))
        # The CRF keeps the new model's scores, and has those of the old one for the tags that only it has.
        spans = new.spans.with_slots(sorted({*case.old.slots, *repaired.slots}), otherwise=old.spans)
        scores = old.word_head.vector_logits(words), new.word_head.vector_logits(words)
        # A tagger's scores spread far more on familiar words than on rare ones, so they must not be scaled down.
        from_old, from_new = _merge_matrices(old.spans.tags, new.spans.tags, spans.tags, *scores, min_scale=1)
        new = replace(new, word_head=new.word_head.mixed(from_new).plus(old.word_head.mixed(from_old)), spans=spans)
    return replace(repaired, network=new, task=SingleLabel(labels), adjustment=adjustment)


def _merge_matrices(
    old: Sequence[str],
    new: Sequence[str],
    names: Sequence[str],
    old_scores: np.ndarray,
    new_scores: np.ndarray,
    *,
    min_scale: float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return two matrices that map the old and the new head's scores to `names`. The results are to be summed.

    A class that the new head lacks keeps its old distance from the mean score of the shared classes, rescaled by the
    ratio of the two heads' standard deviations over those classes.
    """
    before, after = (np.eye(len(names))[codes(each, names)] for each in (old, new))
    missing, shared = before.any(axis=0) & ~after.any(axis=0), before.any(axis=0) & after.any(axis=0)
    deviations = [
        (scores @ mapping[:, shared]).std(axis=1).mean() if len(scores) and shared.sum() > 1 else 1
        for scores, mapping in ((old_scores, before), (new_scores, after))
    ]
    mean = np.outer(shared / max(shared.sum(), 1), missing)
    scale = max(deviations[1] / max(deviations[0], 1e-6), min_scale)
    return before @ (np.diag(missing) - mean) * scale, after + after @ mean
