"""`train`: the model for the period after the data."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from morrow.data.select import require_labels
from morrow.errors import InputError, count
from morrow.model.folder import describe
from morrow.model.model import Model
from morrow.progress import note
from morrow.replay.timeline import Timeline
from morrow.settings import Settings
from morrow.strategies import require
from morrow.workflows.setup import open_replay

LIBRARIES = ("morrow", "numpy", "onnxruntime", "tokenizers", "torch", "transformers")


def train(data: Any, settings: Settings) -> Model:
    replay = open_replay(data, settings)
    timeline = replay.timeline
    require(settings.strategy, timeline.corpus, replay.learner)
    target = _target(timeline)
    replay.prepare([settings.strategy], [target], scored=False)
    choice = replay.choose(settings.strategy, target)
    predictor = replay.build(choice.strategy, target)
    replay.finish()

    past, calendar = timeline.past(target), timeline.corpus.calendar
    facts = {
        "learner": replay.learner,
        "task": past.task,
        "strategy": choice.strategy,
        "rows": len(past),
        "periods": {calendar.name(period): size for period, size in past.period_sizes.items()},
        "trained_through": calendar.name(int(past.periods[-1])),
        "target": None if calendar.kind == "none" else calendar.name(target),
        "backtest": {"metric": timeline.metric, **asdict(choice)},
        "columns": past.columns,
        "settings": timeline.settings.to_dict(),
        "notes": list(past.notes),
        "libraries": {name: version(name) for name in LIBRARIES},
    }
    return Model(predictor, describe(predictor, facts))


def _target(timeline: Timeline) -> int:
    """The period to train for. Rows that would not be labelled by then are not in its past."""
    corpus, settings = timeline.corpus, timeline.settings
    if settings.target is None:
        return int(corpus.periods[-1]) + 1 + settings.gap
    target = corpus.calendar.find(settings.target, "--target")
    past = timeline.past(target)
    if not len(past):
        raise InputError(f"{corpus.source} has no rows before --target {settings.target}. Give a later one.")
    require_labels(past)
    if later := len(corpus) - len(past):
        note(f"Left out {count(later, 'row')} that would not be labelled by {corpus.calendar.name(target)}.")
    return target
