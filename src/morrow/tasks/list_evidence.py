"""Weighs the matches of an entity list. A bonus of b multiplies the CRF's odds of exactly that span by exp(b)."""

import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from morrow.tasks.crf import Position
from morrow.tasks.gazetteer import Match

BONUS_PER_CHARACTER, MAX_BONUS = 0.4, 10.0  # a longer value is less likely to match by chance
PATTERN_BONUS = 3.0  # the length of a pattern's match says nothing about how specific the pattern is
# A value in familiar wording often matches by chance, and the model can judge it alone. So it earns a small share of
# the bonus, which grows to the whole as the share of its n-grams that are unknown reaches the second number.
MIN_SHARE, FULL_AT_UNKNOWN = 0.15, 0.3
HOPELESS = 8.0  # a match that costs this much more than its bonus is left out, which saves most of the time


def bonuses_for(
    matches: Sequence[Sequence[Match]], emissions: np.ndarray, unknown_share: Callable[[str], float] | None = None
) -> dict[Position, float]:
    """Return the bonuses for the matches in a batch of texts, whose emissions are [texts, words, tags].

    `unknown_share` gives the share of a value's n-grams that were not common in training, if the model can tell.
    """
    bonuses: dict[Position, float] = {}
    if not any(matches):
        return bonuses
    costs = emissions.max(axis=2, keepdims=True) - emissions  # of each tag, against the word's best one
    for text, own in enumerate(matches):
        for first, last, slots, key, _ in own:
            base = _bonus(key)
            for slot in slots:
                bonus, cost = base, costs.item(text, first, 2 * slot + 1)
                if first < last:
                    cost, refund = _cost_and_refund(costs[text, :, 2 * slot + 1 : 2 * slot + 3], first, last)
                    bonus += refund
                if key and unknown_share and cost - bonus < HOPELESS:
                    bonus *= MIN_SHARE + (1 - MIN_SHARE) * min(1.0, unknown_share(key) / FULL_AT_UNKNOWN)
                if cost - bonus < HOPELESS and bonus > bonuses.get(position := (text, first, last, slot), 0.0):
                    bonuses[position] = bonus
    return bonuses


def _bonus(key: str) -> float:
    """A Chinese, Japanese or Korean character says about as much as three letters."""
    wide = 0 if key.isascii() else sum(unicodedata.east_asian_width(each) == "W" for each in key)
    return min(BONUS_PER_CHARACTER * (len(key) + 2 * wide), MAX_BONUS) if key else PATTERN_BONUS


def _cost_and_refund(costs: np.ndarray, first: int, last: int) -> tuple[float, float]:
    """Return the cost of a match of several words, and how much of it to refund. `costs` is [words, (B, I)].

    The match pays only for the word that fits the slot best. So the model judges whether the slot fits, and the list
    says how far the name goes. A model that has seen only one-word names can be sure that "Philips Hue Go" ends after
    "Philips", by a margin that no fixed bonus could overcome without also making a name of every listed word.

    A short name often occurs inside a longer one. So there is no refund if the match would cut a span of its slot,
    that is, if I is the best tag of its first word or of the next one. The refund fades in over a cost of 1, because a
    step could make a tiny change in the emissions flip a decision that has a large margin.
    """
    own = costs[first : last + 1].tolist()
    cost = own[0][0] + sum(inside for _, inside in own[1:])
    at_cuts = [costs.item(word, 1) for word in (first, last + 1) if 0 < word < len(costs)]
    return cost, (cost - min(map(min, own))) * min([1.0, *at_cuts])
