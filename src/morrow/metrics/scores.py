"""Defines every metric as a ratio of sums over rows, so that one bootstrap serves them all."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from morrow.data.corpus import codes, objects, present

SpanRecord = Mapping[str, Any]  # start, end, label and text


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each row's true and predicted label and spans. The true ones are None where they were not annotated."""

    labels: np.ndarray
    predicted: np.ndarray
    spans: np.ndarray
    predicted_spans: np.ndarray

    @classmethod
    def of(cls, table: Any) -> Outcomes:
        """Read the outcomes from a table of predictions, which is a data frame or a mapping of columns."""

        def column(name: str) -> np.ndarray:
            if name not in table:
                return np.full(len(table["label"]), None)
            cells = table[name].tolist() if hasattr(table[name], "tolist") else table[name]
            return objects([None if type(cell) is float else cell for cell in cells])

        return cls(*map(column, ("label", "predicted", "spans", "predicted_spans")))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, which: np.ndarray) -> Outcomes:
        return Outcomes(self.labels[which], self.predicted[which], self.spans[which], self.predicted_spans[which])

    @cached_property
    def labelled(self) -> np.ndarray:
        return present(self.labels)

    @cached_property
    def tagged(self) -> np.ndarray:
        return present(self.spans)

    @cached_property
    def wrong(self) -> np.ndarray:
        return self.labelled & (self.labels != self.predicted)

    def per_tagged_row(self, measure: Callable[[Any, Any], int]) -> np.ndarray:
        """Return `measure(true spans, predicted spans)` for each row, or 0 where spans were not annotated."""
        values = np.zeros(len(self))
        for row in np.flatnonzero(self.tagged):
            predicted = self.predicted_spans[row]
            values[row] = measure(self.spans[row], () if predicted is None else predicted)
        return values


RatioTerms = tuple[sparse.csr_array, sparse.csr_array]  # numerators and denominators, each [rows, groups]


@dataclass(frozen=True)
class Metric:
    """A ratio of sums over rows, averaged over the groups that occur. Only macro-F1 has several groups: its labels."""

    title: str
    terms: Callable[[Outcomes], RatioTerms]
    lower_is_better: bool = False

    def gain(self, change: float) -> float:
        """Return a score or a change in it, signed so that higher is better."""
        return -change if self.lower_is_better else change

    def score(self, outcomes: Outcomes) -> float | None:
        """Return the score, or None if the metric is undefined on these rows."""
        return defined(ratio(*(part.sum(axis=0) for part in self.terms(outcomes))))


def ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Return the mean ratio over the last axis, skipping zero denominators, or NaN if all of them are zero."""
    with np.errstate(invalid="ignore"):
        return (numerators / np.where(denominators > 0, denominators, 1)).sum(axis=-1) / (denominators > 0).sum(axis=-1)


def defined(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)


def slot_errors(truth: Iterable[SpanRecord], predicted: Iterable[SpanRecord]) -> int:
    """Count substitutions, deletions and insertions, once exact (name, value) matches are removed as multisets."""
    true, found = (Counter((span["label"], span["text"]) for span in spans) for spans in (truth, predicted))
    missed, extra = (Counter(name for name, _ in rest.elements()) for rest in (true - found, found - true))
    return (missed | extra).total()


def span_keys(spans: Iterable[SpanRecord]) -> set[tuple[int, int, str]]:
    return {(span["start"], span["end"], span["label"]) for span in spans}


def _one_group(numerators: np.ndarray, denominators: np.ndarray) -> RatioTerms:
    return sparse.csr_array(numerators.astype(float)[:, None]), sparse.csr_array(denominators.astype(float)[:, None])


def _semer(rows: Outcomes) -> RatioTerms:
    slots = rows.per_tagged_row(lambda truth, predicted: len(truth))
    return _one_group(row_errors(rows), slots + (rows.labelled | rows.tagged))


def row_errors(rows: Outcomes) -> np.ndarray:
    """Return each row's number of errors, as SemER counts them."""
    return rows.wrong + rows.per_tagged_row(slot_errors)


def _macro_f1(rows: Outcomes) -> RatioTerms:
    names = sorted({*rows.labels, *rows.predicted} - {None})
    truth, predicted = (_one_hot(cells, names, rows.labelled) for cells in (rows.labels, rows.predicted))
    return 2 * truth.multiply(predicted), truth + predicted


def _one_hot(cells: np.ndarray, names: Sequence[str], counted: np.ndarray) -> sparse.csr_array:
    columns = codes(cells, names)
    rows = np.flatnonzero(counted & (columns >= 0))
    return sparse.csr_array((np.ones(len(rows)), (rows, columns[rows])), shape=(len(cells), max(len(names), 1)))


def _span_f1(rows: Outcomes) -> RatioTerms:
    hits = rows.per_tagged_row(lambda truth, predicted: len(span_keys(truth) & span_keys(predicted)))
    return _one_group(2 * hits, rows.per_tagged_row(lambda truth, predicted: len(truth) + len(predicted)))


def _exact_match(rows: Outcomes) -> RatioTerms:
    differ = rows.per_tagged_row(lambda truth, predicted: span_keys(truth) != span_keys(predicted))
    annotated = rows.labelled | rows.tagged
    return _one_group(annotated & ~rows.wrong & (differ == 0), annotated)


METRICS = {
    "semer": Metric("SemER", _semer, lower_is_better=True),
    "error": Metric("error", lambda rows: _one_group(rows.wrong, rows.labelled), lower_is_better=True),
    "accuracy": Metric("accuracy", lambda rows: _one_group(rows.labelled & ~rows.wrong, rows.labelled)),
    "macro-f1": Metric("macro-F1", _macro_f1),
    "span-f1": Metric("span F1", _span_f1),
    "exact-match": Metric("exact match", _exact_match),
}


def scores(outcomes: Outcomes, names: Iterable[str]) -> dict[str, float | None]:
    return {name: METRICS[name].score(outcomes) for name in names}
