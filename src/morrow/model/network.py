"""The two kinds of network that a saved model can hold. Both map an encoder's output to label logits and emissions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from morrow.features.encoder import Encoder, Encoding
from morrow.features.prepared import with_hidden_states
from morrow.model.heads import LabelHead, WordHead
from morrow.tasks import Spans
from morrow.tasks.crf import CrfParameters

Tensors = dict[str, np.ndarray]
NO_SPANS = Spans([])


@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    """Heads over the vectors of a fixed encoder."""

    encoder: Encoder
    head: LabelHead
    word_head: WordHead | None = None
    spans: Spans = NO_SPANS

    @classmethod
    def of(cls, encoder: Encoder, tensors: Tensors, slots: Sequence[str]) -> FrozenNetwork:
        tagger = (_load(WordHead, tensors), Spans(slots, _load(CrfParameters, tensors))) if slots else ()
        return cls(encoder, _load(LabelHead, tensors), *tagger)

    @property
    def tensors(self) -> Tensors:
        return vars(self.head) | ({**vars(self.word_head), **self.spans.crf._asdict()} if self.word_head else {})

    def run(self, texts: Sequence[str], encoding: Encoding) -> tuple[np.ndarray, list[np.ndarray]]:
        return self.head.ngram_logits(texts) + self.head.vector_logits(encoding.vectors), self.emissions(encoding.words)

    def emissions(self, words: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return each text's emissions. Vectors are rounded to fp16, like the cached ones that trained the head."""
        if not (self.word_head and words):
            return []
        rounded = np.concatenate(words).astype(np.float16).astype(np.float32)
        return np.split(self.word_head.vector_logits(rounded), np.cumsum([len(each) for each in words])[:-1])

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
        encoder = replace(self.encoder, session=with_hidden_states(self.encoder.session))
        vectors, (words,), _ = encoder.encode(["a"], [0])
        labels, tags = len(self.label_scale), len(self.spans.tags)
        head = LabelHead.over_vectors(_pick_last(vectors.shape[1], labels) * self.label_scale, np.zeros(labels))
        word_head = WordHead.over_vectors(_pick_last(words.shape[1], tags), np.zeros(tags))
        return FrozenNetwork(encoder, head, word_head if self.spans.slots else None, self.spans)


Network = FrozenNetwork | TaggerNetwork
NETWORKS: dict[str, type[Network]] = {"frozen": FrozenNetwork, "finetune": TaggerNetwork}  # by the manifest's name


def _load(kind: Any, tensors: Tensors) -> Any:
    """Build a head or the CRF parameters from the tensors that are named after its fields."""
    return kind(*(tensors[name] for name in kind.__annotations__))


def _pick_last(width: int, count: int) -> np.ndarray:
    return np.eye(width)[:, width - count :]
