"""Sequential subspace alignment (Bjerva, Kouw and Augenstein, 2020), as scikit-learn style estimators."""

from morrow.alignment.estimators import ClassAlignment, ClusteredAlignment, SubspaceAlignment

__all__ = ["ClassAlignment", "ClusteredAlignment", "SubspaceAlignment"]
