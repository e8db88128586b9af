from morrow.strategies.base import Plan, Situation, Strategy

SMALLEST = 1e-6  # old rows fade but stay, so that their labels can still be predicted


class Decay(Strategy):
    """Weights that halve every `half_life` periods."""

    name = "decay"

    def plan(self, situation: Situation) -> Plan:
        half_life = situation.settings.half_life or situation.recent
        return Plan((0.5 ** (situation.ages / half_life)).clip(SMALLEST))
