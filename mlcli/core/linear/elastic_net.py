"""The lasso and the elastic net: mean squared error / 2 + alpha (r |b|_1 + (1 - r) |b|^2 / 2), r the L1 ratio."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from mlcli.core.context import Context
from mlcli.core.learner import Learner, Needs, Search
from mlcli.core.linear.cholesky import Cholesky
from mlcli.core.linear.coordinates import Columns, sweep_columns, sweep_gram
from mlcli.core.linear.descending import LINEAR_NEEDS, report_stop
from mlcli.core.linear.fit import LinearFit
from mlcli.core.linear.least_squares import least_squares
from mlcli.core.linear.normal_equations import NormalEquations
from mlcli.core.linear.selection import choose
from mlcli.core.matrix import Matrix, Target

_MOST_GRAM_FEATURES = 1000
_LONG_FIT = 4e8  # cells read: about half a second


class Lasso(Learner):
    """Least squares that sets the coefficients of weak features to zero, leaving a short, readable formula."""

    tasks = ("regression",)

    alpha: Annotated[NonNegativeFloat | Literal["auto"], Search(1e-5, 1e4, log=True)] = Field(
        "auto", description="The strength of the penalty, in the target's units; auto chooses it by validation"
    )
    max_iter: int = Field(10_000, ge=1, description="The most sweeps over the coefficients")
    tol: float | None = Field(
        None, gt=0, lt=1, description="The relative step to stop at; unless given 1e-7, or 1e-4 once a fit runs long"
    )

    @property
    def needs(self) -> Needs:
        return LINEAR_NEEDS

    @property
    def _l1_share(self) -> float:
        return 1.0

    def fit(self, matrix: Matrix, target: Target, context: Context) -> LinearFit:
        if self.alpha == 0:
            return least_squares(matrix, target, context)
        sweeper = _sweeper(matrix, target, context)
        alpha = self._choose_alpha(sweeper, matrix, target, context) if self.alpha == "auto" else self.alpha
        fit = self._fit_at(sweeper, alpha, context)
        return fit.noting({"alpha": alpha, "features in use": int(np.count_nonzero(fit.coefficients))})

    def _choose_alpha(self, sweeper: "_Sweeper", matrix: Matrix, target: Target, context: Context) -> float:
        rough = self.model_copy(update={"tol": 1e-3, "max_iter": 200})

        def path(matrix: Matrix, target: Target, context: Context) -> Callable[[float], LinearFit]:
            own = _sweeper(matrix, target, context)
            return lambda alpha: rough._fit_at(own, alpha, context)

        # From the least penalty that keeps every coefficient at zero.
        top = (float(np.abs(sweeper.covariances).max(initial=0)) or 1.0) / max(self._l1_share, 1e-3)
        bottom = 1e-5 * min(top, 1.0 if self._l1_share < 1 else top)  # the L2 part does not scale with the target
        alphas = top * 0.5 ** np.arange(np.log2(top / bottom))
        return choose("alpha", alphas, path, (matrix, target, context), fallback=(top * bottom) ** 0.5, patience=2)

    def _fit_at(self, sweeper: "_Sweeper", alpha: float, context: Context) -> LinearFit:
        l1, l2 = alpha * self._l1_share, alpha * (1 - self._l1_share)
        sweeps, converged, losses = 0, False, [sweeper.objective(l1, l2)]
        while not converged and sweeps < self.max_iter and (not sweeps or context.seconds_left() > 0):
            tol = self.tol or (1e-7 if sweeper.cells_read < _LONG_FIT else 1e-4)
            done, converged = sweeper.advance(l1, l2, tol**2 * sweeper.variance, self.max_iter - sweeps)
            sweeps += done
            losses.append(sweeper.objective(l1, l2))
        facts = report_stop("coordinate descent", sweeps, converged, self.max_iter, context)
        fit = sweeper.equations.fit(sweeper.values[:, None])
        return LinearFit(fit.coefficients, fit.intercept, facts=facts, losses=tuple(losses))


class ElasticNet(Lasso):
    """Between lasso and ridge: drops weak features, and lets features that are alike share their effect."""

    l1_ratio: Annotated[float, Search(0.05, 1.0)] = Field(
        0.5, ge=0, le=1, description="The L1 share of the penalty: 1 is the lasso, 0 is ridge"
    )

    @property
    def _l1_share(self) -> float:
        return self.l1_ratio


class _Sweeper(ABC):
    """Coordinate descent under way. It keeps its coefficients from one penalty to the next."""

    def __init__(self, equations: NormalEquations) -> None:
        self.equations, self.values = equations, np.zeros(equations.design.width)
        self.cells_read = 0
        self.shares = equations.weights / equations.total_weight
        self.covariances = equations.right[:, 0] / equations.total_weight
        self.variance = float(equations.responses(slice(None))[0] ** 2 @ self.shares)

    @abstractmethod
    def advance(self, l1: float, l2: float, enough: float, most: int) -> tuple[int, bool]:
        """Sweep for a fraction of a second at most. Returns the number of sweeps, and whether they converged."""

    @abstractmethod
    def squared_error(self) -> float: ...

    def objective(self, l1: float, l2: float) -> float:
        return float(self.squared_error() / 2 + l1 * np.abs(self.values).sum() + l2 / 2 * self.values @ self.values)


class _GramSweeper(_Sweeper):
    """For narrow tables: after one pass over the rows, everything happens in features x features."""

    def __init__(self, equations: NormalEquations) -> None:
        super().__init__(equations)
        self.gram, self.slopes = equations.scatter / equations.total_weight, -self.covariances
        self.sweeps = 1  # doubles, so that the loss curve shows the early sweeps one by one

    def advance(self, l1: float, l2: float, enough: float, most: int) -> tuple[int, bool]:
        if self.sweeps > 16:
            self._jump(l1, l2)
        most, self.sweeps = min(most, self.sweeps), min(2 * self.sweeps, 32)
        done = sweep_gram(self.gram, self.slopes, self.values, np.full(len(self.values), l1), l2, enough, most)
        return min(done + 1, most), done < most

    def _jump(self, l1: float, l2: float) -> None:
        """Sweeps crawl among correlated features. While no sign changes the problem is quadratic, so solve that."""
        active = np.flatnonzero(self.values)
        values = self.values[active]
        slopes = self.slopes[active] + l1 * np.sign(values) + l2 * values
        step = -Cholesky(self.gram[np.ix_(active, active)] + l2 * np.eye(len(active))).solve(slopes[:, None])[:, 0]
        step /= (-step / values).max(initial=1.0)  # as far as the first coefficient that reaches zero
        self.values[active] += step
        self.slopes += step @ self.gram[active]

    def squared_error(self) -> float:
        return float(self.variance + self.values @ (self.slopes - self.covariances))


class _ColumnSweeper(_Sweeper):
    """For wide tables: one sweep over all features finds those that matter, and many more go over these alone."""

    def __init__(self, equations: NormalEquations) -> None:
        super().__init__(equations)
        design, variances = equations.design, equations.spreads / equations.total_weight
        starts, rows, cells = np.zeros(1, np.uint64), np.zeros(0, np.uint32), np.zeros(0)
        if design.sparse is not None:
            by_column = design.sparse.tocsc()
            starts, rows = by_column.indptr.astype(np.uint64), by_column.indices.astype(np.uint32)
            cells = by_column.data
        dense = np.ascontiguousarray(design.dense.T)
        self.columns = Columns(dense, starts, rows, cells, self.shares, equations.means.copy(), variances)
        self.varying, self.errors = np.flatnonzero(variances), -equations.responses(slice(None))[0]
        self.cells = np.concatenate([np.full(len(dense), design.rows), 4 * np.diff(starts).astype(np.int64)])

    def advance(self, l1: float, l2: float, enough: float, most: int) -> tuple[int, bool]:
        converged = sweep_columns(self.columns, self.varying, self.errors, self.values, l1, l2, enough, 1) == 0
        if converged or most == 1:
            return 1, converged
        active = np.flatnonzero(self.values)
        cells = int(self.cells[active].sum()) + 1
        most = min(most - 1, int(_LONG_FIT / 2 / cells) + 1)
        done = sweep_columns(self.columns, active, self.errors, self.values, l1, l2, enough, most)
        self.cells_read += done * cells + int(self.cells.sum())
        return 1 + done, False

    def squared_error(self) -> float:
        return float((self.errors - self.errors @ self.shares) ** 2 @ self.shares)


def _sweeper(matrix: Matrix, target: Target, context: Context) -> _Sweeper:
    equations = NormalEquations(matrix, target, context)
    narrow = equations.design.width <= min(_MOST_GRAM_FEATURES, max(2 * len(matrix), 200))
    return _GramSweeper(equations) if narrow else _ColumnSweeper(equations)
