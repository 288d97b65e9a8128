"""Exact Shapley values of a forest (TreeSHAP).

The game: a column that is known sends the row down its own branch, and one that is not sends it down both, in the
shares of the training weight. Let each column be known with probability t. A column's Shapley value is the gain from
knowing it, integrated over t from 0 to 1 (Owen's formula). That gain is a polynomial in t of a degree below the number
of columns on a path, so Gauss-Legendre quadrature with half as many points is exact.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from mlcli.core import parallel
from mlcli.core.arrays import Array
from mlcli.core.attribution import any_tree, symmetric
from mlcli.core.trees.forest import Forest
from mlcli.stored import require

TABLE_CELLS = 1 << 20  # tables are made for a batch of trees at a time, so that they stay in the cache
VISITS = 1 << 18  # nodes in one call of a kernel


class Rule(NamedTuple):
    points: Array
    weights: Array


class TreeShap:
    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self.share, self.base, self.depth = _survey(forest)
        self.symmetric, self.other_roots = symmetric.find(forest, self.share)

    def effects(self, columns: Array, direction: Array) -> Array:
        """Columns x rows: the Shapley values of each row's outputs, summed with the weights in its `direction`."""
        require(self.forest.feature.max(initial=0) < max(len(columns), 1), "tree features")
        columns, direction = np.ascontiguousarray(columns, np.float64), np.ascontiguousarray(direction, np.float64)
        effects = np.zeros(columns.shape)
        for trees in self.symmetric:
            count, depth = trees.feature.shape
            batch = max(TABLE_CELLS // (depth * 2**depth * direction.shape[1]), 1)
            for start in range(0, count, batch):
                self._add_symmetric(trees.take(slice(start, start + batch)), columns, direction, effects)
        if len(self.other_roots) and len(columns):
            self._add_others(columns, direction, effects)
        return effects

    def _add_symmetric(self, trees: symmetric.Trees, columns: Array, direction: Array, effects: Array) -> None:
        count, depth = trees.feature.shape
        tables, rule = np.zeros((count, depth, 2**depth, direction.shape[1])), _rule(depth)

        def tabulate(part: slice) -> None:
            symmetric.tabulate(trees.take(part), *rule, symmetric.Scratch.of(depth), tables[part])

        def look_up(rows: slice) -> None:
            patterns = np.empty(rows.stop - rows.start, np.uint32)
            symmetric.look_up(trees, tables, columns, direction, rows.start, patterns, effects)

        parallel.over_rows(tabulate, count, -(-count // 4))
        parallel.over_rows(look_up, columns.shape[1], 1024)

    def _add_others(self, columns: Array, direction: Array, effects: Array) -> None:
        forest, rule = self.forest, _rule(min(self.depth, len(columns)))
        nodes = any_tree.Nodes(
            forest.feature, forest.threshold, forest.gap_right, forest.left, forest.value, self.share
        )
        batches = np.array_split(self.other_roots, min(len(forest.left) // VISITS + 1, len(self.other_roots)))

        def visit(rows: slice) -> None:
            path = any_tree.Path.of(self.depth, len(rule.points), rows.stop - rows.start)
            block = np.ascontiguousarray(columns[:, rows])
            weights, found = np.ascontiguousarray(direction[rows].T), np.zeros(block.shape)
            for roots in batches:
                any_tree.add_effects(nodes, roots, *rule, block, weights, path, found)
            effects[:, rows] += found

        parallel.over_rows(visit, columns.shape[1], any_tree.LANES)


def _survey(forest: Forest) -> tuple[Array, Array, int]:
    """Each node's share of its parent's weight, the forest's expected sums, and its depth."""
    share, base = np.ones(len(forest.left)), np.zeros(forest.value.shape[1])
    nodes, reach, depth, visited = forest.roots, np.ones(len(forest.roots)), 0, 0
    while True:
        visited += len(nodes)
        require(visited <= len(share), "trees, which share nodes")
        left = forest.left[nodes]
        inner = left != nodes
        base += reach[~inner] @ forest.value[nodes[~inner]]
        if not inner.any():
            return share, base, depth
        left, reach = left[inner], reach[inner]
        total = forest.cover[left].astype(np.float64) + forest.cover[left + 1]
        to_left = np.divide(forest.cover[left], total, out=np.full(len(left), 0.5), where=total > 0)
        share[left], share[left + 1] = to_left, 1 - to_left
        nodes = np.column_stack([left, left + 1]).ravel()
        reach, depth = np.repeat(reach, 2) * share[nodes], depth + 1


@cache
def _rule(players: int) -> Rule:
    """Gauss-Legendre quadrature on (0, 1), exact below this degree, by the Golub-Welsch eigenproblem."""
    k = np.arange(1, max(-(-players // 2), 1))
    points, vectors = np.linalg.eigh(np.diag(k / np.sqrt(4.0 * k * k - 1), -1))
    return Rule((points + 1) / 2, vectors[0] ** 2)
