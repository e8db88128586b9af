"""The part of a model that computes: a network, its labels, a logit adjustment and a novelty detector."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from morrow.data.adjustment import LogitAdjustment
from morrow.data.corpus import Corpus, normalised, objects
from morrow.data.periods import Calendar
from morrow.features.encoder import Encoding
from morrow.features.encoder_files import EncoderFiles
from morrow.model.network import FrozenNetwork, Network, Tensors, prefixed
from morrow.model.novelty import NoveltyDetector
from morrow.model.scores import Predictions, Scores
from morrow.progress import bar
from morrow.tasks import SingleLabel

if TYPE_CHECKING:
    from morrow.features.precomputed import Features

CHUNK = 2048  # the most rows that are scored at once
CHUNK_CHARACTERS = 1 << 18
FIRST = "first."  # the prefix of the first stage's tensors


class FirstStage(NamedTuple):
    """The start of a cascade: a quicker model with the same labels, which answers the texts that it is sure of."""

    predictor: Predictor
    margin: float  # a text with a smaller margin goes on to the full model

    def sends_on(self, scores: Scores) -> np.ndarray:
        """Return the indices of the rows that it is not sure of."""
        return np.flatnonzero(scores.tempered_margins < self.margin)


@dataclass(frozen=True, eq=False)
class Predictor:
    network: Network
    task: SingleLabel
    adjustment: LogitAdjustment
    calendar: Calendar
    target: int  # the period that the model was trained for
    first: FirstStage | None = None
    novelty: NoveltyDetector | None = None  # None treats every text as familiar
    text_offsets: Mapping[str, np.ndarray] | None = None  # added to the logits of these normalised texts; never saved

    @classmethod
    def of(cls, network: Network, labels: list[str], calendar: Calendar, target: int) -> Predictor:
        """Return a predictor with no logit adjustment."""
        return cls(network, SingleLabel(labels), LogitAdjustment.none(calendar, len(labels)), calendar, target)

    @property
    def tensors(self) -> Tensors:
        novelty = self.novelty.tensors if self.novelty else {}
        tensors = self.network.encoder.tensors | self.network.tensors | vars(self.adjustment) | novelty
        if self.first and self.first.predictor.network.encoder.is_static:  # an int8 one has the same tensors
            tensors |= prefixed(FIRST, replace(self.first.predictor, novelty=None).tensors)
        return tensors

    @property
    def encoder_files(self) -> list[EncoderFiles]:
        return [self.network.encoder.session, *(self.first.predictor.encoder_files if self.first else ())]

    @staticmethod
    def parts_in(tensors: Tensors) -> dict[str, Any]:
        """Return the fields, other than the network, that a saved model keeps in its `tensors`."""
        adjustment = LogitAdjustment(tensors["level"], tensors["season"])
        return {"adjustment": adjustment, "novelty": NoveltyDetector.of(tensors)}

    @property
    def labels(self) -> list[str]:
        return self.task.names

    @property
    def slots(self) -> Sequence[str]:
        return self.network.spans.slots

    @property
    def depends_on_time(self) -> bool:
        """Whether a row's time can change its prediction."""
        own = self.adjustment.depends_on_time or self.network.encoder.month_tokens is not None
        return self.calendar.dated and (own or bool(self.first and self.first.predictor.depends_on_time))

    def exact(self, wanted: bool = True) -> Predictor:
        """Return the model that runs its encoder on every text, and in fp32."""
        if not wanted:
            return self
        return replace(self, network=replace(self.network, encoder=self.network.encoder.fp32), first=None)

    def as_frozen(self) -> Predictor:
        """Return the same model as heads over a fixed encoder, and without a cascade. Repairs work on that."""
        network, first = self.network, self.first and self.first.predictor.network
        if isinstance(first, FrozenNetwork) and not first.encoder.is_static:  # the same heads over the int8 encoder
            network = first
        return replace(self, network=network.as_frozen(), first=None)

    def scaled(self, scale: float) -> Predictor:
        """Return the predictor whose label logits are this one's times `scale`."""
        adjustment = LogitAdjustment(scale * self.adjustment.level, scale * self.adjustment.season)
        return replace(self, network=self.network.scaled(scale), adjustment=adjustment, first=None)

    def forward(self, texts: Sequence[str], periods: np.ndarray, encoding: Encoding) -> Scores:
        """Turn the encoder's output into scores. Every other method here ends in this one."""
        logits, emissions = self.network.run(texts, encoding)
        logits = logits + self.adjustment.at(periods, self.target, self.calendar)
        if self.text_offsets:
            for row, text in zip(logits, texts, strict=True):
                row += self.text_offsets.get(normalised(text), 0)
        spans, log_odds = self.network.spans.decode(texts, encoding.offsets, emissions)
        return Scores(self.task, logits, spans, log_odds, self._familiarity(texts, spans))

    def _familiarity(self, texts: Sequence[str], spans: list[list[dict]]) -> np.ndarray | None:
        """A name from the entity list does not make a text novel, however new it is to the model."""
        if not (self.novelty and self.labels):
            return None
        found, gazetteer = self.novelty.familiarity(texts), self.network.spans.gazetteer
        if gazetteer and (novel := np.flatnonzero(found < 1)).size:
            rest = [gazetteer.without_listed(texts[index], spans[index]) for index in novel.tolist()]
            found[novel] = np.maximum(found[novel], self.novelty.familiarity(rest))
        return found

    def score_texts(self, texts: Sequence[str], times: np.ndarray) -> Scores:
        """Score texts. One without a time belongs to the target period, and repeats in a period are encoded once."""
        periods = self.calendar.place(times, self.target) if self.depends_on_time else np.full(len(texts), self.target)
        keys = list(zip(texts, periods.tolist(), strict=True))
        index_of = {each: index for index, each in enumerate(dict.fromkeys(keys))}
        distinct, periods = objects([text for text, _ in index_of]), np.array([period for _, period in index_of])
        scores = self._encode_and_score(distinct, periods).take(np.array([index_of[each] for each in keys], np.int64))
        return scores._replace(spans=[[dict(span) for span in row] for row in scores.spans])  # repeats share no spans

    def _encode_and_score(self, texts: np.ndarray, periods: np.ndarray) -> Scores:
        def own(rows: np.ndarray | slice) -> Scores:
            some, seasons = list(texts[rows]), self.calendar.season(periods[rows]).tolist()
            return self.forward(some, periods[rows], self.network.encoder.encode(some, seasons))

        if not self.first:
            return own(slice(None))
        scores = self.first.predictor._encode_and_score(texts, periods)
        return scores.overwritten(unsure, own(unsure)) if (unsure := self.first.sends_on(scores)).size else scores

    def run(self, texts: Sequence[str], times: np.ndarray) -> tuple[np.ndarray, list[list[dict]]]:
        """Return the probabilities [texts, labels] and the spans."""
        scores = self.score_texts(texts, times)
        return scores.probabilities, scores.spans

    def chunks(self, rows: Corpus, quiet: bool = False) -> Iterator[tuple[Corpus, Scores]]:
        with bar(f"Predicting {len(rows):,} rows", 0 if quiet else len(rows)) as advance:
            for part in _in_chunks(rows):
                yield part, self.score_texts(list(part.texts), part.times)
                advance(len(part))

    def predict(self, rows: Corpus) -> Predictions:
        return Predictions.joined([scores.predictions for _, scores in self.chunks(rows)])

    def scores(self, rows: Corpus, features: Features | None = None, spans: bool = True) -> Scores:
        """Score at least one row. `features` supplies the encoder's output from the cache, for the rows' periods."""
        if features is None:
            return Scores.joined([scores for _, scores in self.chunks(rows, quiet=True)])
        encoded = ((part, features.encoding(part, spans and bool(self.slots))) for part in _in_chunks(rows))
        return Scores.joined([self.forward(list(part.texts), part.periods, encoding) for part, encoding in encoded])


def _in_chunks(rows: Corpus) -> Iterator[Corpus]:
    """Yield parts that are small enough for their word vectors to fit in memory."""
    start = size = 0
    for end, text in enumerate(rows.texts, 1):
        size += len(text)
        if end - start == CHUNK or size >= CHUNK_CHARACTERS or end == len(rows):
            yield rows.take(slice(start, end))
            start, size = end, 0
