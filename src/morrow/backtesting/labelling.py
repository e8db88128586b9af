"""Simulates a person who labels a few rows of a period."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morrow.data.corpus import Corpus

MIN_LABELLED = 10  # the distinct labelled texts that a cross-validation needs


class Quota(NamedTuple):
    """A labelling budget: `total` rows in all, and `each` rows per label (or per slot, if there are no labels)."""

    total: float
    each: float

    @classmethod
    def of(cls, labelled: Corpus) -> Quota:
        sizes = Counter(labelled.labels[labelled.labelled])
        return cls(len(labelled), max(sizes.values(), default=np.inf))


def halves(rows: Corpus, seed: int) -> tuple[Corpus, Corpus]:
    """Split the rows at random into a pool to label from and a half to score."""
    order = np.random.default_rng(seed).permutation(len(rows))
    return rows.take(order[: len(rows) // 2]), rows.take(np.sort(order[len(rows) // 2 :]))


def few_labelled(pool: Corpus, quota: Quota, seed: Sequence[int]) -> Corpus:
    """Return the pool with random rows labelled up to the quota, and all other labels and spans hidden."""
    shown, seen = np.zeros(len(pool), bool), Counter[str | None]()
    for row in np.random.default_rng(seed).permutation(len(pool)):
        names = {pool.labels[row]} if pool.label_names else {span.label for span in pool.spans[row] or ()} or {None}
        if shown.sum() < quota.total and any(seen[name] < quota.each for name in names):
            shown[row] = True
            seen.update(names)
    return pool.with_labels_on(shown)


def cross_validation_parts(new: Corpus, size: int) -> list[np.ndarray]:
    """Split the labelled rows into `size` masks, with copies of a text together. Return none if they are too few."""
    texts, groups = np.unique(new.text_groups[new.annotated], return_inverse=True)
    parts = np.full(len(new), -1)
    parts[new.annotated] = groups % size
    return [parts == part for part in range(size)] if len(texts) >= MIN_LABELLED else []
