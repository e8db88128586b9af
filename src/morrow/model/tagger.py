"""The fine-tuned network at prediction time: windows in, label logits and spans out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morrow.encoders.graph import Graph
from morrow.encoders.words import Split, split_texts
from morrow.model.decoding import Chain, find_spans

DECODE_CELLS = 1 << 19  # texts times tags squared in one step of Viterbi


@dataclass(frozen=True, eq=False)
class TaggerNetwork:
    """The graph gives label logits [windows, labels] and emissions [windows, pieces, tags].

    `tensors` has the CRF's `start`, `transitions` and `end`, the window's `limit`, the `label_scale`
    that calibrates the logits, and, for a month token, the piece for each position of the year as `marks`.
    """

    graph: Graph
    tensors: dict[str, np.ndarray]
    slots: Sequence[str]

    @property
    def reads_season(self) -> bool:
        return "marks" in self.tensors

    def run(self, texts: Sequence[str], seasons: np.ndarray) -> tuple[np.ndarray, list[list[dict]]]:
        """A long text's logits are the mean over its windows."""
        marks = self.tensors["marks"][seasons].tolist() if self.reads_season else None
        splits = split_texts(self.graph.tokenizer, texts, self.tensors["limit"].item(), marks)
        windows = [window for split in splits for window in split.windows]
        logits, emissions = {}, {}
        for places, (of_labels, of_tags) in self.graph.batches([window.ids for window in windows]):
            for row, place in enumerate(places):
                logits[place], emissions[place] = of_labels[row], of_tags[row, windows[place].heads]

        sizes = np.array([len(split.windows) for split in splits])
        starts = np.cumsum(sizes) - sizes
        means = np.add.reduceat(np.array([logits[place] for place in range(len(windows))]), starts) / sizes[:, None]
        joined = [
            _joined(split, [emissions[start + each] for each in range(len(split.windows))])
            for split, start in zip(splits, starts, strict=True)
        ]
        return means * self.tensors["label_scale"], self._spans(texts, splits, joined)

    def _spans(self, texts: Sequence[str], splits: list[Split], emissions: list[np.ndarray]) -> list[list[dict]]:
        chain = Chain(*(self.tensors[name] for name in Chain._fields))
        spans: list[list[dict]] = [[] for _ in texts]
        by_length, size = defaultdict(list), max(1, DECODE_CELLS // chain.transitions.size)
        for place, split in enumerate(splits):
            if split.offsets and self.slots:
                by_length[len(split.offsets)].append(place)
        for batch in (places[at : at + size] for places in by_length.values() for at in range(0, len(places), size)):
            for row, first, last, slot, chance in find_spans(np.stack([emissions[place] for place in batch]), chain):
                place = batch[row]
                start, end = splits[place].offsets[first][0], splits[place].offsets[last][1]
                found = {"start": start, "end": end, "label": self.slots[slot], "text": texts[place][start:end]}
                spans[place].append({**found, "confidence": round(chance, 6)})
        return spans


def _joined(split: Split, emissions: list[np.ndarray]) -> np.ndarray:
    """[words, tags]. Where windows overlap, each keeps the half that is nearer its middle."""
    whole, reached = np.empty((len(split.offsets), emissions[0].shape[1]), np.float32), 0
    for window, part in zip(split.windows, emissions, strict=True):
        skipped = (reached - window.first) // 2
        reached = window.first + len(part)
        whole[window.first + skipped : reached] = part[skipped:]
    return whole
