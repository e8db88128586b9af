"""The two kinds of network that a saved model can hold. Both map an encoder's output to label logits and emissions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise, takewhile
from typing import Any

import numpy as np

from morrow.features.encoder import Encoder, Encoding
from morrow.features.lexical import lexical_features
from morrow.features.prepared import with_hidden_states
from morrow.model.heads import LabelHead, WordHead
from morrow.model.tagger import Tagger
from morrow.tasks import Spans
from morrow.tasks.crf import CrfParameters

Tensors = dict[str, np.ndarray]
NO_SPANS = Spans([])


@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    """Heads over the vectors of a fixed encoder. The word head reads a word's vector, and then each tagger's state."""

    encoder: Encoder
    head: LabelHead
    word_head: WordHead | None = None
    spans: Spans = NO_SPANS
    taggers: tuple[Tagger, ...] = ()  # there are several if a repair kept an older model's slots

    @classmethod
    def of(cls, encoder: Encoder, tensors: Tensors, slots: Sequence[str]) -> FrozenNetwork:
        if not slots:
            return cls(encoder, _load(LabelHead, tensors))
        parts = takewhile(bool, (unprefixed(f"tagger{number}.", tensors) for number in count()))
        taggers, spans = tuple(_load(Tagger, part) for part in parts), Spans(slots, _load(CrfParameters, tensors))
        return cls(encoder, _load(LabelHead, tensors), _load(WordHead, tensors), spans, taggers)

    @property
    def tensors(self) -> Tensors:
        tensors = vars(self.head) | ({**vars(self.word_head), **self.spans.crf._asdict()} if self.word_head else {})
        for number, tagger in enumerate(self.taggers):
            tensors |= prefixed(f"tagger{number}.", vars(tagger))
        return tensors

    def run(self, texts: Sequence[str], encoding: Encoding) -> tuple[np.ndarray, list[np.ndarray]]:
        logits = self.head.ngram_logits(texts) + self.head.vector_logits(encoding.vectors)
        return logits, self.emissions(self.word_inputs(texts, encoding))

    def word_inputs(self, texts: Sequence[str] | np.ndarray, encoding: Encoding) -> list[np.ndarray]:
        """Return what the word head reads for each text's words."""
        if not (self.word_head and encoding.words):
            return []
        vectors, sizes = np.concatenate(encoding.words), [*map(len, encoding.words)]
        if not self.encoder.is_static:  # round them like the cached ones that trained the head
            vectors = vectors.astype(np.float16).astype(np.float32)
        if self.taggers:
            features = lexical_features(texts, encoding.offsets)
            vectors = np.hstack([vectors, *(tagger.states(vectors, features, sizes) for tagger in self.taggers)])
        return _by_text(vectors, sizes)

    def emissions(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        if not (self.word_head and inputs):
            return []
        return _by_text(self.word_head.vector_logits(np.concatenate(inputs)), map(len, inputs))

    def with_taggers(self, before: Sequence[Tagger], after: Sequence[Tagger]) -> FrozenNetwork:
        """Return an equivalent network that also has these taggers, on either side of its own, and ignores them."""
        assert self.word_head
        first, own, last = (sum(len(each.bias) for each in part) for part in (before, self.taggers, after))
        inputs = len(self.word_head.word_weights)
        is_read = np.repeat([True, False, True, False], [inputs - own, first, own, last])
        word_head = self.word_head.after(np.eye(len(is_read))[:, is_read], np.zeros(inputs))
        return replace(self, word_head=word_head, taggers=(*before, *self.taggers, *after))

    def scaled(self, scale: float) -> FrozenNetwork:
        return replace(self, head=self.head.scaled(scale))

    def as_frozen(self) -> FrozenNetwork:
        return self


@dataclass(frozen=True, eq=False)
class TaggerNetwork:
    """A fine-tuned network. Its heads are in the ONNX graph, so the encoder outputs logits and emissions."""

    encoder: Encoder
    spans: Spans
    label_scale: np.ndarray  # [labels]; calibrates the logits. If empty, it drops the graph's one dummy logit.

    @classmethod
    def of(cls, encoder: Encoder, tensors: Tensors, slots: Sequence[str]) -> TaggerNetwork:
        return cls(encoder, Spans(slots, _load(CrfParameters, tensors)), tensors["label_scale"])

    @property
    def tensors(self) -> Tensors:
        return {**self.spans.crf._asdict(), "label_scale": self.label_scale}

    def run(self, texts: Sequence[str], encoding: Encoding) -> tuple[np.ndarray, list[np.ndarray]]:
        return encoding.vectors * self.label_scale, encoding.words

    def scaled(self, scale: float) -> TaggerNetwork:
        return replace(self, label_scale=scale * self.label_scale)

    def as_frozen(self) -> FrozenNetwork:
        """Return an equivalent network whose vectors are the hidden states followed by the logits or emissions."""
        encoder = replace(self.encoder, session=with_hidden_states(self.encoder.transformer))
        vectors, (words,), _ = encoder.encode(["a"], [0])
        labels, tags = len(self.label_scale), len(self.spans.tags)
        head = LabelHead.over_vectors(_pick_last(vectors.shape[1], labels) * self.label_scale, np.zeros(labels))
        word_head = WordHead.over_vectors(_pick_last(words.shape[1], tags), np.zeros(tags))
        return FrozenNetwork(encoder, head, word_head if self.spans.slots else None, self.spans)


Network = FrozenNetwork | TaggerNetwork
NETWORKS: dict[str, type[Network]] = {"frozen": FrozenNetwork, "finetune": TaggerNetwork}  # by the manifest's name


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def unprefixed(prefix: str, tensors: Tensors) -> Tensors:
    """Return the tensors whose names have this prefix, without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _by_text(rows: np.ndarray, sizes: Iterable[int]) -> list[np.ndarray]:
    return [rows[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]


def _load(kind: Any, tensors: Tensors) -> Any:
    """Build a head, a tagger or the CRF parameters from the tensors that are named after its fields."""
    return kind(*(tensors[name] for name in kind.__annotations__))


def _pick_last(width: int, count: int) -> np.ndarray:
    return np.eye(width)[:, width - count :]
