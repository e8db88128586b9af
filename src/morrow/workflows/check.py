"""`check`: what was read, period by period, and what will hurt."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from morrow.data.corpus import Corpus
from morrow.data.periods import NO_PERIOD
from morrow.data.read import read_corpus
from morrow.data.select import annotated, oddities
from morrow.errors import InputError, count, listing
from morrow.settings import Settings

RARE = 5  # rows


def check(data: Any, settings: Settings) -> dict[str, Any]:
    corpus = read_corpus(data, settings)
    try:
        usable = annotated(corpus, settings)
        notes, obstacle = usable.notes, []
    except InputError as error:
        usable, notes, obstacle = corpus.take(slice(0)), corpus.notes, [str(error)]
    periods, seen = [], set[str]()
    for period, size in corpus.period_sizes.items():
        rows = usable.take(usable.periods == period)
        new = sorted(set(rows.label_names) - seen) if seen else []
        seen.update(rows.label_names)
        name = corpus.calendar.name(period)
        periods.append(
            {
                "period": name,
                "rows": size,
                "usable": len(rows),
                "labels": len(rows.label_names),
                "new_labels": new,
            }
        )
    sizes = Counter(label for label in usable.labels if label is not None)
    return {
        "data": corpus.source,
        "rows": len(corpus),
        "usable_rows": len(usable),
        "columns": corpus.columns,
        "period": corpus.calendar.kind,
        "periods": periods,
        "labels": dict(sizes.most_common()),
        "slots": dict(Counter(span.label for spans in usable.spans for span in spans or ()).most_common()),
        "notes": list(notes),
        "warnings": obstacle or [*_time_warnings(usable, settings), *_label_warnings(usable, sizes), *oddities(usable)],
    }


def _time_warnings(corpus: Corpus, settings: Settings) -> Iterator[str]:
    calendar, sizes = corpus.calendar, corpus.period_sizes
    if calendar.kind == "none":
        yield "There are no times, so only pooled can be trained. Name their column with --time-col."
        return
    if undated := int((corpus.periods == NO_PERIOD).sum()):
        yield f"Training will leave out {count(undated, 'row')} without a time."
    if len(sizes) < 2:
        yield f"A backtest needs two {calendar.unit}s. Use a shorter --period, or add older rows."
        return
    if thin := [calendar.name(period) for period, size in sizes.items() if size < settings.min_rows]:
        yield f"Too thin to score, with under {settings.min_rows} rows: {listing(thin)}."
    if empty := [period for period in range(min(sizes), max(sizes)) if period not in sizes]:
        yield f"No rows in {count(len(empty), calendar.unit)}, the first of them {calendar.name(empty[0])}."
    if corpus.ends_in_stub:
        yield f"{calendar.name(max(sizes))} has only just begun. It is learned from, but not scored."


def _label_warnings(corpus: Corpus, sizes: Counter) -> Iterator[str]:
    if len(sizes) == 1:
        yield f"There is only the label {listing(sizes)}, and a model needs two."
    if rare := sorted(label for label, size in sizes.items() if size < RARE):
        yield f"Labels with under {RARE} rows: {listing(rare)}. Merge or retire them with --label-map."
    labels_of = defaultdict(set)
    for text, label in zip(corpus.texts, corpus.labels, strict=True):
        if label is not None:
            labels_of[text].add(label)
    if torn := [text for text, labels in labels_of.items() if len(labels) > 1]:
        yield f"{count(len(torn), 'text')} under more than one label, such as {listing(torn[:2])}."
