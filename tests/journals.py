"""Writes a journal without a server, for the tests of what reads one."""

from contextlib import closing

import numpy as np

from morrow.data.corpus import Span
from morrow.data.journal.store import MAX_ANSWERS, Answer, Store

MODEL = "morrow-0123456789ab"


def write(path, rows, models=None):
    """Each row has `text` and `time`, and may have `id`, `model`, `guess`, `abstained`, `found`, `label`, `spans`."""
    answers = [
        Answer(
            str(row.get("id", number)),
            row["text"],
            int(np.datetime64(row["time"].removesuffix("Z"), "us").view(np.int64)),
            number,
            row.get("model", MODEL),
            row.get("guess", "a guess"),
            0.3 if row.get("abstained") else 0.9,
            row.get("abstained", False),
            row.get("found", []),
        )
        for number, row in enumerate(rows)
    ]
    with closing(Store(path)) as store:
        for model_id, facts in (models or {}).items():
            store.add_model(model_id, facts)
        for start in range(0, len(answers), MAX_ANSWERS):
            store.add_answers(answers[start : start + MAX_ANSWERS])
        with store.transaction():
            for row, answer in zip(rows, answers, strict=True):
                old, spans = store.find(answer.id, answer.text), row.get("spans")
                spans = None if spans is None else tuple(Span(*span) for span in spans)
                store.put(old, old._replace(label=row.get("label"), spans=spans), 0)
    return path
