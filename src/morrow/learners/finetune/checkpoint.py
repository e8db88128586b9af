"""A trained network's weights, with the names that let a network with more labels, slots or tokens continue from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from morrow.checksums import is_intact_zip
from morrow.data.corpus import codes
from morrow.files import staged
from morrow.learners.finetune.network import OUTPUT_LAYERS
from morrow.tasks import Spans

State = dict[str, Tensor]


class Checkpoint(NamedTuple):
    state: State
    labels: list[str]
    slots: list[str]
    tokens: list[int]  # the tokens whose embeddings are in `state`
    scale: float = 1.0  # the factor that calibrated the label logits on validation rows

    def save(self, path: Path) -> None:
        with staged(path) as new:
            torch.save(self._asdict(), new)

    @classmethod
    def load(cls, path: Path) -> Checkpoint | None:
        """Return None if the file is missing or damaged."""
        return cls(**torch.load(path, map_location="cpu", weights_only=True)) if is_intact_zip(path) else None

    def copy_into(self, state: State, labels: list[str], slots: list[str], tokens: list[int]) -> None:
        """Overwrite a new network's weights. What only that network has, such as a new label's row, is left alone."""
        tags = _matched(Spans(self.slots).tags, Spans(slots).tags)
        rows_by_prefix = dict(zip(OUTPUT_LAYERS, (_matched(self.labels, labels), tags), strict=True)) | {"crf.": tags}
        for name, old in self.state.items():
            new, old = state[name], old.to(state[name].device)
            rows = next((rows for prefix, rows in rows_by_prefix.items() if name.startswith(prefix)), None)
            rows = _matched(self.tokens, tokens) if name.endswith(".rows") else rows
            if rows is None:
                new.copy_(old)
            elif name == "crf.transitions":
                new[rows[:, None], rows] = old
            else:
                new[rows] = old[: len(rows)]  # a network without labels has one dummy row


def _matched(old: Sequence[Any], new: Sequence[Any]) -> Tensor:
    """Return the index in `new`, which has all of them, of each old name."""
    return torch.from_numpy(codes(old, new))
