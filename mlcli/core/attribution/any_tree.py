"""TreeSHAP for trees of any shape, in one visit to each node, for a block of rows side by side.

Along a path, let a column's `passed` be 1 if the row passed all its tests so far and 0 otherwise, and its `share` the
product of their training shares. The path is taken with the chance `product` of t * passed + (1 - t) * share over
its columns. Knowing a column multiplies a leaf's part by `gain` = (passed - share) / (t * passed + (1 - t) * share).
Each edge credits its column with the change in gain, times the parts of all the leaves below it.
"""

from typing import NamedTuple, Self

import numpy as np

from mlcli.core.arrays import Array
from mlcli.core.kernel import kernel

LANES = 64


class Nodes(NamedTuple):
    feature: Array
    threshold: Array
    gap_right: Array
    left: Array
    value: Array
    share: Array  # of the parent's training weight


class Path(NamedTuple):
    """From the root, level 0, to the node being visited."""

    node: Array
    earlier: Array  # the last level above whose edge tested the same column, or 0
    share: Array
    passed: Array  # levels x rows
    product: Array  # levels x points x rows
    below: Array  # levels x points x rows: the sum of product x value over the leaves visited under the node
    leaf: Array  # rows

    @classmethod
    def of(cls, depth: int, points: int, rows: int) -> Self:
        levels = depth + 1
        places, sums = np.zeros((2, levels), np.int64), np.ones((2, levels, points, rows))
        return cls(*places, np.ones(levels), np.ones((levels, rows)), *sums, np.empty(rows))


@kernel
def add_effects(
    nodes: Nodes,
    roots: Array,
    points: Array,
    weights: Array,
    columns: Array,
    direction: Array,
    path: Path,
    effects: Array,
) -> None:
    """`columns` and `effects` are columns x rows, and `direction` is outputs x rows."""
    for root in roots:
        level, path.node[0] = 0, root
        while True:
            while nodes.left[path.node[level]] != path.node[level]:
                level += 1
                path.node[level] = nodes.left[path.node[level - 1]]
                _descend(nodes, points, columns, path, level)
            _reach_leaf(nodes.value[path.node[level]], direction, path, level)
            while level and path.node[level] != nodes.left[path.node[level - 1]]:
                _climb(points, weights, path, level, 1.0, effects[nodes.feature[path.node[level - 1]]])
                level -= 1
            if not level:
                break
            _climb(points, weights, path, level, 0.0, effects[nodes.feature[path.node[level - 1]]])
            path.node[level] += 1
            _descend(nodes, points, columns, path, level)


@kernel
def _descend(nodes: Nodes, points: Array, columns: Array, path: Path, level: int) -> None:
    parent, earlier = path.node[level - 1], level - 1
    while earlier and nodes.feature[path.node[earlier - 1]] != nodes.feature[parent]:
        earlier -= 1
    path.earlier[level] = earlier
    step, share_before = nodes.share[path.node[level]], path.share[earlier]
    share = path.share[level] = share_before * step
    values, passed, passed_before = columns[nodes.feature[parent]], path.passed[level], path.passed[earlier]
    threshold, gap_right, is_right = (
        nodes.threshold[parent],
        nodes.gap_right[parent],
        path.node[level] != nodes.left[parent],
    )
    for row in range(len(values)):
        right = (values[row] > threshold) | ((values[row] != values[row]) & gap_right)
        passed[row] = passed_before[row] * (right == is_right)
    for point in range(len(points)):
        t = points[point]
        # The column's factor replaces its earlier one: for a row that passes, that fails here, or that failed above.
        inverse = 1 / (t + (1 - t) * share_before)
        if_passed, if_passed_before = t * inverse, (1 - t) * share * inverse - step
        above, product = path.product[level - 1, point], path.product[level, point]
        for row in range(len(values)):
            product[row] = above[row] * (step + if_passed_before * passed_before[row] + if_passed * passed[row])


@kernel
def _reach_leaf(value: Array, direction: Array, path: Path, level: int) -> None:
    leaf = path.leaf
    for row in range(len(leaf)):
        leaf[row] = 0.0
    for output in range(len(value)):
        amount = value[output]
        if amount:  # most classes are absent from a deep leaf
            for row in range(len(leaf)):
                leaf[row] += amount * direction[output, row]
    for point in range(path.below.shape[1]):
        product, below = path.product[level, point], path.below[level, point]
        for row in range(len(leaf)):
            below[row] = product[row] * leaf[row]


@kernel
def _climb(points: Array, weights: Array, path: Path, level: int, kept: float, effects: Array) -> None:
    """Credit the edge above `level`, and hand its leaves to the parent, whose sum a left child starts afresh."""
    share, share_before = path.share[level], path.share[path.earlier[level]]
    passed, passed_before = path.passed[level], path.passed[path.earlier[level]]
    for point in range(len(points)):
        t = points[point]
        # gain = -1 / (1 - t) + passed / ((1 - t) * (t + (1 - t) * share)), and the first term cancels in the change.
        now = weights[point] / ((1 - t) * (t + (1 - t) * share))
        before = weights[point] / ((1 - t) * (t + (1 - t) * share_before))
        below, parent = path.below[level, point], path.below[level - 1, point]
        for row in range(len(effects)):
            effects[row] += below[row] * (now * passed[row] - before * passed_before[row])
            parent[row] = kept * parent[row] + below[row]
