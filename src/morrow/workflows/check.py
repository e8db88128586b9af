"""`check` reports what was read from the data, period by period, and warns of problems."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from morrow.data import findings
from morrow.data.corpus import Corpus
from morrow.data.read import labelled_corpus, open_table, read_corpus, time_cells
from morrow.data.select import annotated
from morrow.data.strays import without_stray_times
from morrow.errors import InputError, count, quote
from morrow.settings import Settings

LISTED = 20  # the most rows with broken spans to list among the warnings
MANY_REPEATS = 0.1  # from this share of repeated texts, the note about them becomes a warning


def check(data: Any, settings: Settings) -> dict[str, Any]:
    broken: list[str] = []
    if isinstance(data, Corpus):
        corpus, cells = read_corpus(data, settings), []
    else:
        table = open_table(data, settings, {})
        corpus, cells = labelled_corpus(table, settings, broken=broken), time_cells(table, settings, {})
    try:
        usable = annotated(corpus, settings)
        notes, usable = usable.notes, without_stray_times(usable)
        warnings = [*usable.notes[len(notes) :], *findings.warnings(usable, settings)]
    except InputError as error:
        usable, notes, warnings = corpus.take(slice(0)), corpus.notes, [str(error)]
    if corpus.entries:
        size = count(len(set(corpus.entries)), "row")
        notes = (*notes, f"The synonym, lookup and regex items give an entity list of {size}, which only train uses.")
    repeats = findings.repeated_share(usable)
    repeating = _repeats(repeats, corpus.calendar.unit)
    return {
        "data": corpus.source,
        "rows": len(corpus),
        "usable_rows": len(usable),
        "columns": corpus.columns,
        "period": corpus.calendar.kind,
        "periods": list(_periods(corpus, usable)),
        "labels": dict(Counter(label for label in usable.labels if label is not None).most_common()),
        "slots": dict(Counter(span.label for spans in usable.spans for span in spans or ()).most_common()),
        "repeats": repeats,
        "broken_spans": broken,
        "notes": [*notes, *_time_range_note(corpus, cells), *(repeating if repeats < MANY_REPEATS else ())],
        "warnings": [*_broken_rows(broken), *warnings, *(repeating if repeats >= MANY_REPEATS else ())],
    }


def _periods(corpus: Corpus, usable: Corpus) -> Iterator[dict[str, Any]]:
    seen: set[str] = set()
    for period, size in corpus.period_sizes.items():
        rows = usable.take(usable.periods == period)
        yield {
            "period": corpus.calendar.name(period),
            "rows": size,
            "usable": len(rows),
            "labels": len(rows.label_names),
            "new_labels": sorted(set(rows.label_names) - seen) if seen else [],
        }
        seen.update(rows.label_names)


def _time_range_note(corpus: Corpus, cells: Sequence[Any]) -> Iterator[str]:
    """Yield a note with the earliest and the latest time beside their cells, where a misread date shows first."""
    dated = np.flatnonzero(~np.isnat(corpus.times))
    if len(dated):
        ends = dated[[corpus.times[dated].argmin(), corpus.times[dated].argmax()]]
        first, last = (
            f"{corpus.times[row].item():%d %B %Y, %H:%M}".lstrip("0")
            + (f" (written {quote(cells[row])})" if cells and cells[row] else "")
            for row in ends
        )
        yield f"In UTC, the times run from {first} to {last}."


def _repeats(share: float, unit: str) -> Iterator[str]:
    if share:
        harm = " If they are copies and not real traffic, scores will be too good." if share >= MANY_REPEATS else ""
        yield f"After the first {unit}, {max(share, 0.001):.1%} of rows repeat a text from an earlier one.{harm}"


def _broken_rows(broken: list[str]) -> Iterator[str]:
    if broken:
        rest = f" The first {LISTED} follow, and --json lists them all." if len(broken) > LISTED else ""
        yield f"Training will refuse the spans of {count(len(broken), 'row')}, unless --task is label.{rest}"
        yield from broken[:LISTED]
