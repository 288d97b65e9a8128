"""A matrix as points in a space where distances mean something: no gaps, no wild values, useful columns stretched."""

from dataclasses import dataclass

import numpy as np

from mlcli.core.arrays import Array
from mlcli.core.boosting.inputs import Column, Level, Number, single_columns
from mlcli.core.boosting.learner import Boosting
from mlcli.core.context import Context
from mlcli.core.matrix import Matrix, Target
from mlcli.stored import Stored

MOST_FEATURES = 100  # of a wider table, those that a trial of boosting uses most
MOST_RAMPED = 24
MOST_INDICATORS = 24  # for one category
STATISTICS_FROM = 12  # levels, above which a category also gives its target statistics
BEND = 1.5  # standard deviations, beyond which a number grows only as its logarithm


@dataclass(frozen=True)
class Embedding(Stored):
    """Coordinates come in four blocks: bent numbers, ramps between their quantiles, gap flags, and indicators."""

    numbers: tuple[Number | Level, ...]
    medians: Array
    spreads: Array
    ramps: Array  # 3 x ramps: which number, and where the ramp starts and ends
    flagged: Array  # numbers that had gaps
    indicators: Array  # 2 x indicators: which category, and which code
    centers: Array  # of the coordinates
    scales: Array

    def apply(self, matrix: Matrix) -> Array:
        """Rows x coordinates."""
        values = np.array([number.compute(matrix) for number in self.numbers]).reshape(len(self.numbers), len(matrix))
        return self.place(self.raw(values, matrix.codes))

    def raw(self, values: Array, codes: Array) -> Array:
        gaps = np.isnan(values)
        values = np.where(gaps, self.medians[:, None], values)
        bent = np.arcsinh((values - self.medians[:, None]) / (BEND * self.spreads[:, None]))
        which, start, end = self.ramps
        ramps = ((values[which.astype(int)] - start[:, None]) / (end - start)[:, None]).clip(0, 1)
        return np.vstack([bent, ramps, gaps[self.flagged], codes.T[self.indicators[0]] == self.indicators[1, :, None]])

    def place(self, raw: Array) -> Array:
        return ((raw.T - self.centers) * self.scales).clip(-12, 12)


def fit_embedding(
    matrix: Matrix, target: Target, context: Context, ramps: int, stretch: float
) -> tuple[Embedding, Array]:
    """The embedding, and the training rows in it. A feature is stretched by its importance to the power `stretch`."""
    columns, dense = single_columns(matrix, target, context), matrix.dense.shape[1]
    owners = np.array([column.recipe.features(dense)[0] for column in columns])
    importance = np.bincount(owners, Boosting().importance([c.values for c in columns], target, context)) + 1e-12
    rank = np.argsort(np.argsort(-importance, kind="stable"))
    chosen = [
        (column, owner)
        for column, owner in zip(columns, owners.tolist())
        if rank[owner] < MOST_FEATURES and _gives_a_number(column)
    ]
    values = np.array([column.values for column, _ in chosen]).reshape(len(chosen), len(matrix))
    quantiles = np.array([_quantiles(row) for row in values]).reshape(len(chosen), 61)
    spreads = (quantiles[:, 54] - quantiles[:, 6]) / 2.56
    spreads = np.where(spreads > 0, spreads, np.maximum((quantiles[:, 60] - quantiles[:, 0]) / 4, 1e-100))
    steps = [
        (place, start, end)
        for place, (_, owner) in enumerate(chosen)
        if ramps and rank[owner] < MOST_RAMPED and len(knots := sorted(set(quantiles[place, :: 60 // ramps]))) > 2
        for start, end in zip(knots, knots[1:])  # noqa: RUF007
    ]
    flagged = np.flatnonzero(np.isnan(values).any(axis=1))
    indicators = [
        (index, code)
        for index, codes in enumerate(matrix.codes.T)
        if rank[dense + index] < MOST_FEATURES
        for code in _common_codes(codes)
    ]
    parts = (
        tuple(column.recipe for column, _ in chosen),
        quantiles[:, 30].copy(),
        spreads,
        np.array(steps).reshape(-1, 3).T,
        flagged,
        np.array(indicators, np.int32).reshape(-1, 2).T,
    )
    raw = Embedding(*parts, np.empty(0), np.empty(0)).raw(values, matrix.codes)  # type: ignore[arg-type]
    owner_of_number = [owner for _, owner in chosen]
    sources = owner_of_number + [owner_of_number[place] for place in [*(step[0] for step in steps), *flagged]]
    sources += [dense + index for index, _ in indicators]
    weights = importance**stretch
    scales = (weights / np.sqrt(np.mean(weights[rank < MOST_FEATURES] ** 2)))[sources]
    shared = np.sqrt(np.bincount(owner_of_number, minlength=1))[owner_of_number]
    scales[: len(chosen)] /= np.maximum(raw[: len(chosen)].std(axis=1), 0.1) * shared
    embedding = Embedding(*parts, raw.mean(axis=1), scales)  # type: ignore[arg-type]
    return embedding, embedding.place(raw)


def _gives_a_number(column: Column) -> bool:
    return not isinstance(column.recipe, Level) or len(column.recipe.table) > STATISTICS_FROM + 1


def _quantiles(values: Array) -> Array:
    """61 evenly spaced ones, of the values that are present."""
    present = np.sort(values[~np.isnan(values)])
    return present[np.linspace(0, len(present) - 1, 61).round().astype(int)] if len(present) else np.zeros(61)


def _common_codes(codes: Array) -> list[int]:
    counts = np.bincount(codes + 1)
    common = np.argsort(-counts, kind="stable")[:MOST_INDICATORS]
    return (common[counts[common] >= max(2, len(codes) / 500)] - 1).tolist()
