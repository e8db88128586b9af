import numpy as np

from morrow.adaptation.base import Case
from morrow.adaptation.points import Learn, Points, PointsMethod
from morrow.model.heads import WordHead

SHARPNESS = 20.0  # logits for a squared distance of twice the vectors' variance
ABSENT = -1e4  # the logit of a class without a row, such as the inside tag of a slot that is always one word


class Centroid(PointsMethod):
    """The nearest mean of the newly labelled rows. A class without any keeps the history's mean."""

    name = "centroid"
    needs_labels = True

    def fit(self, case: Case, points: Points, learn: Learn) -> WordHead:
        return nearest_mean(points)


def nearest_mean(points: Points) -> WordHead:
    centre, means = points.vectors.mean(axis=0), np.zeros((points.size, points.vectors.shape[1]))
    seen = np.unique(points.classes[points.classes >= 0])
    for each in seen:
        own = points.classes == each
        means[each] = points.vectors[own & points.new if points.new[own].any() else own].mean(axis=0) - centre
    scale = SHARPNESS / max(points.vectors.var(axis=0).sum(), 1e-9)
    bias = np.full(points.size, ABSENT)
    bias[seen] = -scale * (means * (centre + means / 2)).sum(axis=1)[seen]
    return WordHead.over_vectors(scale * means.T, bias)
