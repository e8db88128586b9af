"""Plans a chain through time: a run from scratch, and then steps that each add the rows of one or more periods.

The plan follows from the past's rows alone, and a longer past repeats the steps of a shorter one until it restarts.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from morrow.store import cache_entry
from morrow.strategies.base import Situation

RESTART_GROWTH = 2  # the chain starts afresh each time that the rows have grown by this factor
MIN_STEP_SHARE = 0.02  # a smaller share of new rows waits for more before the chain moves on, which bounds its length


def stages(situation: Situation) -> list[tuple[Situation, np.ndarray]]:
    """Return what is known at each stage of the chain, with a mask of the rows that the stage before did not have.

    The last stage is the whole past. It is the only one if the past has no earlier period to start from.
    """
    past, undated = situation.past, situation.undated
    dated = past.take(slice(undated, None))
    ends: list[int] = []
    for end in np.cumsum(list(dated.period_sizes.values())).tolist()[: None if undated else -1]:
        if not ends:
            ends = [end] if end >= situation.settings.min_rows and dated.take(slice(end)).can_be_learned else []
        elif end >= RESTART_GROWTH * ends[0] and end < len(dated):
            ends = [end]
        elif end - ends[-1] >= MIN_STEP_SHARE * end or end == len(dated):
            ends.append(end)

    found, before = [], 0
    for end in ends:
        earlier = replace(situation, past=dated.take(slice(end)), target=int(dated.periods[end - 1]) + 1, undated=0)
        found.append((earlier, np.arange(end) >= before))
        before = end
    # Undated rows may be later than any fold, so they come last, in a step of their own.
    indices = np.arange(len(past))
    return [*found, (situation, (indices < undated) | (indices >= undated + before))]


def chain_file(key: str) -> Path:
    """Return where the cache keeps the checkpoint of the run with this key."""
    return cache_entry("chains", f"{key}.pt")
