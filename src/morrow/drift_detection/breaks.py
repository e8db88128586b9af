"""Finds a break: a time from which some labels were no longer given to the texts that used to get them.

The evidence is a model's predictions for rows later than its training rows. When a label is only out of season, its
texts are rare, but the model is still right where it is confident. After a break it is confidently wrong.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

RECALLS = (0.01, 0.25, 0.5)  # after a break, the share of a label's usual texts that still get it
PRIOR_RATIOS = (
    1,
    0.3,
    0.1,
    0.03,
    0.005,
)  # without a break, the factor by which a season or a trend lowers a label's odds
MAX_CONFIDENCE = 0.9  # some labels are simply wrong, so no single row is strong evidence
UNEXPLAINED = 0.01  # no change of class priors explains a true label that had a lower probability than this
DAILY_ROWS = 2.5  # n rows with one prediction on one day often share a cause, so they count as √n, and at most this
MIN_DAYS = 3  # the days on which a changed label must have been predicted wrongly, since one batch of rows is no break
LABEL_EVIDENCE, BREAK_EVIDENCE = 4.0, 8.0  # log-likelihood ratios: what one label needs, and all of them beyond that
MAX_TIMES = 500  # the most times that are tried as the start of a break
STRAGGLERS = 0.1  # a changed label that ends within this share of the rows after a break moves the break to its end
EM_STEPS, PRIOR_ROWS = 30, 0.5  # for estimating successors; the pseudo-count pulls them toward the new class priors

Successors = dict[str, dict[str, float]]  # for each changed label, the shares of the labels that its texts now get


class ForwardPredictions(NamedTuple):
    """One strategy's predictions for labelled rows that are later than its models' training rows, oldest first."""

    names: Sequence[str]
    times: np.ndarray
    targets: np.ndarray  # indices in `names`
    probabilities: np.ndarray  # [rows, names]; 0 for a label that the row's model lacks

    def between(self, start: np.datetime64, end: np.datetime64 | None = None) -> ForwardPredictions:
        rows = slice(np.searchsorted(self.times, start), None if end is None else np.searchsorted(self.times, end))
        return ForwardPredictions(self.names, self.times[rows], self.targets[rows], self.probabilities[rows])


@dataclass(frozen=True, eq=False)
class Break:
    time: np.datetime64  # that of the first row after the break
    changed: list[str]  # the labels that this break or an earlier one changed
    evidence: ForwardPredictions

    @property
    def is_upper_bound(self) -> bool:
        """Whether the evidence begins after the break, which may therefore be earlier than `time`."""
        return bool(np.searchsorted(self.evidence.times, self.time) < STRAGGLERS / 4 * len(self.evidence.times))

    @property
    def stops_a_label(self) -> bool:
        names, _, targets, _ = self.evidence.between(self.time)
        return not set(self.changed) <= {names[each] for each in np.unique(targets)}

    def successors(self, until: np.datetime64 | None = None) -> Successors:
        """Estimate by EM which labels the texts of each changed label got from the break until the time `until`."""
        names, _, targets, probabilities = self.evidence.between(self.time, until)
        changed = [names.index(name) for name in self.changed]
        labels, columns = np.unique(targets, return_inverse=True)
        priors = np.bincount(columns) / len(columns)
        unchanged = np.where(np.isin(targets, changed), 0, probabilities[np.arange(len(targets)), targets])
        shares, sources = np.tile(priors, (len(changed), 1)), probabilities[:, changed]
        for _ in range(EM_STEPS):
            joint = sources * shares[:, columns].T  # [rows, changed]
            joint /= joint.sum(axis=1, keepdims=True) + unchanged[:, None] + 1e-9
            shares = np.array([np.bincount(columns, each) for each in joint.T]) + PRIOR_ROWS * priors
            shares /= shares.sum(axis=1, keepdims=True)
        successors = [names[each] for each in labels]
        return {
            name: dict(zip(successors, own.tolist(), strict=True))
            for name, own in zip(self.changed, shares, strict=True)
        }


def latest_break(strategies: Sequence[ForwardPredictions], min_rows: int) -> Break | None:
    """Return the latest break that at least `min_rows` rows follow.

    The last strategy must be the one that best follows class priors. If it saw no break, a change that another one saw
    may be a strong season, and counts only if a label has stopped altogether.
    """
    each_found = [_latest_in(rows, min_rows) for rows in strategies]
    found = [each for each in each_found if each and (each_found[-1] or each.stops_a_label)]
    if not found:
        return None
    latest = max(found, key=lambda each: each.time)
    return Break(latest.time, sorted({name for each in found for name in each.changed}), latest.evidence)


def _latest_in(rows: ForwardPredictions, min_rows: int) -> Break | None:
    """Find the strongest break, and then any later one among the labels that it left unchanged."""
    firsts = np.flatnonzero(np.r_[True, rows.times[1:] > rows.times[:-1]])
    if not len(firsts := firsts[firsts <= len(rows.times) - min_rows]):
        return None
    tried = firsts[np.unique(np.linspace(0, len(firsts) - 1, MAX_TIMES).astype(int))]
    evidence, changed, start = _evidence(rows, tried) - LABEL_EVIDENCE, np.zeros(len(rows.names), bool), 0
    while (totals := evidence[start:, ~changed].clip(0).sum(axis=1)).max() > BREAK_EVIDENCE:
        start += int(totals.argmax())
        changed |= evidence[start] > 0
    if not changed.any():
        return None
    # A label that one break started and the next one stopped already counts as changed, but its evidence peaks later.
    while (gains := (evidence[start:, changed] - evidence[start, changed].clip(0)).max(axis=1)).max() > BREAK_EVIDENCE:
        start += int(gains.argmax())
    first, last_rows = tried[start], np.zeros(len(rows.names), int)
    np.maximum.at(last_rows, rows.targets, np.arange(len(rows.targets)))
    ends = last_rows[changed & (last_rows < min(first + STRAGGLERS * (len(rows.times) - first), firsts[-1]))]
    first = max(first, firsts[np.searchsorted(firsts, ends.max(initial=-1), "right")])
    changed |= _stopped_at(rows, first)
    return Break(rows.times[first], [rows.names[each] for each in np.flatnonzero(changed).tolist()], rows)


def _stopped_at(rows: ForwardPredictions, first: int) -> np.ndarray:
    """Return a mask of the labels that were in use until a known break and not since, though their texts still come.

    A label that is small or hard to predict gives too little evidence to be found by itself.
    """
    labels, later = len(rows.names), len(rows.times) - first
    before = rows.targets[max(first - later, 0) : first]
    expected = np.bincount(before, minlength=labels) * later / max(len(before), later / 2)
    days = np.unique(rows.times[first:].astype("datetime64[D]"), return_index=True)[1]
    daily = np.add.reduceat(rows.probabilities[first:], days)
    still_come = (daily.sum(axis=0) >= expected / 2) & (daily.clip(max=1).sum(axis=0) >= MIN_DAYS - 1)
    return (expected >= LABEL_EVIDENCE) & still_come & (np.bincount(rows.targets[first:], minlength=labels) == 0)


def _evidence(rows: ForwardPredictions, firsts: np.ndarray) -> np.ndarray:
    """Return the log-likelihood ratios [firsts, labels] of a break against a mere change of class priors."""
    labels, order = len(rows.names), np.arange(len(rows.times))
    predicted, confidences = rows.probabilities.argmax(axis=1), rows.probabilities.max(axis=1)
    right = predicted == rows.targets
    unexplained = ~right & (rows.probabilities[order, rows.targets] < UNEXPLAINED)
    days = rows.times.astype("datetime64[D]").astype(np.int64)
    _, groups, sizes = np.unique(days * labels + predicted, return_inverse=True, return_counts=True)
    weights = (np.minimum(np.sqrt(sizes), DAILY_ROWS) / sizes)[groups]
    cells = (np.searchsorted(firsts, order, "right") - 1) * labels + predicted

    def from_each_first(terms: np.ndarray) -> np.ndarray:
        return np.bincount(cells, terms, len(firsts) * labels).reshape(-1, labels)[::-1].cumsum(axis=0)[::-1]

    def likelihood(chance_of_right: np.ndarray) -> np.ndarray:
        return from_each_first(np.log(np.where(right, chance_of_right, 1 - chance_of_right)) * weights)

    def shifted(ratio: float) -> np.ndarray:
        odds = np.where(unexplained, 1, ratio) * confidences
        return np.minimum(odds / (odds + 1 - confidences), MAX_CONFIDENCE)

    broken = np.max([likelihood(recall * np.minimum(confidences, MAX_CONFIDENCE)) for recall in RECALLS], axis=0)
    unbroken = np.max([likelihood(shifted(ratio)) for ratio in PRIOR_RATIOS], axis=0)
    days_wrong = from_each_first(~right / np.bincount(groups, ~right).clip(1)[groups])
    return np.where(days_wrong > MIN_DAYS - 0.5, broken - unbroken, 0)
