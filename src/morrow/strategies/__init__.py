"""Strategies are ways to use time in training. Listing one here adds it to the commands and the shared tests."""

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
ONLINE = "online"  # in a backtest, the model that learns from each label as it arrives
