"""A network with its labels and its correction for time: the part of a model that computes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from morrow.data.corpus import Corpus, objects
from morrow.data.periods import NO_PERIOD, Calendar
from morrow.data.shares import Correction
from morrow.encoders.graph import Graph
from morrow.progress import bar

CHUNK = 1024  # rows


class Network(Protocol):
    @property
    def graph(self) -> Graph: ...

    @property
    def tensors(self) -> dict[str, np.ndarray]: ...

    def run(self, texts: Sequence[str], periods: np.ndarray) -> tuple[np.ndarray, list[list[dict]]]:
        """Label logits [texts, labels], and each text's spans."""


@dataclass(frozen=True, eq=False)
class Guesses:
    """Predictions for some rows, in their order."""

    labels: np.ndarray  # None where the model has no labels
    confidences: np.ndarray
    spans: np.ndarray

    @classmethod
    def of(cls, labels: Sequence[str], chances: np.ndarray, spans: Sequence[list[dict]] = ()) -> "Guesses":
        found = objects(spans or [[] for _ in chances])
        if not labels:
            return cls(objects([None] * len(chances)), np.full(len(chances), np.nan), found)
        return cls(objects(labels)[chances.argmax(axis=1)], chances.max(axis=1), found)


@dataclass(frozen=True, eq=False)
class Predictor:
    network: Network
    labels: list[str]
    correction: Correction
    calendar: Calendar
    target: int

    @property
    def follows_time(self) -> bool:
        """Whether a row's time can change its prediction."""
        return self.calendar.dated and self.correction.follows_time

    def run(self, texts: Sequence[str], times: np.ndarray) -> tuple[np.ndarray, list[list[dict]]]:
        """Probabilities [texts, labels] and spans. A text without a time is from the target period."""
        periods = self.calendar.periods(times) if self.calendar.dated else np.full(len(texts), NO_PERIOD)
        periods = np.where(periods == NO_PERIOD, self.target, periods)
        logits, spans = self.network.run(texts, periods)
        logits = logits + self.correction.at(periods, self.target, self.calendar)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-np.inf))
        return odds / odds.sum(axis=1, keepdims=True), spans

    def chunks(self, rows: Corpus) -> Iterator[tuple[Corpus, np.ndarray, list[list[dict]]]]:
        """`run`, some rows at a time."""
        with bar(f"Predicting {len(rows):,} rows", len(rows)) as advance:
            for start in range(0, len(rows), CHUNK):
                part = rows.take(slice(start, start + CHUNK))
                yield part, *self.run(list(part.texts), part.times)
                advance(len(part))

    def guess(self, rows: Corpus) -> Guesses:
        _, chances, spans = zip(*self.chunks(rows), strict=True)
        return Guesses.of(self.labels, np.concatenate(chances), [row for part in spans for row in part])


def true_spans(rows: Corpus) -> np.ndarray:
    """Each row's spans in the form of predicted ones; None where they were not annotated."""
    return objects(
        [
            None if spans is None else [{**span._asdict(), "text": text[span.start : span.end]} for span in spans]
            for text, spans in zip(rows.texts, rows.spans, strict=True)
        ]
    )
