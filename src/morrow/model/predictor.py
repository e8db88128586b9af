"""A network with its labels and its correction for time: the part of a model that computes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from morrow.data.corpus import Corpus, objects
from morrow.data.periods import Calendar
from morrow.data.shares import Correction
from morrow.encoders.graph import Graph
from morrow.metrics.scores import Outcomes
from morrow.progress import bar

CHUNK = 1024  # rows


class Network(Protocol):
    @property
    def graph(self) -> Graph: ...

    @property
    def tensors(self) -> dict[str, np.ndarray]: ...

    @property
    def slots(self) -> Sequence[str]: ...

    @property
    def reads_season(self) -> bool: ...

    def run(self, texts: Sequence[str], seasons: np.ndarray) -> tuple[np.ndarray, list[list[dict]]]:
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

    @classmethod
    def joined(cls, parts: Sequence["Guesses"]) -> "Guesses":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def beside(self, rows: Corpus) -> Outcomes:
        return Outcomes(rows.labels, self.labels, true_spans(rows), self.spans)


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
        return self.calendar.dated and (self.correction.follows_time or self.network.reads_season)

    def run(self, texts: Sequence[str], times: np.ndarray) -> tuple[np.ndarray, list[list[dict]]]:
        """Probabilities [texts, labels] and spans. A text without a time is from the target period."""
        periods = self.calendar.place(times, self.target)
        logits, spans = self.network.run(texts, self.calendar.season(periods))
        logits = logits + self.correction.at(periods, self.target, self.calendar)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-np.inf))
        return odds / odds.sum(axis=1, keepdims=True), spans

    def chunks(self, rows: Corpus, quiet: bool = False) -> Iterator[tuple[Corpus, np.ndarray, list[list[dict]]]]:
        """`run`, some rows at a time."""
        with bar(f"Predicting {len(rows):,} rows", 0 if quiet else len(rows)) as advance:
            for start in range(0, len(rows), CHUNK):
                part = rows.take(slice(start, start + CHUNK))
                yield part, *self.run(list(part.texts), part.times)
                advance(len(part))

    def guess(self, rows: Corpus, quiet: bool = False) -> Guesses:
        return Guesses.joined(
            [Guesses.of(self.labels, chances, spans) for _, chances, spans in self.chunks(rows, quiet)]
        )


def true_spans(rows: Corpus) -> np.ndarray:
    """Each row's spans in the form of predicted ones; None where they were not annotated."""
    return objects(
        [
            None if spans is None else [{**span._asdict(), "text": text[span.start : span.end]} for span in spans]
            for text, spans in zip(rows.texts, rows.spans, strict=True)
        ]
    )
