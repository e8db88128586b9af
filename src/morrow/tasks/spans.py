"""The task of finding labelled spans (slots or entities), as BIO tagging of words."""

import copy
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

import numpy as np

from morrow.data.corpus import Span, codes
from morrow.features.words import Offsets
from morrow.tasks.crf import CrfParameters, batches_by_length, find_spans, legal_transitions
from morrow.tasks.gazetteer import Gazetteer
from morrow.tasks.list_evidence import bonuses_for


class Spans:
    metrics = ("span-f1", "exact-match")
    gazetteer: Gazetteer | None = None
    unknown_share: Callable[[str], float] | None = None  # see `bonuses_for`

    def __init__(self, slots: Sequence[str], crf: CrfParameters | None = None) -> None:
        """Without a trained `crf`, decoding only rules out illegal tag sequences."""
        if crf is None:
            start, moves = (np.where(legal, 0, -np.inf).astype(np.float32) for legal in legal_transitions(len(slots)))
            crf = CrfParameters(start, moves, np.zeros_like(start))
        self.slots, self.crf = slots, crf
        self.tags = ["O", *(f"{part}-{slot}" for slot in slots for part in "BI")]
        self._begin_tag = {slot: 2 * index + 1 for index, slot in enumerate(slots)}

    def with_gazetteer(self, gazetteer: Gazetteer | None, unknown_share: Callable[[str], float] | None = None) -> Spans:
        """Return the task whose decoding favours the values of an entity list, and gives each span a `value`."""
        task = copy.copy(self)
        task.gazetteer, task.unknown_share = gazetteer, unknown_share
        return task

    def with_slots(self, slots: Sequence[str], otherwise: Spans | None = None) -> Spans:
        """Return the task for other slots, with the same list and the CRF's scores for the tags that both have.

        The remaining scores are those of `otherwise`, or zero.
        """
        plain = Spans(slots)
        indices = codes(plain.tags, self.tags)  # -1, for a new tag, picks what is padded on
        start, transitions, end = (np.pad(each, (0, 1)) for each in self.crf)
        learned = start[indices], transitions[np.ix_(indices, indices)], end[indices]
        is_new, rest = indices < 0, (otherwise.with_slots(slots) if otherwise else plain).crf
        masks = is_new, is_new[:, None] | is_new, is_new
        task = Spans(slots, CrfParameters(*map(np.where, masks, rest, learned, strict=True)))
        return task.with_gazetteer(self.gazetteer, self.unknown_share)

    def targets(self, offsets: Offsets, spans: Sequence[Span]) -> list[int]:
        """Return each word's tag. A word that a span covers only in part is tagged as a whole."""
        starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
        tags = [0] * len(starts)
        for span in spans:
            covered = range(bisect_right(ends, span.start), bisect_left(starts, span.end))
            words = [word for word in covered if not tags[word]]
            for word in words:
                tags[word] = self._begin_tag[span.label] + (word != words[0])
        return tags

    def decode(
        self, texts: Sequence[str], offsets: list[Offsets], emissions: list[np.ndarray]
    ) -> tuple[list[list[dict]], np.ndarray]:
        """Return each text's spans, and the log-odds that all of them are right."""
        spans: list[list[dict]] = [[] for _ in texts]
        log_odds = np.full(len(texts), np.inf)
        for batch, stacked in batches_by_length(emissions if self.slots else [], self.crf):
            matches = [self.gazetteer.matches(texts[at], offsets[at]) for at in batch] if self.gazetteer else []
            found, log_odds[batch] = find_spans(stacked, self.crf, bonuses_for(matches, stacked, self.unknown_share))
            by_pattern = {
                (row, match.first, match.last, slot): match.canonical
                for row, own in enumerate(matches)
                for match in own
                if match.canonical
                for slot in match.slots
            }
            for row, first, last, slot, probability in found:
                index = batch[row]
                start, end = offsets[index][first][0], offsets[index][last][1]
                text = texts[index][start:end]
                span = {"start": start, "end": end, "label": self.slots[slot], "text": text}
                if self.gazetteer:
                    span["value"] = self.gazetteer.value_of(text, slot, by_pattern.get((row, first, last, slot), ""))
                spans[index].append({**span, "confidence": round(probability, 6)})
        return spans, log_odds
