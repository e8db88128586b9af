"""`train`: the model for the period after the data."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from morrow.data.corpus import Corpus
from morrow.data.select import require_labels
from morrow.errors import InputError, count
from morrow.model.model import Model
from morrow.progress import note
from morrow.replay.outlook import answered, expected_score, threshold_for, track_record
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
    if settings.abstain is not None and settings.target_precision is not None:
        raise InputError("--abstain and --target-precision each set the threshold. Give one of them.")
    if (settings.abstain or settings.target_precision) and not timeline.past(target).label_names:
        raise InputError("A model abstains from a label, and this data has none. Leave out the threshold.")
    replay.prepare([settings.strategy], [target], scored=False)
    choice = replay.choose(settings.strategy, target)
    built = replay.build(choice.strategy, target)
    forward = replay.evidence(choice.strategy, target)
    evidence = forward or built.held_out
    threshold = threshold_for(evidence, settings.target_precision) if settings.target_precision else settings.abstain
    replay.finish()
    if settings.target_precision and not forward:
        note(
            "No earlier fold was run, so the threshold is from held-out rows of the past. Expect less precision later."
        )

    past = timeline.past(target)
    expected = expected_score(evidence, timeline.metric, forward is not None) if evidence else None
    if expected and (later := target - settings.gap - 1 - int(past.periods[-1])) > 0:
        expected = None
        note(
            f"The target is {count(later, past.calendar.unit)} past the next. "
            "A backtest shows what age costs; no score is forecast."
        )
    facts = {
        "learner": replay.learner,
        "task": past.task,
        "strategy": choice.strategy,
        "strengths": built.strengths,
        **provenance(past, target),
        "backtest": {"metric": timeline.metric, **asdict(choice)},
        "expected": expected,
        "record": track_record(forward) if forward else [],
        "threshold": threshold,
        "abstention": answered(evidence, threshold) if evidence and threshold is not None else None,
        "quick": built.quick,
        "columns": past.columns,
        "settings": timeline.settings.to_dict(),
        "notes": list(past.notes),
    }
    return Model.of(built.predictor, facts)


def provenance(rows: Corpus, target: int) -> dict[str, Any]:
    """What a model learned from, for which period, and with what."""
    calendar = rows.calendar
    return {
        "rows": len(rows),
        "periods": {calendar.name(period): size for period, size in rows.period_sizes.items()},
        "trained_through": calendar.name(int(rows.periods.max())),
        "target": None if calendar.kind == "none" else calendar.name(target),
        "libraries": {name: version(name) for name in LIBRARIES},
    }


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
