"""TreeSHAP for symmetric trees, which ask one question a level.

A row's effects depend only on its pattern of answers, so a table of all 2^depth patterns serves every row. The table
is made by a butterfly, as in a fast Fourier transform: level by level from the bottom, the bit of the index that
names a branch becomes the bit that names the row's answer.
"""

from typing import NamedTuple, Self

import numpy as np

from mlcli.core.arrays import Array
from mlcli.core.kernel import kernel
from mlcli.core.trees.forest import Forest

DEEPEST = 10


class Trees(NamedTuple):
    """Symmetric trees of one depth."""

    feature: Array  # trees x levels, as are the next three
    threshold: Array
    gap_right: Array
    first: Array  # the first level that tests the same column, and so gets the column's whole effect
    right_share: Array  # trees x inner nodes, level by level
    value: Array  # trees x leaves x outputs

    def take(self, trees: slice) -> Self:
        return self._make(part[trees] for part in self)


class Scratch(NamedTuple):
    games: Array  # 2 x (1 + levels) x patterns: the game's value and the gain from each level, before and after a step
    right_share: Array  # levels x pairs of patterns
    bit: Array  # for a level whose column is tested more than once, that column's bit in `known`; otherwise 0

    @classmethod
    def of(cls, depth: int) -> Self:
        return cls(np.empty((2, depth + 1, 2**depth)), np.empty((depth, 2**depth // 2)), np.empty(depth, np.int64))


def find(forest: Forest, share: Array) -> tuple[list[Trees], Array]:
    """The symmetric trees, by depth, and the roots of the others."""
    found, others = [], []
    levels = [forest.roots[:, None]]  # the nodes of each level, for the trees that are symmetric so far
    while len(nodes := levels[-1]):
        left = forest.left[nodes]
        ended = (left == nodes).all(axis=1)
        if ended.any() and len(levels) > 1:  # a lone leaf has no effects
            found.append(_gather(forest, share, [level[ended] for level in levels]))
        alike = (left != nodes) & (len(levels) <= DEEPEST)
        for part in (forest.feature, forest.threshold, forest.gap_right):
            alike &= part[nodes] == part[nodes[:, :1]]
        going = alike.all(axis=1)
        others.append(levels[0][~going & ~ended, 0])
        children = np.stack([left[going], left[going] + 1], axis=2).reshape(-1, 2 * nodes.shape[1])
        levels = [*(level[going] for level in levels), children]
    return found, np.concatenate([forest.roots[:0], *others])


def _gather(forest: Forest, share: Array, levels: list[Array]) -> Trees:
    tests = np.column_stack([level[:, 0] for level in levels[:-1]])
    feature = forest.feature[tests]
    first = (feature[:, :, None] == feature[:, None, :]).argmax(axis=2)
    right_share = share[np.hstack([level[:, 1::2] for level in levels[1:]])]
    value = forest.value[levels[-1]].astype(np.float64)
    parts = feature, forest.threshold[tests], forest.gap_right[tests], first, right_share, value
    return Trees._make(map(np.ascontiguousarray, parts))


@kernel
def tabulate(trees: Trees, points: Array, weights: Array, scratch: Scratch, tables: Array) -> None:
    """Add to `tables`, trees x levels x patterns x outputs, the Shapley value of each level's column.

    The levels of a column that is tested more than once are known together, so both cases are gone through.
    """
    depth, bit, games = trees.feature.shape[1], scratch.bit, scratch.games
    for tree in range(len(tables)):
        cases = _prepare(trees.first[tree], trees.right_share[tree], scratch)
        for output in range(tables.shape[3]):
            for point in range(len(points)):
                t = points[point]
                for known in range(cases):
                    for leaf in range(games.shape[2]):
                        games[0, 0, leaf] = trees.value[tree, leaf, output]
                    _butterfly(t, known, scratch)
                    chance = weights[point]
                    for level in range(depth):
                        if bit[level] and trees.first[tree, level] == level:
                            chance *= t if known & bit[level] else 1 - t
                    for level in range(depth):
                        if trees.first[tree, level] == level:
                            game, weight = games[depth & 1, level + 1], chance
                            if bit[level]:  # the gain is the value where it is known, less that where it is not
                                game, weight = games[depth & 1, 0], chance / (t if known & bit[level] else t - 1)
                            for pattern in range(len(game)):
                                tables[tree, level, pattern, output] += weight * game[pattern]


@kernel
def _prepare(first: Array, right_share: Array, scratch: Scratch) -> int:
    """Fill the scratch's shares and bits, and count the ways in which the repeated columns can be known."""
    cases = 1
    for level in range(len(first)):
        last = (1 << level) - 1  # both where the level starts and the mask of a node's place in it
        for pair in range(scratch.right_share.shape[1]):
            scratch.right_share[level, pair] = right_share[np.uint64(last + (pair & last))]
        scratch.bit[level] = 0
        if first[level] != level:
            if not scratch.bit[first[level]]:
                scratch.bit[first[level]] = cases
                cases *= 2
            scratch.bit[level] = scratch.bit[first[level]]
    return cases


@kernel
def _butterfly(t: float, known: int, scratch: Scratch) -> None:
    """From leaf values to the game's value, and the gain from knowing each unrepeated level, for every pattern."""
    depth, bit = len(scratch.bit), scratch.bit
    for step in range(depth):
        level = depth - 1 - step
        before, after, share = scratch.games[step & 1], scratch.games[1 - (step & 1)], scratch.right_share[level]
        own = (1.0 if known & bit[level] else 0.0) if bit[level] else t
        _mix(before[0], share, own, 1 - own, after[0])
        for below in range(level + 1, depth):
            if not bit[below]:
                _mix(before[below + 1], share, own, 1 - own, after[below + 1])
        if not bit[level]:
            _mix(before[0], share, 1.0, -1.0, after[level + 1])


@kernel
def _mix(before: Array, right_share: Array, own: float, both: float, after: Array) -> None:
    """For either answer, `own` times its branch plus `both` times the mean of the two. The answer is the top bit."""
    pairs = np.uint64(len(right_share))
    for pair in range(pairs):
        left, right = before[np.uint64(2 * pair)], before[np.uint64(2 * pair + 1)]
        mean = both * (left + right_share[pair] * (right - left))
        after[pair] = own * left + mean
        after[np.uint64(pairs + pair)] = own * right + mean


@kernel
def look_up(
    trees: Trees, tables: Array, columns: Array, direction: Array, start: int, patterns: Array, effects: Array
) -> None:
    """Add the trees' effects for as many rows from `start` as `patterns` has room for."""
    rows, outputs = len(patterns), tables.shape[3]
    weights = direction[start : start + rows]
    for tree in range(len(tables)):
        for row in range(rows):
            patterns[row] = 0
        for level in range(tables.shape[1]):
            values = columns[trees.feature[tree, level], start : start + rows]
            threshold, gap_right = trees.threshold[tree, level], trees.gap_right[tree, level]
            for row in range(rows):
                patterns[row] += patterns[row] + (
                    (values[row] > threshold) | ((values[row] != values[row]) & gap_right)
                )
        for level in range(tables.shape[1]):
            if trees.first[tree, level] != level:
                continue
            table, found = tables[tree, level], effects[trees.feature[tree, level], start : start + rows]
            if outputs == 1:
                for row in range(rows):
                    found[row] += weights[row, 0] * table[patterns[row], 0]
            else:
                for row in range(rows):
                    total = 0.0
                    for output in range(outputs):
                        total += weights[row, output] * table[patterns[row], output]
                    found[row] += total
