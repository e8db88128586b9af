"""`train` fits the model for the period after the data."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from morrow.backtesting.backtester import Backtester
from morrow.backtesting.cascade import Cascade, fit_cascade, is_worth_trying
from morrow.backtesting.forecast import forecast, track_record
from morrow.backtesting.selection import ValidationResults
from morrow.backtesting.strategy_selection import Choice
from morrow.backtesting.threshold import answered, is_reachable, threshold_for
from morrow.backtesting.timeline import Timeline
from morrow.data.corpus import Corpus
from morrow.data.select import require_labels
from morrow.errors import InputError, count
from morrow.learners.base import Holdout
from morrow.model.learned import LearnedRows
from morrow.model.manifest import Manifest, provenance
from morrow.model.model import Model
from morrow.model.predictor import Predictor
from morrow.progress import note
from morrow.settings import Settings
from morrow.workflows.abstaining import with_inherited_threshold
from morrow.workflows.entities import training_entities
from morrow.workflows.setup import backtester_for, encoder_selection, read_history


def train(data: Any, settings: Settings, replaced: Manifest | None = None) -> Model:
    """Return the trained model. `replaced` is the manifest of the model that it will overwrite, if any."""
    corpus = read_history(data, settings)
    if corpus.label_names:
        settings = with_inherited_threshold(settings, replaced)
    target, entities = _target(corpus, settings), training_entities(corpus, settings)
    timeline, selection = Timeline(corpus, settings, target), encoder_selection(corpus, settings, [settings.strategy])
    past = corpus.take(timeline.past_indices(target))
    _note_rows(corpus, past, target)
    if (settings.abstain or settings.target_precision) and not past.label_names:
        raise InputError("A threshold applies to labels, and this data has none. Leave out the threshold.")
    if settings.target_precision and not (timeline.earlier_folds(target) or timeline.split_by_time(target)):
        threshold_for(None, settings.target_precision)  # raises its error now, before the slow training
    encoder = selection.choose(timeline.past(target))
    backtester = backtester_for(timeline, replace(settings, encoder=encoder.name))
    backtester.prepare([settings.strategy], [target], scored=False)
    choice = backtester.choose(settings.strategy, target)
    results = backtester.forward_test(choice.strategy, choice.fold, required=bool(settings.target_precision))
    threshold = threshold_for(results, settings.target_precision) if settings.target_precision else settings.abstain
    fitted, weights = backtester.fit(choice.strategy, choice.fold)
    predictor = fitted.predictor(weights)
    backtester.finish()
    served = results
    cascade = _cascade(backtester, choice, results, predictor, partial(fitted.holdout, predictor, weights))
    if cascade and results:
        served = ValidationResults(cascade.scored)
        threshold = threshold_for(served, settings.target_precision) if settings.target_precision else threshold

    facts = provenance(past, target) | Manifest(
        learner=backtester.learner.name,
        encoder=encoder.facts,
        task=past.task,
        strategy=choice.strategy,
        strengths=weights.tolist() if len(weights) > 1 else None,
        backtest={"metric": timeline.metric, **choice.facts},
        label_break=choice.label_break,
        expected=_forecast(backtester, results, choice),
        record=track_record(results) if results else [],
        threshold=threshold,
        abstention=answered(served, threshold),
        quick=cascade.check if cascade else None,
        columns=past.columns,
        settings=backtester.settings.to_dict(),
        notes=past.notes_to_save,
    )
    learned = LearnedRows.of(past.followed_by(*filter(None, [backtester.learner.dev])))
    return Model.of(cascade.predictor if cascade else predictor, facts, learned).with_list(entities)


def _cascade(
    backtester: Backtester,
    choice: Choice,
    results: ValidationResults | None,
    model: Predictor,
    hold_out: Callable[[], Holdout | None],
) -> Cascade | None:
    """Set the margin on the forward test's `results`, or else on `hold_out()`. It must keep any precision target."""
    timeline, settings = backtester.timeline, backtester.settings
    if settings.exact or not is_worth_trying(model):
        return None
    if results:
        pairs = zip(results.origins, results.folds, strict=True)
        holdouts = [Holdout(timeline.situation(fold), *scored) for fold, scored in pairs]
    else:
        holdouts = [*filter(None, [hold_out()])]
    cascade = fit_cascade(model, timeline.situation(choice.fold), choice.strategy, holdouts, settings)
    if cascade and settings.target_precision:
        return cascade if is_reachable(ValidationResults(cascade.scored), settings.target_precision) else None
    return cascade


def _target(corpus: Corpus, settings: Settings) -> int:
    """Return the period to train for. Rows that would not be labelled by then are not part of its past."""
    if settings.target is None:
        return Timeline(corpus, settings).last_target
    target = corpus.calendar.find(settings.target, "--target")
    if not len(Timeline(corpus, settings).past_indices(target)):
        raise InputError(f"{corpus.source} has no rows before --target {settings.target}. Give a later one.")
    require_labels(Timeline(corpus, settings, target).past(target))
    return target


def _note_rows(corpus: Corpus, past: Corpus, target: int) -> None:
    if later := len(corpus) - len(past):
        note(f"Left out {count(later, 'row')} that would not be labelled by {corpus.calendar.name(target)}.")
    if undated := int(past.undated.sum()):
        note(f"Counting {count(undated, 'row')} without a time among the oldest.")


def _forecast(backtester: Backtester, results: ValidationResults | None, choice: Choice) -> dict[str, Any] | None:
    """Return the score forecast, or else print a note that says why there is none."""
    timeline, target = backtester.timeline, choice.fold.period
    if (later := target - timeline.settings.gap - 1 - timeline.through(target)) > 0:
        periods = count(later, timeline.corpus.calendar.unit)
        why = f"the target is {periods} after the next one. A backtest shows how the score changes with a model's age."
    elif results:
        return forecast(backtester, choice, results)
    elif choice.label_break:
        why = "all the rows since the labels changed have one time, so none could be held out."
    elif backtester.earlier_folds(target):
        why = "no model was tested on a later period. A backtest does that, and so does auto with a larger --budget."
    else:
        why = "no similar model was tested on later rows. Use evaluate once later rows have labels."
    note(f"There is no forecast of the score, since {why}")
    return None
