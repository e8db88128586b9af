"""The first steps of both `backtest` and `train`: read the history, and pick the learner for it."""

from dataclasses import replace
from typing import Any

from morrow.data.read import read_corpus
from morrow.data.select import history
from morrow.progress import notes
from morrow.replay.base import Replay
from morrow.replay.frozen import FrozenReplay
from morrow.replay.timeline import Timeline
from morrow.settings import Settings


def open_replay(data: Any, settings: Settings) -> Replay:
    corpus = history(read_corpus(data, replace(settings, task="label")), settings.until)
    notes(corpus.notes)
    # With the label map spelled out, the settings no longer depend on another file.
    timeline = Timeline(corpus, replace(settings, label_map=corpus.label_map or None))
    _ = timeline.metric  # refused now if it does not apply, not after the slow work
    return FrozenReplay(timeline)
