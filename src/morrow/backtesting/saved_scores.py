"""Keeps slow models' scores in the cache, so that a stopped run resumes and next month's reuses its earlier folds."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from morrow.backtesting.runner import Job, Result
from morrow.backtesting.timeline import Fold, Timeline
from morrow.checksums import digest, is_intact_zip
from morrow.files import staged
from morrow.learners.keys import rows_key
from morrow.learners.stacking import BaseScores
from morrow.store import cache_entry
from morrow.tasks import SingleLabel


class SavedScores:
    """A file holds one model's scores on one period. Its name hashes all that they depend on, and it holds no text."""

    def __init__(self, timeline: Timeline, key: str) -> None:
        """`key` is a hash of the learner and its settings."""
        self._timeline, self._key = timeline, key
        self._past_key = cache(lambda fold: rows_key(timeline.training_rows(fold)))

    def load(self, job: Job) -> Result | None:
        files = self._files(job)
        if not all(is_intact_zip(path) for path, _ in files):
            return None
        seconds, scores = zip(*(_read(path, texts) for path, texts in files), strict=True)
        return Result(scores, seconds[0])

    def save(self, job: Job, result: Result) -> None:
        for (path, _), scores in zip(self._files(job), result.scores, strict=True):
            if not scores.offset:  # a function cannot be saved
                _write(path, scores, result.seconds)

    def _files(self, job: Job) -> list[tuple[Path, np.ndarray]]:
        """Return the path and the texts for the fold's own rows, and for each later period."""
        fold: Fold = job.fold
        model = [self._key, job.candidate, fold.period, self._past_key(fold)]
        return [
            (cache_entry("scores", f"{digest([model, rows_key(rows)])}.npz"), rows.texts)
            for rows in self._timeline.to_score(fold, job.later)
        ]


def _write(path: Path, scores: BaseScores, seconds: float) -> None:
    spans = [[span | {"text": None} for span in row] for row in scores.spans]
    header = json.dumps([seconds, scores.task.names, spans, scores.familiarity], default=np.ndarray.tolist)
    with staged(path) as new:
        np.savez(new, header.encode(), scores.logits, scores.forecasts)


def _read(path: Path, texts: np.ndarray) -> tuple[float, BaseScores]:
    with np.load(path) as saved:
        header, logits, forecasts = saved.values()
    seconds, names, spans, factors = json.loads(header.item())
    spans = [
        [span | {"text": text[span["start"] : span["end"]]} for span in row]
        for text, row in zip(texts, spans, strict=True)
    ]
    familiarity = None if factors is None else np.array(factors)
    return seconds, BaseScores(SingleLabel(names), logits, forecasts, spans, familiarity=familiarity)
