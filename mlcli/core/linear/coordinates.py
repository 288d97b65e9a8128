"""Coordinate descent: move one coefficient at a time to its best value, which an L1 penalty often makes zero.

Both kernels stop after a sweep in which no move gained more than `enough`, and return how many sweeps came before it.
"""

from typing import NamedTuple

from mlcli.core.arrays import Array
from mlcli.core.kernel import kernel


@kernel
def _best_value(value: float, slope: float, curvature: float, l1: float, l2: float) -> float:
    """Soft thresholding: the minimum of a parabola plus the penalties."""
    pull = curvature * value - slope
    return (max(pull - l1, 0.0) + min(pull + l1, 0.0)) / (curvature + l2)


@kernel
def sweep_gram(gram: Array, slopes: Array, values: Array, l1: Array, l2: float, enough: float, sweeps: int) -> int:
    """For a quadratic with the Hessian `gram` and the gradient `slopes` at `values`. A move never reads the rows."""
    for sweep in range(sweeps):
        largest = 0.0
        for j in range(len(values)):
            if gram[j, j] <= 0:
                continue
            move = _best_value(values[j], slopes[j], gram[j, j], l1[j], l2) - values[j]
            if move != 0:
                values[j] += move
                largest = max(largest, gram[j, j] * move * move)
                for other in range(len(values)):
                    slopes[other] += move * gram[j, other]
        if largest <= enough:
            return sweep
    return sweeps


class Columns(NamedTuple):
    """The features one by one: the dense ones, then the sparse ones in compressed form."""

    dense: Array  # features x rows
    starts: Array
    rows: Array
    cells: Array
    shares: Array  # the rows' weights, which add up to 1
    means: Array
    variances: Array


@kernel
def sweep_columns(
    x: Columns, chosen: Array, errors: Array, values: Array, l1: float, l2: float, enough: float, sweeps: int
) -> int:
    """For squared error, over the `chosen` features. `errors` is Xb - y up to a constant, so centring costs nothing."""
    mean_error = 0.0
    for row in range(len(errors)):
        mean_error += x.shares[row] * errors[row]
    for sweep in range(sweeps):
        largest = 0.0
        for j in chosen:
            slope = _weighted_dot(x, j, errors) - x.means[j] * mean_error
            move = _best_value(values[j], slope, x.variances[j], l1, l2) - values[j]
            if move != 0:
                values[j] += move
                largest = max(largest, x.variances[j] * move * move)
                mean_error += move * x.means[j]
                _add_column(x, j, move, errors)
        if largest <= enough:
            return sweep
    return sweeps


@kernel
def _weighted_dot(x: Columns, j: int, errors: Array) -> float:
    total = 0.0
    if j < len(x.dense):
        for row in range(len(errors)):
            total += x.dense[j, row] * x.shares[row] * errors[row]
    else:
        for cell in range(x.starts[j - len(x.dense)], x.starts[j - len(x.dense) + 1]):
            total += x.cells[cell] * x.shares[x.rows[cell]] * errors[x.rows[cell]]
    return total


@kernel
def _add_column(x: Columns, j: int, amount: float, errors: Array) -> None:
    if j < len(x.dense):
        for row in range(len(errors)):
            errors[row] += amount * x.dense[j, row]
    else:
        for cell in range(x.starts[j - len(x.dense)], x.starts[j - len(x.dense) + 1]):
            errors[x.rows[cell]] += amount * x.cells[cell]
