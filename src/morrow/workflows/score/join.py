"""Joins later labels to answers, by id or else by text. Each label goes to at most one answer."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from morrow.data.cells import as_label
from morrow.data.columns import candidates, find_columns, missing
from morrow.data.corpus import Corpus
from morrow.data.exports.flat import in_usual_columns
from morrow.data.read import Columns, labelled_corpus, open_table, read_corpus, user_columns
from morrow.data.table import Table
from morrow.errors import InputError, count
from morrow.settings.groups import DataSettings
from morrow.workflows.score.answers import Answers

Keys = Sequence[Hashable | None]  # one for each row; None matches nothing


def with_labels(
    answers: Answers, data: Any, settings: DataSettings, hints: Columns, known: Collection[str]
) -> tuple[Answers, dict[str, int]]:
    """Return the answers with these labels in place of any that they had, and counts of what matched."""
    rows = answers.rows
    labels, strangers = _read(data, rows, settings, hints, known)
    labels = labels.take(np.argsort(labels.times.view(np.int64), kind="stable"))
    labels = labels.take(labels.annotated)
    if not (len(labels) or strangers):
        raise InputError(f"{labels.source} has no labels. Check --label-col.")
    by_id, by_text = _matches(rows, labels)
    merged, reworded = _merged(rows, labels, by_id | by_text)
    counts = {
        "by_id": len(by_id),
        "by_text": len(by_text),
        "different_text": reworded,
        "labels_without_answer": len(labels) + strangers - len(by_id) - len(by_text),
        "answers_without_label": int((~merged.annotated).sum()),
    }
    return answers._replace(rows=replace(merged, notes=(*rows.notes, *labels.notes, *_notes(counts, labels)))), counts


def _read(
    data: Any, rows: Corpus, settings: DataSettings, hints: Columns, known: Collection[str]
) -> tuple[Corpus, int]:
    """Return the labels, and the number that were left out because they have no text and their id has no answer."""
    if isinstance(data, Corpus):
        return read_corpus(data, settings, hints, known), 0
    table, named = open_table(data, settings, hints), [user_columns(settings), hints]
    size, usual = len(table), in_usual_columns(table, named, annotations=False)
    if not (candidates(usual, "text", named) or candidates(usual, "tokens", named)):
        table, settings = _with_texts(table, rows, named[0], hints), replace(settings, text_col=("text",))
    return labelled_corpus(table, settings, hints, known), size - len(table)


def _with_texts(table: Table, rows: Corpus, asked: Columns, hints: Columns) -> Table:
    """Give a table of ids and labels the answers' texts, against which its spans can be checked."""
    if not (names := find_columns(table, ["id"], asked, hints).get("id")):
        raise missing(table.source, "id", list(table.columns))
    text_of = {key: text for key, text in zip(_ids(rows.ids), rows.texts, strict=True) if key is not None}
    texts = [text_of.get(key) if key else None for key in _ids(table.columns[names[0]])]
    table = replace(table, columns={**table.columns, "text": texts}, verbatim=[True] * len(table))
    return table.take([row for row, text in enumerate(texts) if text is not None])


def _matches(rows: Corpus, labels: Corpus) -> tuple[dict[int, int], dict[int, int]]:
    """Return which label each answer gets by its id, and which by its text."""
    sides = (rows, labels)
    ids, texts = [_ids(each.ids) for each in sides], [[" ".join(text.split()) for text in each.texts] for each in sides]
    pairs: dict[int, int] = {}

    def pair_by(own: Keys, theirs: Keys, must_agree: bool = False) -> None:
        """Pair the latest free answer with the latest free label of the same key, and so on back."""
        groups = _groups(theirs, set(pairs.values()))
        for key, mine in _groups(own, pairs).items():
            found = groups.get(key, [])
            if not must_agree or len(found) == len(mine) or len(set(labels.labels[found])) == 1:
                pairs.update(zip(reversed(mine), reversed(found), strict=False))

    own, theirs = (
        [key and (key, text) for key, text in zip(*side, strict=True)] for side in zip(ids, texts, strict=True)
    )
    pair_by(own, theirs)
    pair_by(ids[0], ids[1])
    by_id = dict(pairs)
    # Where the two share their ids, an equal text under another id is another row.
    for needs_no_id in (0, 1) if by_id else (None,):
        free: list[Keys] = [*texts]
        if needs_no_id is not None:
            side = zip(ids[needs_no_id], texts[needs_no_id], strict=True)
            free[needs_no_id] = [None if key else text for key, text in side]
        own, theirs = (_with_times(keys, each) for keys, each in zip(free, sides, strict=True))
        pair_by(own, theirs, must_agree=True)
        pair_by(free[0], free[1], must_agree=True)
    return by_id, {row: label for row, label in pairs.items() if row not in by_id}


def _ids(cells: Any) -> list[str | None]:
    """Return ids as strings, so that 17, 17.0 and "17" are the same."""
    return [as_label(str(cell) if isinstance(cell, list | tuple | dict) else cell) for cell in cells]


def _with_times(keys: Keys, rows: Corpus) -> list[Any]:
    return [key and time and (key, time) for key, time in zip(keys, rows.times.tolist(), strict=True)]


def _groups(keys: Keys, taken: Collection[int]) -> dict[Hashable, list[int]]:
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        if key and row not in taken:
            groups[key].append(row)
    return groups


def _merged(rows: Corpus, labels: Corpus, pairs: dict[int, int]) -> tuple[Corpus, int]:
    """Return the rows with their labels, and how many differ in their text. An undated row takes its label's time."""
    names, spans, times, reworded = rows.labels.copy(), rows.spans.copy(), rows.times.copy(), 0
    for row, other in pairs.items():
        names[row] = labels.labels[other] or names[row]
        if labels.texts[other] != rows.texts[row]:  # the offsets of its spans would not fit
            reworded += labels.spans[other] is not None or labels.texts[other].split() != rows.texts[row].split()
        elif labels.spans[other] is not None:
            spans[row] = labels.spans[other]
        if np.isnat(times[row]):
            times[row] = labels.times[other]
    return replace(rows, labels=names, spans=spans, times=times, label_map=labels.label_map), reworded


def _notes(counts: dict[str, int], labels: Corpus) -> Iterator[str]:
    yield (
        f"Matched {count(counts['by_id'], 'label')} of {labels.source} by id and {counts['by_text']:,} by text. "
        f"That leaves {count(counts['labels_without_answer'], 'label')} without an answer, "
        f"and {count(counts['answers_without_label'], 'answer')} without a label."
    )
    if different := counts["different_text"]:
        yield f"The texts differ in {count(different, 'matched row')}, where spans are not used. Check the ids."
