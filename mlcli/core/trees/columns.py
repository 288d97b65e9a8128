"""What trees test: the numbers as they are, and each category as a few columns of numbers."""

from dataclasses import dataclass

import numpy as np

from mlcli.core.arrays import Array
from mlcli.core.context import Context
from mlcli.core.matrix import Matrix, Target
from mlcli.core.target_statistics import fit_level_means
from mlcli.stored import Stored, require

FEW_LEVELS = 8  # up to this many get an indicator each
DIRECTIONS = 3  # columns for the class shares of a level, however many classes there are


@dataclass(frozen=True)
class Lookup(Stored):
    """A column that gives each level of a category a number."""

    category: int  # its place in the codes block
    values: Array  # one for each level, then one for code -1


@dataclass(frozen=True)
class TreeColumns(Stored):
    numbers: int  # the dense block comes first
    lookups: tuple[Lookup, ...]

    def __post_init__(self) -> None:
        require(all(lookup.values.ndim == 1 and lookup.category >= 0 for lookup in self.lookups), "tree columns")

    def of(self, matrix: Matrix) -> Array:
        """Columns x rows."""
        if not self.lookups:
            return matrix.dense.T if self.numbers else np.zeros((1, len(matrix)))
        columns = np.empty((self.numbers + len(self.lookups), len(matrix)))
        columns[: self.numbers] = matrix.dense.T
        for column, lookup in zip(columns[self.numbers :], self.lookups):
            column[:] = lookup.values[matrix.codes[:, lookup.category]]
        return columns

    def origins(self) -> tuple[tuple[int, ...], ...]:
        features = [*range(self.numbers), *(self.numbers + lookup.category for lookup in self.lookups)]
        return tuple((feature,) for feature in features)


def fit_columns(matrix: Matrix, target: Target, context: Context) -> tuple[TreeColumns, Array]:
    """The columns, and their values in training, where no row's column is made from its own target."""
    numbers, lookups, cross_fitted = matrix.dense.shape[1], list[Lookup](), {}
    for category, feature in enumerate(matrix.layout.codes):
        codes, levels = matrix.codes[:, category], len(feature.levels)
        if levels <= FEW_LEVELS:
            lookups += _indicators(category, codes, levels)
            continue
        table, own = _main_directions(*fit_level_means(codes, levels, target, context))
        for values, training in zip(table.T, own.T):
            cross_fitted[numbers + len(lookups)] = training
            lookups.append(Lookup(category, values.copy()))
    inputs = TreeColumns(numbers, tuple(lookups))
    columns = inputs.of(matrix)
    for place, training in cross_fitted.items():
        columns[place] = training
    return inputs, columns


def code_columns(matrix: Matrix) -> TreeColumns:
    """Each category as its codes, for trees that give every level a branch."""
    numbered = (np.append(np.arange(len(feature.levels)), np.nan) for feature in matrix.layout.codes)
    return TreeColumns(matrix.dense.shape[1], tuple(Lookup(*pair) for pair in enumerate(numbered)))


def _indicators(category: int, codes: Array, levels: int) -> list[Lookup]:
    """One for each level, but of two levels without gaps only the second, as the first would repeat it."""
    first = int(levels == 2 and codes.min(initial=0) >= 0)
    return [Lookup(category, row) for row in np.eye(levels, levels + 1)[first:]]


def _main_directions(table: Array, own: Array) -> tuple[Array, Array]:
    """Shares of many classes, along the few directions in which they vary most."""
    if table.shape[1] <= DIRECTIONS:
        return table, own
    sample = own[:: max(1, len(own) // 20_000)]
    centred = sample - sample.mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred)[1][:, -DIRECTIONS:]
    return table @ directions, own @ directions
