"""What `auto` does after a break in the labels: it relabels the older rows, and validates on the newest ones.

The earlier folds are of no use for that, since their rows have the old labels or their models learned them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from morrow.backtesting.relabelling import Scorer, relabelled, with_fewer_before
from morrow.backtesting.selection import ValidationResults, loss_test, select
from morrow.backtesting.timeline import MAX_NEWEST, Fold, Timeline
from morrow.data.corpus import Corpus, codes
from morrow.drift_detection.breaks import Break, ForwardPredictions
from morrow.errors import listing
from morrow.executor import Local
from morrow.features.precomputed import Features
from morrow.metrics.scores import METRICS
from morrow.model.scores import Scores
from morrow.settings import Settings
from morrow.strategies.base import Situation

SPLITS = 2  # the newest half of the rows after a break is scored in this many parts, each from all rows before it
RATIOS = {"all": None, "more": 4.0, "fewer": 1.0}  # how many older rows to learn from, for each row after the break
UNCHANGED = "unchanged"  # the candidate that ignores the break
Z = 1.0  # the standard errors by which a candidate must beat relabelling all the older rows
MAX_COMPARED = 8000  # the most older rows that a candidate learns from while it is being compared
MIN_SHARE = 1e-4  # the smallest share of a successor that a manifest records


class AfterBreak(NamedTuple):
    fold: Fold  # the target, with its relabelled past and the folds that validate it
    facts: dict[str, Any]  # what a manifest and a report say about the break


def forward_predictions(results: ValidationResults) -> ForwardPredictions:
    """Join the probabilities of several folds, whose models may have different labels."""
    rows = results.rows
    names = sorted({*rows.label_names, *(name for _, scores in results.folds for name in scores.task.names)})
    probabilities, start = np.zeros((len(rows), len(names)), np.float32), 0
    for part, scores in results.folds:
        probabilities[start : start + len(part), codes(scores.task.names, names)] = scores.probabilities
        start += len(part)
    usable = np.flatnonzero(rows.labelled & probabilities.any(axis=1))
    order = usable[np.argsort(rows.times[usable], kind="stable")]
    return ForwardPredictions(names, rows.times[order], codes(rows.labels[order], names), probabilities[order])


def break_facts(found: Break, past: Corpus) -> dict[str, Any]:
    before, after = (
        set(past.take(side).label_names) for side in (~(past.times >= found.time), past.times >= found.time)
    )
    return {
        "time": f"{found.time.astype('datetime64[us]').item().isoformat()}Z",
        "date": str(found.time.astype("datetime64[D]")),
        "or_earlier": found.is_upper_bound,
        "stopped": [name for name in found.changed if name not in after],
        "changed": [name for name in found.changed if name in after],
        "started": sorted(after - before),
    }


def describe_break(facts: dict[str, Any]) -> str:
    kinds = {"stopped": "stopped", "changed": "changed meaning or split", "started": "started"}
    parts = [f"{listing(facts[key], 3)} {words}" for key, words in kinds.items() if facts[key]]
    return f"The labels changed on {'or before ' * facts['or_earlier']}{facts['date']}: {'; '.join(parts)}."


def after_break(
    found: Break, timeline: Timeline, target: int, features: Features, settings: Settings, is_slow: bool
) -> AfterBreak | None:
    """Decide how many older rows to learn from. Return None if the newest rows show that the break is best ignored.

    The candidates are compared with linear models whatever the learner, since each would need a fine-tuning of its own.
    """
    corpus, indices = timeline.corpus, timeline.past_indices(target)
    model = partial(linear_model, features, settings, target)

    def up_to_date(past: Corpus, until: np.datetime64 | None = None) -> Corpus:
        later = past.take(past.labelled & (past.times >= found.time))
        return relabelled(past, found.time, found.successors(until), model(later))

    splits = _newest_splits(corpus, indices, found.time)
    pasts = []
    for older, newer in splits:
        past = up_to_date(corpus.take(older), corpus.times[newer].min())
        fewer = {name: with_fewer_before(past, found.time, ratio) for name, ratio in RATIOS.items()}
        pasts.append(fewer | {UNCHANGED: corpus.take(older)})
    best = _best_candidate(model, pasts, [corpus.take(newer) for _, newer in splits], found.time) if splits else "all"
    if best == UNCHANGED:
        return None
    original = corpus.take(indices)
    past = with_fewer_before(up_to_date(original), found.time, RATIOS[best])
    if not past.can_be_learned:
        return None
    earlier = tuple(
        Fold(int(corpus.periods[newer[len(newer) // 2]]), f"newest-{target}-{number}", (older, newer), own[best])
        for number, ((older, newer), own) in enumerate(zip(splits, pasts, strict=True))
    )
    successors = {
        name: {each: round(share, 4) for each, share in shares.items() if share >= MIN_SHARE}
        for name, shares in found.successors().items()
    }
    facts = break_facts(found, original) | {
        "rows_after": int(np.sum(past.labelled & (past.times >= found.time))),
        "rows_before": int(np.sum(past.labelled & ~(past.times >= found.time))),
        "ratio": RATIOS[best],
        "successors": successors,
    }
    return AfterBreak(Fold(target, "after-break", past=past, earlier=earlier[-1:] if is_slow else earlier), facts)


def _newest_splits(corpus: Corpus, past: np.ndarray, time: np.datetime64) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the indices to learn from and to score. Rows with one timestamp stay together, so there may be none."""
    times = corpus.times[past]
    later = np.sort(times[corpus.labelled[past] & (times >= time)])
    held = min(len(later) // 2, MAX_NEWEST)
    starts = np.unique(later[len(later) - np.linspace(held, 0, SPLITS, endpoint=False).astype(int).clip(1)])
    bounds = [*starts[starts > later[0]], np.nanmax(times) + np.timedelta64(1, "s")]
    return [(past[times < start], past[(times >= start) & (times < end)]) for start, end in pairwise(bounds)]


def _best_candidate(
    fit: Callable[[Corpus], Scorer], pasts: Sequence[dict[str, Corpus]], scored: Sequence[Corpus], time: np.datetime64
) -> str:
    def capped(past: Corpus) -> Corpus:
        return with_fewer_before(past, time, MAX_COMPARED / np.sum(past.labelled & (past.times >= time)))

    def validate(_: None, name: str) -> ValidationResults:
        rows = [each.for_task("label") for each in scored]
        return ValidationResults([(part, fit(capped(own[name]))(part)) for own, part in zip(pasts, rows, strict=True)])

    distinct = {len(capped(pasts[-1][name])): name for name in reversed(RATIOS)}  # some candidates may be equal
    names = [*distinct.values(), UNCHANGED]
    results = dict(zip(names, Local().map(validate, None, names), strict=True))
    return select(results, "all", partial(loss_test, METRICS["error"], Z, True))[0]


def linear_model(features: Features, settings: Settings, target: int, past: Corpus) -> Scorer:
    """Fit the frozen learner's labels with its prior stacking weights, and return a function that scores rows."""
    from morrow.learners.frozen.fitted import FrozenModel
    from morrow.learners.frozen.stack import prior_weights

    model = FrozenModel.pooled(features, Situation(past.undated_as_oldest(), target, settings), settings)

    def scores(rows: Corpus) -> Scores:
        return model.scores(rows, target, spans=False).weighted(prior_weights(model.plan))

    return scores
