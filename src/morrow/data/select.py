"""Which rows can be learned from or scored. Every row that is left out is counted in a note."""

import numpy as np

from morrow.data.columns import missing
from morrow.data.corpus import Corpus
from morrow.data.periods import NO_PERIOD
from morrow.data.times import stretch
from morrow.errors import InputError, count, quote

MAX_LABELS = 2000


def leave_out(corpus: Corpus, unwanted: np.ndarray, why: str) -> Corpus:
    if not unwanted.any():
        return corpus
    return corpus.take(~unwanted).noting(f"Left out {count(int(unwanted.sum()), 'row')} {why}.")


def annotated(corpus: Corpus, until: str | None = None) -> Corpus:
    """The rows with a text and a label, up to the end of the period `until`."""
    if "label" not in corpus.columns:
        raise missing(corpus.source, "label", corpus.header)
    corpus = leave_out(corpus, np.array([not text.strip() for text in corpus.texts], bool), "without a text")
    corpus = leave_out(corpus, corpus.label_codes < 0, "without a label")
    if until and corpus.calendar.dated:
        corpus = leave_out(corpus, corpus.times >= stretch(until, "--until")[1], f"after {until}")
    elif until:
        corpus = leave_out(corpus, corpus.periods > corpus.calendar.find(until, "--until"), f"after {until}")
    if not len(corpus):
        remedy = "Give a later --until." if until else "Check --text-col and --label-col."
        raise InputError(" ".join([f"{corpus.source} has no row to use.", *corpus.notes, remedy]))
    return corpus


def history(corpus: Corpus, until: str | None = None) -> Corpus:
    """The rows to learn from, oldest period first, in an order that does not depend on the file's."""
    corpus = annotated(corpus, until)
    corpus = leave_out(corpus, corpus.periods == NO_PERIOD, "without a time")
    require_labels(corpus)
    keys = list(zip(corpus.periods.tolist(), corpus.texts, corpus.labels, strict=True))
    return corpus.take(np.array(sorted(range(len(keys)), key=keys.__getitem__)))


def require_labels(corpus: Corpus) -> None:
    """Refuse data from which no classifier can be made."""
    names = corpus.label_names
    if len(names) < 2:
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
