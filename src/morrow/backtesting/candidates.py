"""Decides which strategies apply, and which of them `auto` can afford to compare."""

from collections.abc import Callable, Iterable, Sequence

from morrow.data.corpus import Corpus
from morrow.errors import InputError, listing, quote
from morrow.learners import LEARNERS
from morrow.learners.base import Cost, Learner
from morrow.strategies import AUTO, BLEND, POOLED, STRATEGIES

SHARING = (POOLED, "label-forecast", "replay", "finetune-recent")  # these continue from the pooled fit, so are cheap
PRIORITY = (*SHARING, "decay", "month-task", "weight-previous")  # next are those that seldom lose; others come last
BRANCHES = (POOLED, "label-forecast", "finetune-recent", "weight-previous", "weight-season", "month-task", "replay")
"""What `auto` compares on a chain. Each new month pays for all of them, so close variants of these are left out."""
DEFAULT_BUDGET = 10  # in minutes
CHAIN_BUDGET = 3  # a chain's default budget is at least this multiple of its cost, which covers the chain before it
CHAIN_FOLDS = 3  # with this many earlier folds on the target's own chain, the chain before it is not trained for more


def applicable(rows: Corpus, learner: Learner) -> list[str]:
    """Return the strategies that this data and learner allow, with `pooled` first."""
    return [name for name, each in STRATEGIES.items() if learner.supports(each) and not each.obstacle(rows)]


def require(name: str, rows: Corpus, learner: type[Learner]) -> None:
    """Refuse, with the reason, a strategy that is unknown or does not apply."""
    if name == AUTO:
        return
    if not (strategy := STRATEGIES.get(name)):
        raise InputError(f"There is no strategy {quote(name)}. Use one of {listing([*STRATEGIES, AUTO], 20)}.")
    if not learner.supports(strategy):
        other = next(each.name for each in LEARNERS.values() if each.supports(strategy))
        raise InputError(f"The strategy {name} needs --learner {other}.")
    if obstacle := strategy.obstacle(rows):
        raise InputError(f"The strategy {name} {obstacle}")


def contenders(past: Corpus, learner: Learner) -> list[str]:
    """Return the strategies that `auto` compares if it can afford to. `blend`, where it applies, contains the rest."""
    names = applicable(past, learner)
    if learner.is_chained:
        return [name for name in names if name in BRANCHES]
    return [POOLED, BLEND] if BLEND in names else names


def budget_seconds(minutes: float | None, pooled: Cost, learner: Learner) -> float:
    if minutes is not None:
        return 60 * minutes
    return max(60 * DEFAULT_BUDGET, CHAIN_BUDGET * total_seconds([pooled]) * learner.is_chained)


def total_seconds(costs: Iterable[Cost]) -> float:
    """Return the planned seconds of several models, in which a run that they share counts once."""
    return sum({run: seconds for cost in costs for run, seconds in cost.items()}.values())


def on_own_chain(folds: Sequence[int], target: int, cost: Callable[[str, int], Cost]) -> Sequence[int]:
    """Return the folds whose models share a run with the target's, or all folds if those are too few."""
    own = [fold for fold in folds if cost(POOLED, fold).keys() & cost(POOLED, target).keys()]
    return own if len(own) >= CHAIN_FOLDS else folds


def affordable(
    names: Sequence[str], folds: Sequence[int], target: int, cost: Callable[[str, int], Cost], seconds: float
) -> tuple[list[str], list[int]]:
    """Return the strategies and the earlier folds to compare them on, leaving enough time to train the winner.

    The budget goes first to as many strategies as fit on the latest fold, and what is left goes to older folds.
    Whatever adds nothing to the cost of the target's `pooled` model fits any budget.
    """
    seconds = max(seconds, total_seconds([cost(POOLED, target)])) + 1e-6

    def fits(chosen: list[str], used: Sequence[int]) -> bool:
        comparing = [cost(name, fold) for name in chosen for fold in used]
        return all(total_seconds([*comparing, cost(name, target)]) <= seconds for name in chosen)

    chosen = [POOLED]
    for name in dict.fromkeys([*PRIORITY, *names]):
        if folds and name in names and name != POOLED and fits([*chosen, name], folds[-1:]):
            chosen.append(name)
    used = 0
    while used < len(folds) and fits(chosen, folds[-used - 1 :]):
        used += 1
    return chosen, list(folds[len(folds) - used :])
