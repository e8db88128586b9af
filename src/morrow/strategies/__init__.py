"""Strategies: ways to use time in training. Listing one here enrols it in the command and the tests."""

from morrow.data.corpus import Corpus
from morrow.errors import InputError, listing, quote
from morrow.strategies.base import Strategy
from morrow.strategies.blend import Blend
from morrow.strategies.decay import Decay
from morrow.strategies.finetune_recent import FinetuneRecent
from morrow.strategies.label_forecast import LabelForecast
from morrow.strategies.month_invariant import MonthInvariant
from morrow.strategies.month_task import MonthTask
from morrow.strategies.month_token import MonthToken
from morrow.strategies.pooled import Pooled
from morrow.strategies.replay import Replay
from morrow.strategies.weight_both import WeightBoth
from morrow.strategies.weight_previous import WeightPrevious
from morrow.strategies.weight_season import WeightSeason
from morrow.strategies.window import Window

_LISTED = (
    Pooled,
    WeightPrevious,
    WeightSeason,
    WeightBoth,
    FinetuneRecent,
    MonthToken,
    MonthTask,
    MonthInvariant,
    Decay,
    Window,
    LabelForecast,
    Replay,
    Blend,
)
STRATEGIES: dict[str, Strategy] = {kind.name: kind() for kind in _LISTED}
POOLED = Pooled.name
BLEND = Blend.name
AUTO = "auto"


def applicable(corpus: Corpus, learner: str) -> list[str]:
    """The strategies that this data and learner allow, `pooled` first."""
    return [name for name, strategy in STRATEGIES.items() if not _obstacle(strategy, corpus, learner)]


def require(name: str, corpus: Corpus, learner: str) -> None:
    """Refuse, with the reason, a strategy that is unknown or that does not apply."""
    if name == AUTO:
        return
    if name not in STRATEGIES:
        raise InputError(f"There is no strategy {quote(name)}. Use one of {listing([*STRATEGIES, AUTO], 20)}.")
    if obstacle := _obstacle(STRATEGIES[name], corpus, learner):
        raise InputError(f"The strategy {name} {obstacle}")


def _obstacle(strategy: Strategy, corpus: Corpus, learner: str) -> str | None:
    if learner not in strategy.learners:
        return f"needs --learner {strategy.learners[0]}."
    if corpus.calendar.kind == "none" and strategy.name != POOLED:
        return "needs rows with times. Name their column with --time-col, or use pooled."
    if strategy.needs_season and not corpus.calendar.seasons:
        return "needs a season, and years and named periods have none. Use a shorter --period or weight-previous."
    if strategy.needs_labels and not corpus.label_names:
        return "needs rows with labels. Use another strategy for spans alone."
    return None
