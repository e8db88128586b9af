from morrow.adaptation.base import Case, Method
from morrow.model.predictor import Predictor


class Keep(Method):
    """Leaves the old model unchanged."""

    name = "keep"
    learns_labels = False
    builds_on_old = True

    def repair(self, case: Case) -> Predictor:
        return case.old
