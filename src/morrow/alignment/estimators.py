"""The estimators. `steps` gives each row's time step; the latest is the target, and all others are sources."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.validation import check_is_fitted, validate_data

from morrow.alignment.join import Space
from morrow.alignment.subspace import Rows
from morrow.alignment.tree import climb, fit_tree
from morrow.errors import InputError, listing


class SubspaceAlignment(BaseEstimator):
    """Unsupervised alignment (Fernando et al., 2013). With more than two steps, over the paper's binary tree.

    The tree takes T(T-1)/2 alignments, so history is merged evenly into at most `max_steps` steps.
    """

    def __init__(self, n_components: int = 100, *, max_steps: int = 8) -> None:
        self.n_components = n_components
        self.max_steps = max_steps

    def fit(self, X: Any, y: Any = None, *, steps: Any) -> Self:
        self._fit(validate_data(self, X, dtype=[np.float64, np.float32]), y, steps)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, steps: Any) -> np.ndarray:
        X = validate_data(self, X, dtype=[np.float64, np.float32], ensure_all_finite=False)  # the means show it
        return self._transform(X, *self._fit(X, y, steps))

    def transform(self, X: Any, y: Any = None, *, steps: Any = None) -> np.ndarray:
        """Rows in the joint space. Without `steps` they are target rows, whose labels are never looked at."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        places = self._places(np.full(len(X), self.steps_[-1]) if steps is None else _column(steps, X, "steps"))
        return self._transform(X, places, self._groups(X, y))

    def _fit(self, X: np.ndarray, y: Any, steps: Any) -> tuple[np.ndarray, np.ndarray]:
        steps = _column(steps, X, "steps")
        if self.n_components < 1 or self.max_steps < 2 or len(np.unique(steps)) < 2:
            raise InputError("Alignment needs two steps or more, in steps and in max_steps, and one component or more.")
        self.steps_ = np.unique(steps)
        places = self._places(steps)
        in_target = places == places.max()
        self.n_components_ = max(1, min(self.n_components, X.shape[1], int(in_target.sum()) - 1))
        groups, anchors = self._fit_groups(X, y, in_target)
        axes = np.eye(X.shape[1], dtype=X.dtype)
        members = [np.flatnonzero(places == place) for place in range(places.max() + 1)]
        spaces = [Space(Rows(X, own), groups[own], anchors[own], axes) for own in members]
        self.joins_ = fit_tree(spaces, self.n_components_)
        return places, groups

    def _places(self, steps: np.ndarray) -> np.ndarray:
        """Each row's step after merging. Anything later than the fitted steps is the target."""
        earlier = len(self.steps_) - 1
        return np.searchsorted(self.steps_, steps).clip(max=earlier) * min(earlier, self.max_steps - 1) // earlier

    def _fit_groups(self, X: np.ndarray, y: Any, in_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class and cluster, and whether it counts toward its class's centre."""
        return self._groups(X, y), np.ones(len(X), bool)

    def _groups(self, X: np.ndarray, y: Any) -> np.ndarray:
        return np.full((len(X), 2), -1)

    def _transform(self, X: np.ndarray, places: np.ndarray, groups: np.ndarray) -> np.ndarray:
        result = np.empty((len(X), self.n_components_), X.dtype)
        for place in np.unique(places):
            own = np.flatnonzero(places == place)
            result[own] = climb(self.joins_, place, Rows(X, own), groups[own])
        return result


class ClassAlignment(SubspaceAlignment):
    """Semi-supervised alignment, class by class. In `y`, None, NaN and -1 mean unlabelled.

    Unlabelled target rows borrow the label of the nearest labelled one. A source class is centred on that
    whole target class, as in the paper, or with `centre="labelled"` on its labelled rows alone. A class with
    no labelled target row is aligned without supervision.
    """

    def __init__(
        self, n_components: int = 100, *, max_steps: int = 8, centre: Literal["class", "labelled"] = "class"
    ) -> None:
        super().__init__(n_components, max_steps=max_steps)
        self.centre = centre

    def _fit_groups(self, X: np.ndarray, y: Any, in_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.centre not in ("class", "labelled"):
            raise InputError(f"centre cannot be {self.centre!r}. Use one of {listing(['class', 'labelled'])}.")
        labels = _column(y, X, "y", object).tolist()
        self.classes_ = sorted({label for label in labels if not (label is None or label == -1 or label != label)})
        groups = self._groups(X, y)
        known = groups[:, 0] >= 0
        seeds, rest = in_target & known, in_target & ~known
        if not seeds.any():
            raise InputError("The latest step has no labelled row. Label a few, or use SubspaceAlignment.")
        if rest.any():
            groups[rest, 0] = groups[seeds, 0][pairwise_distances_argmin(X[rest], X[seeds])]
        return groups, seeds if self.centre == "labelled" else np.ones(len(X), bool)

    def _groups(self, X: np.ndarray, y: Any) -> np.ndarray:
        groups = super()._groups(X, y)
        if y is not None:
            place = {label: index for index, label in enumerate(self.classes_)}
            groups[:, 0] = [place.get(label, -1) for label in _column(y, X, "y", object)]
        return groups


class ClusteredAlignment(ClassAlignment):
    """Alignment by class and k-means cluster of the original space; by class alone where a cell is too small."""

    def __init__(
        self,
        n_components: int = 100,
        *,
        max_steps: int = 8,
        centre: Literal["class", "labelled"] = "class",
        n_clusters: int = 5,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(n_components, max_steps=max_steps, centre=centre)
        self.n_clusters = n_clusters
        self.random_state = random_state

    def _fit_groups(self, X: np.ndarray, y: Any, in_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.centres_ = KMeans(min(self.n_clusters, len(X)), random_state=self.random_state).fit(X).cluster_centers_
        return super()._fit_groups(X, y, in_target)

    def _groups(self, X: np.ndarray, y: Any) -> np.ndarray:
        groups = super()._groups(X, y)
        groups[:, 1] = pairwise_distances_argmin(X, self.centres_)
        return groups


def _column(values: Any, X: np.ndarray, name: str, kind: type | None = None) -> np.ndarray:
    column = np.asarray(values, kind)
    if column.shape != (len(X),):
        raise InputError(f"{name} has the shape {column.shape}. Give one value for each of the {len(X):,} rows.")
    return column
