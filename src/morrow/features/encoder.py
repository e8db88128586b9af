"""Encodes texts with a transformer or with static vectors: for one vector each, or for a vector of each word too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from morrow.checksums import digest
from morrow.features.onnx_session import OnnxSession
from morrow.features.static import StaticVectors
from morrow.features.words import Offsets, TokenizedText, split_words, tokenize_words

Item = tuple[str, int]  # a text and its season (its period's position in the year)


class Encoding(NamedTuple):
    vectors: np.ndarray  # [texts, width]
    words: list[np.ndarray]  # [words, width] for each text; empty unless the encoder has a `limit`
    offsets: list[Offsets]  # the character ranges of those words


@dataclass(frozen=True, eq=False)
class Encoder:
    """Gives one vector for each text. With a `limit` on the tokens in a window, it also gives one for each word."""

    session: OnnxSession | StaticVectors
    limit: int | None = None
    month_tokens: np.ndarray | None = None  # the token id for each position in the year

    @classmethod
    def of(cls, session: OnnxSession | StaticVectors, tensors: dict[str, np.ndarray]) -> Encoder:
        return cls(session, tensors["limit"].item() if "limit" in tensors else None, tensors.get("marks"))

    @property
    def tensors(self) -> dict[str, np.ndarray]:
        return {
            **({} if self.limit is None else {"limit": np.array([self.limit])}),
            **({} if self.month_tokens is None else {"marks": self.month_tokens}),
        }

    @property
    def key(self) -> str:
        return digest([self.session.key, {name: tensor.tolist() for name, tensor in self.tensors.items()}])

    @property
    def is_static(self) -> bool:
        return isinstance(self.session, StaticVectors)

    @property
    def transformer(self) -> OnnxSession:
        assert isinstance(self.session, OnnxSession)
        return self.session

    @property
    def fp32(self) -> Encoder:
        return self if self.is_static else replace(self, session=self.transformer.fp32)

    def items(self, texts: Iterable[str], seasons: np.ndarray) -> list[Item]:
        """Return the (text, season) pairs that determine the encodings. Without month tokens, every season is 0."""
        return list(zip(texts, (seasons * (self.month_tokens is not None)).tolist(), strict=True))

    def offsets(self, texts: Sequence[str]) -> list[Offsets]:
        return split_words(self.session.tokenizer, texts)[0]

    def tokenize(self, texts: Sequence[str], seasons: Sequence[int]) -> list[TokenizedText]:
        assert self.limit is not None
        month_tokens = None if self.month_tokens is None else self.month_tokens[list(seasons)].tolist()
        return tokenize_words(self.session.tokenizer, texts, self.limit, month_tokens)

    def encode(self, texts: Sequence[str], seasons: Sequence[int]) -> Encoding:
        """Encode the texts. A long text's vector is the mean of its windows' vectors."""
        if self.limit is None:
            return Encoding(self.session.embed(texts), [], [])
        if isinstance(self.session, StaticVectors):
            return Encoding(*self.session.embed_words(texts))
        tokenized_texts = self.tokenize(texts, seasons)
        windows = [window for tokenized in tokenized_texts for window in tokenized.windows]
        vectors, words = {}, {}
        for indices, (window_vectors, token_vectors) in self.session.batches([window.ids for window in windows]):
            for row, index in enumerate(indices):
                vectors[index], words[index] = window_vectors[row], token_vectors[row, windows[index].word_starts]

        sizes = np.array([len(tokenized.windows) for tokenized in tokenized_texts])
        starts = np.cumsum(sizes) - sizes
        sums = np.add.reduceat(np.array([vectors[index] for index in range(len(windows))]), starts)
        word_vectors = [
            _join_windows(tokenized, [words[start + each] for each in range(len(tokenized.windows))])
            for tokenized, start in zip(tokenized_texts, starts, strict=True)
        ]
        offsets = [tokenized.offsets for tokenized in tokenized_texts]
        return Encoding(sums / sizes[:, None].astype(np.float32), word_vectors, offsets)


def _join_windows(tokenized: TokenizedText, parts: list[np.ndarray]) -> np.ndarray:
    """Return a text's word vectors [words, width]. Where windows overlap, each supplies the half nearer its middle."""
    if len(parts) == 1:
        return parts[0]
    joined, end = np.empty((len(tokenized.offsets), parts[0].shape[1]), np.float32), 0
    for window, part in zip(tokenized.windows, parts, strict=True):
        skipped = (end - window.first) // 2
        end = window.first + len(part)
        joined[window.first + skipped : end] = part[skipped:]
    return joined
