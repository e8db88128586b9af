"""Which rows can be learned from or scored. Every row that is left out is counted in a note."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from morrow.data.columns import missing
from morrow.data.corpus import Corpus
from morrow.data.limits import MAX_LABELS, MAX_SLOTS
from morrow.data.periods import NO_PERIOD
from morrow.data.times import stretch
from morrow.errors import InputError, count, listing, quote
from morrow.settings import Settings


def leave_out(corpus: Corpus, unwanted: np.ndarray, why: str) -> Corpus:
    if not unwanted.any():
        return corpus
    return corpus.take(~unwanted).noting(f"Left out {count(int(unwanted.sum()), 'row')} {why}.")


def annotated(corpus: Corpus, settings: Settings) -> Corpus:
    """The rows with a text and with a label or spans, up to the end of the period `until`."""
    until, task = settings.until, settings.task
    if task == "spans" and not corpus.has_spans:
        raise _no_spans(corpus)
    if "label" not in corpus.columns and (task in ("label", "both") or not corpus.has_spans):
        raise missing(corpus.source, "label", corpus.header)
    corpus = leave_out(corpus, np.array([not text.strip() for text in corpus.texts], bool), "without a text")
    untagged = np.array([spans is None for spans in corpus.spans], bool)
    lacking = {"label": "a label", "spans": "spans", "both": "a label or spans"}[corpus.task]
    corpus = leave_out(corpus, (corpus.label_codes < 0) & untagged, f"without {lacking}")
    if corpus.task == "both":
        for what, cells in (("a label", corpus.labels), ("spans (write [] where there are none)", corpus.spans)):
            if blanks := sum(cell is None for cell in cells):
                corpus = corpus.noting(f"Used {count(blanks, 'row')} without {what} for the other task alone.")
    if until and corpus.calendar.dated:
        corpus = leave_out(corpus, corpus.times >= stretch(until, "--until")[1], f"after {until}")
    elif until:
        corpus = leave_out(corpus, corpus.periods > corpus.calendar.find(until, "--until"), f"after {until}")
    if not len(corpus):
        remedy = "Give a later --until." if until else "Check --text-col and --label-col."
        raise InputError(" ".join([f"{corpus.source} has no row to use.", *corpus.notes, remedy]))
    return corpus


def history(corpus: Corpus, settings: Settings) -> Corpus:
    """The rows to learn from, oldest period first, in an order that does not depend on the file's."""
    corpus = annotated(corpus, settings)
    if not corpus.slot_names and corpus.has_spans:
        if settings.task or not corpus.label_names:
            raise _no_spans(corpus)
        corpus = annotated(corpus.narrowed("label"), settings)
    elif settings.task == "both" and not corpus.has_spans:
        raise _no_spans(corpus)
    corpus = leave_out(corpus, corpus.periods == NO_PERIOD, "without a time")
    require_labels(corpus)
    corpus = replace(corpus, notes=(*corpus.notes, *oddities(corpus)))
    columns = (corpus.periods.tolist(), corpus.texts, corpus.label_codes.tolist(), map(str, corpus.spans))
    keys = list(zip(*columns, strict=True))
    return corpus.take(np.array(sorted(range(len(keys)), key=keys.__getitem__)))


def oddities(corpus: Corpus) -> Iterator[str]:
    """What is probably a slip in the data, but is used as it stands."""
    spellings = defaultdict(list)
    for label in corpus.label_names:
        spellings["".join(label.casefold().split())].append(label)
    for alike in spellings.values():
        if len(alike) > 1:
            yield f"The labels {listing(alike)} differ only in case or spacing. Merge them with --label-map."
    periods, name = list(corpus.period_sizes), corpus.calendar.name
    steps = np.diff(periods)
    if len(steps) > 1 and steps[-1] > max(corpus.calendar.per_year, 2 * steps[:-1].max()):
        yield (
            f"{name(periods[-1])} ({count(corpus.period_sizes[periods[-1]], 'row')}) lies far after the rest. "
            f"If its dates are wrong, correct them or give --until {name(periods[-2])}."
        )


def _no_spans(corpus: Corpus) -> InputError:
    return InputError(
        f"{corpus.source} has no spans. Give a spans column, tokens and tags, or markup such as [volbeat](artist)."
    )


def require_labels(corpus: Corpus) -> None:
    """Refuse data from which no classifier can be made. With slots to learn, labels are optional."""
    names = corpus.label_names
    if len(corpus.slot_names) > MAX_SLOTS:
        raise InputError(
            f"{corpus.source} has {len(corpus.slot_names):,} slots, and the limit is {MAX_SLOTS}. "
            "Merge slots with --label-map."
        )
    if len(names) < 2 and not corpus.slot_names:
        found = f"only the label {quote(names[0])}" if names else "no labelled row with a time"
        raise InputError(
            f"{corpus.source} has {found}, and a model needs two labels. "
            "Add rows with another label, or check --label-col and --until."
        )
    if len(names) > MAX_LABELS:
        raise InputError(
            f"{corpus.source} has {len(names):,} labels, and the limit is {MAX_LABELS:,}. "
            "Check --label-col, or merge labels with --label-map."
        )
