"""Kernel ridge regression with the Laplace kernel, fitted cell by cell so that its cost is linear in the rows."""

from dataclasses import dataclass, replace

import numpy as np

from mlcli.core import parallel
from mlcli.core.arrays import Array
from mlcli.core.context import Context
from mlcli.core.learner import Fitted, Needs
from mlcli.core.matrix import Layout, Matrix, Target
from mlcli.core.smooth.embedding import Embedding, fit_embedding
from mlcli.core.stopping import Iterative, Run
from mlcli.document import Block, Facts

CELL_ROWS = 600
OVERLAP = 0.57  # each half of a cell takes this share of its rows, so rows near the border have neighbours all round
PENALTIES = (0.5, 0.05, 0.005)  # tried in turn, as the steps of early stopping


class KernelRidge(Iterative):
    stretch: float = 0.35

    @property
    def needs(self) -> Needs:
        return Needs(gaps=True, categories="codes")

    def start(self, matrix: Matrix, target: Target, watched: Matrix, context: Context) -> Run:
        return KernelRun(self, matrix, target, watched, context)


@dataclass(frozen=True)
class KernelFit(Fitted):
    embedding: Embedding
    points: Array  # float32, the training rows
    bandwidth: float
    borders: Array  # node i of a complete tree sends a point to 2i + 2 if borders[i] . (point, 1) > 0, else to 2i + 1
    cells: Array  # cells x rows: the training rows of each leaf
    coefficients: Array  # cells x rows x outputs
    mean: Array
    classes: int

    def predict(self, matrix: Matrix) -> Array:
        return np.concatenate(
            parallel.over_rows(lambda rows: self.at(self.embedding.apply(matrix.take(rows))), len(matrix), 4096)
        )

    def at(self, points: Array) -> Array:
        node = np.zeros(len(points), np.int64)
        for _ in range(len(self.borders).bit_length()):
            border = self.borders[node]
            node = 2 * node + 1 + (np.einsum("ij,ij->i", points, border[:, :-1]) + border[:, -1] > 0)
        outputs = np.empty((len(points), len(self.mean)))
        for cell, (rows, coefficients) in enumerate(zip(self.cells, self.coefficients)):
            if (inside := np.flatnonzero(node == len(self.borders) + cell)).size:
                outputs[inside] = laplace(points[inside], self.points[rows], self.bandwidth) @ coefficients + self.mean
        if not self.classes:
            return outputs[:, 0]
        positive = np.logaddexp(0, 20 * outputs) + 2e-5  # least squares on indicators can fall below zero
        return positive / positive.sum(axis=1, keepdims=True)

    def learned(self, layout: Layout, labels: tuple[str, ...]) -> list[Block]:
        return [Facts("", [("Cells", len(self.cells)), ("Rows a cell", self.cells.shape[1])])]


class KernelRun(Run):
    patience = 1

    def __init__(
        self, settings: KernelRidge, matrix: Matrix, target: Target, watched: Matrix, context: Context
    ) -> None:
        embedding, points = fit_embedding(matrix, target, context, 0, settings.stretch)
        points = np.ascontiguousarray(points, np.float32)
        borders, cells = _cut_into_cells(points)
        mean, bandwidth = np.atleast_1d(target.average()), 2 * float(np.sqrt(2 * points.var(axis=0).sum())) or 1.0
        wanted = target.values[:, None] == np.arange(target.classes) if target.classes else target.values[:, None]
        self.unit = float(wanted.std()) or 1.0
        self.wanted = ((wanted - mean) / self.unit).astype(np.float32)
        self.slack = target.row_weights().mean() / np.maximum(target.row_weights(), 1e-9)
        self.fit = KernelFit(embedding, points, bandwidth, borders, cells, np.empty(0), mean, target.classes)
        self.held, self.taken = embedding.apply(watched).astype(np.float32), 0

    def advance(self) -> float:
        fit, solved = self.fit, []
        for rows in fit.cells:
            gram = laplace(fit.points[rows], fit.points[rows], fit.bandwidth)
            gram[np.diag_indices_from(gram)] = 1 + PENALTIES[self.taken] * self.slack[rows]
            solved.append(np.linalg.solve(gram, self.wanted[rows]).astype(np.float64) * self.unit)
        self.fit, self.taken = replace(fit, coefficients=np.array(solved)), self.taken + 1
        return self.taken / len(PENALTIES)

    def watched(self) -> Array:
        return self.fit.at(self.held)

    def checkpoint(self) -> KernelFit:
        return self.fit

    def fitted(self, checkpoint: KernelFit, losses: Array) -> KernelFit:
        return checkpoint


def laplace(first: Array, second: Array, bandwidth: float) -> Array:
    """exp(-distance / bandwidth) between each pair of points, in the precision of `first`."""
    second = second.astype(first.dtype)
    squares = first @ (-2 * second.T)
    squares += np.einsum("ij,ij->i", first, first)[:, None] + 1e-6  # so that rounding near zero is not magnified
    squares += np.einsum("ij,ij->i", second, second)
    np.sqrt(np.abs(squares, out=squares), out=squares)
    squares *= -1 / bandwidth
    return np.exp(squares, out=squares)


def _cut_into_cells(points: Array) -> tuple[Array, Array]:
    """Halve the rows along their direction of greatest spread until the parts are small."""
    borders, cells = [], [np.arange(len(points))]
    while len(cells[0]) > CELL_ROWS:
        halves = []
        for rows in cells:
            centered = points[rows] - points[rows].mean(axis=0)
            direction = np.linalg.eigh(centered.T @ centered)[1][:, -1].astype(np.float64)
            along = points[rows] @ direction
            order, size = np.argsort(along, kind="stable"), int(OVERLAP * len(rows))
            borders.append([*direction, -along[order[len(rows) // 2]] - 1e-4])  # clear of any row's own place
            halves += [rows[order[:size]], rows[order[-size:]]]
        cells = halves
    return np.array(borders).reshape(-1, points.shape[1] + 1), np.array(cells, np.int32)
