"""Brings the rows from before a break up to date, so that any learner can train on them with the later ones."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from morrow.data.corpus import Corpus, codes, objects
from morrow.drift_detection.breaks import Successors
from morrow.model.scores import Scores

MIN_KEPT = 10  # the rows from before a break that are kept of each unchanged label, which may be out of season

Scorer = Callable[[Corpus], Scores]


def is_before(rows: Corpus, time: np.datetime64) -> np.ndarray:
    """Return a mask of the labelled rows from before a time. A row without a time counts among the oldest."""
    return rows.labelled & ~(rows.times >= time)


def relabelled(past: Corpus, time: np.datetime64, successors: Successors, scores: Scorer) -> Corpus:
    """Give each older row of a changed label the label that it would most probably get today.

    By Bayes' rule, that combines what became of its old label with the `scores` of a model for the later rows.
    """
    outdated = np.flatnonzero(is_before(past, time) & (codes(past.labels, list(successors)) >= 0))
    if not len(outdated):
        return past
    rows, later = past.take(outdated), past.take(past.labelled & (past.times >= time))
    found = scores(rows)
    names = found.task.names
    shares = np.array([[each.get(name, 0) for name in names] for each in successors.values()])
    targets = found.task.targets(later)
    priors = np.bincount(targets[targets >= 0], minlength=len(names)) + 0.5
    posterior = found.task.probabilities(found.logits) * (shares / priors)[codes(rows.labels, list(successors))]
    labels = past.labels.copy()
    labels[outdated] = objects(names)[posterior.argmax(axis=1)]
    return replace(past, labels=labels)


def with_fewer_before(past: Corpus, time: np.datetime64, ratio: float | None) -> Corpus:
    """Keep the labels of the latest rows before a break, `ratio` for each later row. Spans are always kept."""
    if ratio is None:
        return past
    is_old = is_before(past, time)
    old = np.flatnonzero(is_old)
    old = old[np.argsort(past.times[old].view(np.int64), kind="stable")][::-1]  # NaT is the smallest integer
    kept, targets = ~is_old, codes(past.labels[old], past.label_names)
    kept[old[: int(ratio * np.sum(past.labelled & ~is_old))]] = True
    for target in np.unique(targets):
        kept[old[targets == target][:MIN_KEPT]] = True
    past = replace(past, labels=np.where(kept, past.labels, objects([None] * len(past))))
    return past.take(past.annotated)
