import numpy as np

from morrow.strategies.base import Plan, Situation, Strategy

SMALLEST = 1e-6  # old rows fade but stay, so that their labels can still be predicted


class Decay(Strategy):
    """Weights that halve every `half_life` periods."""

    name = "decay"

    def plan(self, situation: Situation) -> Plan:
        return Plan(fading(situation, self.half_life(situation)))

    @staticmethod
    def half_life(situation: Situation) -> float:
        return situation.settings.half_life or situation.recent


def fading(situation: Situation, half_life: float) -> np.ndarray:
    return (0.5 ** (situation.ages / half_life)).clip(SMALLEST)
