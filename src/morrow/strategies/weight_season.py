from morrow.strategies.base import Plan, Situation, Strategy
from morrow.strategies.weighting import weighted


class WeightSeason(Strategy):
    """More weight on the target's place in earlier years (Gaspers et al., section 3.3)."""

    name = "weight-season"
    needs_season = True

    def plan(self, situation: Situation) -> Plan:
        return weighted(situation, previous=False, season=True)
