"""Aligns one source with one target: as a whole, class by class, or cell by cell."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morrow.alignment.subspace import Affine, Rows, principal

LEAST_CELL = 5  # rows that a (class, cluster) cell needs on each side; a class needs one


class Space(NamedTuple):
    """Rows in some coordinates."""

    rows: Rows
    groups: np.ndarray  # [rows, 2]: class and cluster, each -1 where there is none
    anchors: np.ndarray  # the rows whose mean is their class's centre
    axes: np.ndarray  # [embedding, coordinates]: where the coordinates point in the original embedding


@dataclass(frozen=True, eq=False)
class Join:
    target: Affine
    sources: dict[tuple[int, ...], Affine]  # for (), each (class,) and each (class, cluster) that has a map

    def align(self, rows: Rows, groups: np.ndarray) -> np.ndarray:
        """Source rows in the target's coordinates, each by the finest map that its group has."""
        result = np.empty((len(rows.which), self.target.matrix.shape[1]), self.target.matrix.dtype)
        for group, inside in _members(groups):
            key = next(key for key in (group, group[:1], ()) if key in self.sources)
            result[inside] = self.sources[key].apply(rows.where(inside))
        return result


def fit_join(source: Space, target: Space, size: int) -> Join:
    """Equations 1 and 2 of the paper.

    A group goes onto its own source components, across by `M = Cs' Ct`, and back out through its target
    components into the target's shared basis. Each component so appears twice, and its sign cancels.
    """
    shared = principal(target.rows, size)
    shared = shared._replace(matrix=np.pad(shared.matrix, [(0, 0), (0, size - shared.matrix.shape[1])]))
    bridge = source.axes.T @ target.axes

    def through(ours: Rows, theirs: Affine, centre: np.ndarray) -> Affine:
        own = principal(ours, size)
        across = own.matrix.T @ bridge @ theirs.matrix
        matrix = own.matrix @ (across @ (theirs.matrix.T @ shared.matrix))
        return Affine(own.origin, matrix, (centre - shared.origin) @ shared.matrix)

    sources: dict[tuple[int, ...], Affine] = {(): through(source.rows, shared, shared.origin)}
    for depth, least in ((1, 1), (2, LEAST_CELL)):
        in_source = dict(_members(source.groups[:, :depth]))
        for key, inside in _members(target.groups[:, :depth]):
            if -1 not in key and min(len(inside), len(in_source.get(key, ()))) >= least:
                theirs, anchors = principal(target.rows.where(inside), size), inside[target.anchors[inside]]
                centre = target.rows.where(anchors).mean() if 0 < len(anchors) < len(inside) else theirs.origin
                sources[key] = through(source.rows.where(in_source[key]), theirs, centre)
    return Join(shared, sources)


def _members(groups: np.ndarray) -> list[tuple[tuple[int, ...], np.ndarray]]:
    """Each distinct row of `groups`, with the places where it stands."""
    if not len(groups):
        return []
    keys = np.ravel_multi_index(tuple(groups.T + 1), tuple(groups.max(axis=0) + 2))
    order = np.argsort(keys, kind="stable")
    return [(tuple(groups[own[0]].tolist()), own) for own in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)]
