"""Unbounded time: neighbouring steps are joined, then neighbouring joint spaces, up to one space."""

from itertools import pairwise

import numpy as np

from morrow.alignment.join import Join, Space, fit_join
from morrow.alignment.subspace import Rows


def fit_tree(spaces: list[Space], size: int) -> list[list[Join]]:
    """The joins of each level. Join i of level l has the steps i to i + l + 1."""
    step_rows, levels = [len(space.groups) for space in spaces], []
    while len(spaces) > 1:
        levels.append([fit_join(source, target, size) for source, target in pairwise(spaces)])
        if len(spaces) == 2:
            break
        spaces = [_joint(join, spaces[at], spaces[at + 1], step_rows[at]) for at, join in enumerate(levels[-1])]
    return levels


def climb(levels: list[list[Join]], step: int, rows: Rows, groups: np.ndarray) -> np.ndarray:
    """One step's rows in the top space: a source while there is a later neighbour, and then part of the target."""
    for joins in levels:
        rows = Rows.all_of(joins[step].align(rows, groups) if step < len(joins) else joins[-1].target.apply(rows))
    return rows.matrix


def _joint(join: Join, source: Space, target: Space, oldest: int) -> Space:
    """The source's oldest step, and then the target. The source's other steps are in the target already."""
    aligned = join.align(source.rows.where(np.arange(oldest)), source.groups[:oldest])
    return Space(
        Rows.all_of(np.vstack([aligned, join.target.apply(target.rows)])),
        np.vstack([source.groups[:oldest], target.groups]),
        np.r_[source.anchors[:oldest], target.anchors],
        target.axes @ join.target.matrix,
    )
