"""Splits texts into words and words into tokens, in sliding windows that fit the encoder.

Training and prediction both use this module, so saved models depend on these rules.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import regex

# In scripts that are written without spaces each character is a word, so that a span can begin anywhere.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[\p{{L}}--[{UNSPACED}]][[\p{{L}}--[{UNSPACED}]]\p{{M}}]*|\d+|(?!\s)\X")
MAX_WORD_TOKENS = 16  # a longer word is truncated
OVERLAP = 0.25  # the fraction of a window's words that the next window repeats

Offsets = list[tuple[int, int]]  # the character range of each word in a text


class TokenWindow(NamedTuple):
    ids: list[int]  # token ids, including the special tokens
    first: int  # the index in the text of the window's first word
    word_starts: list[int]  # the index in `ids` of each word's first token


class TokenizedText(NamedTuple):
    offsets: Offsets  # of the words that have at least one token
    windows: list[TokenWindow]  # never empty


def tokenize_words(
    tokenizer: Any, texts: Sequence[str], limit: int, month_tokens: Sequence[int] | None = None
) -> list[TokenizedText]:
    """Split each text into windows of at most `limit` tokens, each of which starts with its month token, if given."""
    before, after = special_tokens(tokenizer)
    capacity = limit - len(before) - len(after) - (month_tokens is not None)
    word_offsets, words, tokens = split_words(tokenizer, texts, min(MAX_WORD_TOKENS, capacity))

    results = []
    for index, (offsets, row) in enumerate(zip(word_offsets, words, strict=True)):
        ids = [tokens[word] for word in row]
        prefix = before if month_tokens is None else [*before, int(month_tokens[index])]
        windows = [
            TokenWindow(
                [*prefix, *chain.from_iterable(ids[first:end]), *after] or [0],
                first,
                list(accumulate(map(len, ids[first:end]), initial=len(prefix)))[:-1],
            )
            for first, end in _window_bounds([len(each) for each in ids], capacity)
        ]
        results.append(TokenizedText(offsets, windows))
    return results


def split_words(
    tokenizer: Any, texts: Sequence[str], most_tokens: int = MAX_WORD_TOKENS
) -> tuple[list[Offsets], list[list[int]], list[list[int]]]:
    """Return the offsets of each text's words, their indices among the distinct words, and each of those's tokens.

    A word without a token is left out.
    """
    offsets, indices = [[match.span() for match in _WORD.finditer(text)] for text in texts], dict[str, int]()
    # A word keeps the space before it, which byte-level tokenizers make part of its first token.
    words = [
        [
            indices.setdefault(" " * (start == 0 or text[start - 1].isspace()) + text[start:end], len(indices))
            for start, end in own
        ]
        for text, own in zip(texts, offsets, strict=True)
    ]
    tokens = [each.ids[:most_tokens] for each in tokenizer.encode_batch_fast(list(indices), add_special_tokens=False)]
    if not all(tokens):
        for own, row in zip(offsets, words, strict=True):
            own[:] = [span for span, word in zip(own, row, strict=True) if tokens[word]]
            row[:] = [word for word in row if tokens[word]]
    return offsets, words, tokens


def special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Return the ids that the tokenizer puts before a text, and those that it puts after."""
    probe = tokenizer.encode("a")
    ordinary = [index for index, sequence in enumerate(probe.sequence_ids) if sequence is not None]
    return probe.ids[: ordinary[0]], probe.ids[ordinary[-1] + 1 :]


def _window_bounds(lengths: list[int], capacity: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of overlapping ranges of words, each with at most `capacity` tokens."""
    first = 0
    while True:
        end, used = first, 0
        while end < len(lengths) and used + lengths[end] <= capacity:
            end, used = end + 1, used + lengths[end]
        yield first, end
        if end == len(lengths):
            return
        first = end - int(OVERLAP * (end - first))
