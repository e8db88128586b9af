"""The corpus: rows of text, each of which may have a label, spans and a time."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from operator import is_not
from typing import Any, Literal, NamedTuple

import numpy as np

from morrow.data.entries import Entry
from morrow.data.periods import NO_PERIOD, Calendar
from morrow.errors import Quotation

_COLUMNS = ("rows", "ids", "texts", "labels", "spans", "times", "periods")


class Span(NamedTuple):
    """A labelled part of a text. Offsets count code points, and `end` is exclusive."""

    start: int
    end: int
    label: str


def objects(values: Sequence[Any]) -> np.ndarray:
    """Return a one-dimensional object array, even if the values are themselves sequences."""
    return np.fromiter(values, object, len(values))


def present(cells: np.ndarray) -> np.ndarray:
    """Return a mask of the cells that are not None."""
    return np.fromiter(map(is_not, cells, repeat(None)), bool, len(cells))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Corpus:
    """A table of rows, stored as columns of equal length. It is never changed in place."""

    source: str
    rows: np.ndarray  # position in the input, from 0
    ids: np.ndarray  # None without an id
    texts: np.ndarray
    labels: np.ndarray  # None where unlabelled
    spans: np.ndarray  # tuples of Span; None where spans were not annotated
    times: np.ndarray  # UTC; NaT without a time
    periods: np.ndarray  # NO_PERIOD for an undated row among dated ones
    calendar: Calendar
    columns: dict[str, list[str]] = field(default_factory=dict)  # the input's columns, by role
    header: tuple[str, ...] = ()  # all of the input's columns
    label_map: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # messages that count what was skipped or left out
    entries: Sequence[Entry] = ()  # the data's own entity list. It has no dates, so nothing that is scored may use it.

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} rows from {self.source}>"

    def take(self, which: np.ndarray | slice) -> Corpus:
        return replace(self, **{name: getattr(self, name)[which] for name in _COLUMNS})

    def latest(self, most: int) -> Corpus:
        """Return the latest `most` rows. A period that fits only in part is sampled, as it may be sorted by text."""
        order = np.lexsort((np.random.default_rng(0).permutation(len(self)), self.periods))
        return self.take(np.sort(order[-most:]))

    def sample(self, size: int, seed: int) -> Corpus:
        """Return up to `size` random rows, in their order."""
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:size]))

    def followed_by(self, *others: Corpus) -> Corpus:
        parts = (self, *others)
        joined: dict[str, Any] = {name: np.concatenate([getattr(each, name) for each in parts]) for name in _COLUMNS}
        return replace(self, **joined)

    def for_task(self, task: str | None) -> Corpus:
        """Return the rows without their spans if the task is `label`, or without their labels if it is `spans`."""
        blank = objects([None] * len(self))
        spans, labels = blank if task == "label" else self.spans, blank if task == "spans" else self.labels
        return replace(self, spans=spans, labels=labels)

    @property
    def undated(self) -> np.ndarray:
        """A mask of the rows that have no period, in a corpus where others do."""
        return self.periods == NO_PERIOD

    def undated_as_oldest(self) -> Corpus:
        """Return the corpus with its undated rows put in the first period, so that strategies can weight every row."""
        if not (self.undated.any() and self.period_sizes):
            return self
        return replace(self, periods=np.maximum(self.periods, min(self.period_sizes)))

    def with_labels_on(self, shown: np.ndarray) -> Corpus:
        """Return the corpus with labels and spans hidden on every row outside the mask `shown`."""
        blank = objects([None] * len(self))
        return replace(self, labels=np.where(shown, self.labels, blank), spans=np.where(shown, self.spans, blank))

    def with_note(self, note: str) -> Corpus:
        return replace(self, notes=(*self.notes, note))

    @property
    def notes_to_save(self) -> list[str]:
        return [note for note in self.notes if not isinstance(note, Quotation)]

    def with_default_time(self, time: np.datetime64) -> Corpus:
        return replace(self, times=np.where(np.isnat(self.times), time, self.times))

    @property
    def task(self) -> Literal["label", "spans", "both"]:
        return "label" if not self.has_spans else "both" if self.label_names else "spans"

    @property
    def can_be_learned(self) -> bool:
        return bool(self.label_names[1:] or self.slot_names)

    @cached_property
    def label_names(self) -> list[str]:
        return sorted(set(self.labels) - {None})

    @cached_property
    def slot_names(self) -> list[str]:
        return sorted({span.label for spans in filter(None, self.spans) for span in spans})

    @cached_property
    def has_spans(self) -> bool:
        """Whether any row was annotated for spans, even if with an empty list."""
        return bool(self.tagged.any())

    @property
    def tagged(self) -> np.ndarray:
        """A mask of the rows that were annotated for spans, even if with an empty list."""
        return present(self.spans)

    @cached_property
    def labelled(self) -> np.ndarray:
        """A mask of the rows that have a label."""
        return present(self.labels)

    @property
    def annotated(self) -> np.ndarray:
        """A mask of the rows that have a label or spans."""
        return self.labelled | self.tagged

    @cached_property
    def text_groups(self) -> np.ndarray:
        """A group number for each row, shared by duplicates. Differences in case or spacing are ignored."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(normalised(text), len(numbers)) for text in self.texts], np.int64)

    @cached_property
    def period_sizes(self) -> dict[int, int]:
        """The number of rows in each period that has any, oldest first."""
        periods, sizes = np.unique(self.periods[self.periods != NO_PERIOD], return_counts=True)
        return dict(zip(periods.tolist(), sizes.tolist(), strict=True))

    @cached_property
    def ends_in_partial_period(self) -> bool:
        """Whether the last period has only just begun.

        Its rows must cover under half as much of the period as in the median recent period, and be under half as many.
        So this is never true of data that is always dated to the first of the month.
        """
        recent = list(self.period_sizes)[-7:]
        if not self.calendar.dated or len(recent) < 2:
            return False
        last_times = np.array([np.nanmax(self.times[self.periods == period]) for period in recent])
        starts, ends = self.calendar.start(np.array(recent)), self.calendar.start(np.array(recent) + 1)
        covered = (last_times - starts) / (ends - starts)
        sizes = [self.period_sizes[period] for period in recent]
        return bool(covered[-1] < np.median(covered[:-1]) / 2 and sizes[-1] < np.median(sizes[:-1]) / 2)


def normalised(text: str) -> str:
    """Return the text case-folded, in Unicode form NFKC, and with its whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def codes(values: Sequence[Any] | np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return each value's index in `names`, or -1 if it is not there."""
    index_of = {name: index for index, name in enumerate(names)}
    return np.fromiter(map(index_of.get, values, repeat(-1)), np.int64, len(values))
