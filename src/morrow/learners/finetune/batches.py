"""Training examples, and batches that pack several examples into each sequence (a row of the batch)."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from morrow.data.corpus import Span
from morrow.features.words import TokenizedText
from morrow.tasks import Spans

ROW_TOKENS = 96  # the target length of a row; longer rows need less padding, but their attention costs more


class Example(NamedTuple):
    """One window of one text."""

    ids: list[int]
    word_starts: list[int]  # the index in `ids` of each word's first token
    tags: list[int]  # one for each word; empty if spans were not annotated
    label: int  # -1 if unlabelled
    month_class: int  # the target of the auxiliary head
    weight: float
    label_share: float  # this window's share of its text's label and month losses: 1 / the number of windows


class Batch(NamedTuple):
    ids: Tensor  # [rows, tokens]
    positions: Tensor  # [rows, tokens], restarting at 0 for each example
    owners: Tensor  # [rows, tokens]: the index of each token's example, or -1 for padding
    tokens: Tensor  # [examples, most tokens]: indices in the flattened rows; a short example repeats its last
    word_starts: Tensor  # [examples, most words]: indices in the flattened rows
    tags: Tensor  # [examples, most words]
    lengths: Tensor  # [examples]: the number of tagged words
    labels: Tensor
    month_classes: Tensor
    weights: Tensor
    label_shares: Tensor

    def to(self, device: torch.device) -> Batch:
        return Batch(*(each.to(device) for each in self))


def windows_of(
    tokenized: TokenizedText, spans: Sequence[Span] | None, task: Spans, label: int, month_class: int, weight: float
) -> list[Example]:
    """Return an example for each window of a text. A window that starts inside a span starts with a B tag."""
    tags = task.targets(tokenized.offsets, spans or ())
    examples, label_share = [], 1 / len(tokenized.windows)
    for window in tokenized.windows:
        window_tags = [] if spans is None else tags[window.first : window.first + len(window.word_starts)]
        if window_tags and window_tags[0] and window_tags[0] % 2 == 0:
            window_tags[0] -= 1
        examples.append(Example(window.ids, window.word_starts, window_tags, label, month_class, weight, label_share))
    return examples


def _round_up(size: int, digits: int) -> int:
    """Round up to `digits` significant bits, and to a multiple of 8, which suits GPU kernels."""
    unit = max(8, 1 << max(0, size.bit_length() - digits))
    return -(-size // unit) * unit


def pack(examples: Sequence[Example], rounded: bool = False) -> Batch:
    """Pack the examples, longest first, each into the emptiest row, so that the rows end up nearly equal in length.

    `rounded` pads the batch to one of a few shapes. The shapes of `ids` and `tokens` then determine all the others.
    """
    sizes = np.array([len(example.ids) for example in examples])
    loads = [(0, row) for row in range(max(1, sizes.sum() // max(ROW_TOKENS, sizes.max())))]
    rows, offsets = np.zeros_like(sizes), np.zeros_like(sizes)
    for index in np.argsort(-sizes, kind="stable"):
        offsets[index], rows[index] = loads[0]
        heapq.heapreplace(loads, (offsets[index] + sizes[index], rows[index]))
    lengths = np.array([len(example.tags) for example in examples])
    width, longest, words = int(max(loads)[0]), int(sizes.max()), max(1, lengths.max())
    if rounded:
        width, longest = _round_up(width, 3), _round_up(longest, 2)
        words = longest
    shape, starts = (len(loads), width), rows * width + offsets

    ids, positions, owners = (np.full(shape[0] * shape[1], fill) for fill in (0, 0, -1))
    word_starts, tags = np.zeros((2, len(examples), words), np.int64)
    for index, (example, start, size) in enumerate(zip(examples, starts.tolist(), sizes.tolist(), strict=True)):
        extent = slice(start, start + size)
        ids[extent], positions[extent], owners[extent] = example.ids, np.arange(size), index
        tags[index, : len(example.tags)] = example.tags
        word_starts[index, : len(example.tags)] = example.word_starts[: len(example.tags)]
    arrays = [
        *(each.reshape(shape) for each in (ids, positions, owners)),
        starts[:, None] + np.minimum(np.arange(longest), sizes[:, None] - 1),
        starts[:, None] + word_starts,
        tags,
        lengths,
        *(np.array([getattr(each, name) for each in examples], np.int64) for name in ("label", "month_class")),
        *(np.array([getattr(each, name) for each in examples], np.float32) for name in ("weight", "label_share")),
    ]
    return Batch(*map(torch.from_numpy, arrays))
