"""Prediction intervals by normalised conformal prediction.

A cheap model of the residuals' spread says where the model is less sure. Each held-out residual is divided by a
spread that was fitted without it, and a quantile of each tail of those ratios turns a new row's spread into a bound.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlcli.base.errors import MlcliError, counted
from mlcli.base.stored import Stored, require
from mlcli.core.arrays import Array
from mlcli.core.context import Context
from mlcli.core.stats.ranks import run_starts
from mlcli.features.load_checks import extreme_rows, is_array
from mlcli.model.horizon import Horizon
from mlcli.model.model import TrainedModel
from mlcli.model.wild_cells import wild_rows
from mlcli.tables.table import ColumnSpec, Table

MOST_ROWS = 30_000  # coverage is then known to within 0.2%
MOST_COLUMNS = 32
MOST_LEVELS = 100
MOST_FACTORS = 4
KEPT_RATIOS = 2_000
AVERAGING_ROWS = 600
MOST_NARROWING = 0.15
EVIDENCE = 3.0  # standard errors by which a signal must beat chance; the best of many is taken, so two would not do


@dataclass(frozen=True)
class Factor(Stored, tag="interval-factor"):
    """How one signal multiplies the spread."""

    column: str | None  # None is the prediction itself
    knots: Array | None  # of a number, between which the multiplier is interpolated; None for a category
    multipliers: Array  # for a missing value or an unseen level, and then for each knot or level

    def __post_init__(self) -> None:
        require(is_array(self.multipliers, "f", 1) and len(self.multipliers) > 0, "interval factor")
        require(np.isfinite(self.multipliers).all() and (self.multipliers >= 0).all(), "interval factor")
        if self.knots is not None:
            require(is_array(self.knots, "f", 1) and 0 < len(self.knots) == len(self.multipliers) - 1, "interval knots")

    def at(self, values: Array) -> Array:
        if self.knots is None:
            return self.multipliers[np.maximum(values + 1, 0)]
        return np.where(np.isnan(values), self.multipliers[0], np.interp(values, self.knots, self.multipliers[1:]))


@dataclass(frozen=True)
class Intervals(Stored, tag="intervals"):
    spreads: tuple[tuple[Factor, ...], ...]  # one fitted on each half of the held-out rows
    ratios: Array  # evenly spaced order statistics of |residual| / spread, up to the largest
    rows: int  # how many ratios there were
    never_negative: bool
    # Format 1 lacks the rest, and its bounds lie evenly about the prediction.
    tails: Array | None = None  # like `ratios`: one row for (prediction - truth) / spread, one for its negative
    target_range: tuple[float, float] | None = None
    horizon: Horizon | None = None  # where the errors are those of later periods
    narrowing: float = 1.0  # what the ratios were multiplied by, since the model averages its folds' fits

    def __post_init__(self) -> None:
        require(is_array(self.ratios, "f", 1) and np.isfinite(self.ratios).all(), "intervals")
        require(self.spreads and 0 < len(self.ratios) <= self.rows <= MOST_ROWS, "intervals")
        require(0 < self.narrowing <= 1, "intervals")
        if self.tails is not None:
            require(is_array(self.tails, "f", 2) and self.tails.shape == (2, len(self.ratios)), "interval tails")

    def check_columns(self, specs: Sequence[ColumnSpec]) -> None:
        """Raise unless every factor suits its column among those that the model reads."""
        if self.horizon:
            self.horizon.check_columns(specs)
        self.spread(extreme_rows(specs), np.zeros(2))

    def reaches(self, level: float) -> tuple[float, float]:
        """How many spreads below and above the prediction the bounds lie, so that each tail holds its half."""
        even, one_sided = self._quantile(self.ratios, level), (1 + level) / 2
        if self.tails is None or one_sided > self.rows / (self.rows + 1) + 1e-12:  # too few rows to tell the tails
            return even, even
        # A period's errors share a bias, which the next period may reverse, so there no side is the narrower for it.
        least = even if self.horizon else 0.0
        below, above = (max(self._quantile(tail, one_sided), least) for tail in self.tails)
        return below, above

    def _quantile(self, ordered: Array, level: float) -> float:
        rank = math.ceil((self.rows + 1) * level - 1e-9)
        return float(ordered[max(-(-rank * len(ordered) // self.rows) - 1, 0)])

    def spread(self, table: Table, predictions: Array) -> Array:
        signals: dict[str | None, Array] = {None: predictions}
        signals |= {f.column: table[f.column].values for factors in self.spreads for f in factors if f.column}
        spread = np.mean([_spread(factors, signals) for factors in self.spreads], axis=0)
        return spread * self.horizon.scale(predictions) * self.horizon.widening(table) if self.horizon else spread


def fit_intervals(
    table: Table, truth: Array, predictions: Array, context: Context, horizon: Horizon | None = None
) -> Intervals:
    """From held-out rows. `table` holds only columns that the model reads."""
    random = context.random()
    rows = np.sort(random.choice(len(truth), min(len(truth), MOST_ROWS), replace=False))
    errors = predictions[rows] - truth[rows]
    if horizon:  # the time is no signal, since what it says of past periods does not hold for the next
        errors = errors / horizon.scale(predictions[rows])
        names = [name for name, column in table.columns.items() if column.type != "date" and name != horizon.column]
        table = table.select(names)
    residuals = np.abs(errors)
    usable = [
        column
        for column in table.columns.values()
        if column.type in ("number", "date") or (column.type == "category" and len(column.labels) <= MOST_LEVELS)
    ]
    signals: dict[str | None, Array] = {None: predictions[rows]}
    signals |= {column.name: column.values[rows] for column in usable[:MOST_COLUMNS]}
    levels = {column.name: len(column.labels) for column in usable if column.type == "category"}
    binned = [_bin(name, values, levels.get(name or "")) for name, values in signals.items()]

    units = np.arange(len(rows)) if context.groups is None else np.unique(context.groups[rows], return_inverse=True)[1]
    half = random.permutation(int(units.max()) + 1)[units] % 2 == 0
    spreads, ratios = [], np.empty(len(rows))
    for part in (half, ~half):
        factors = _fit_spread([(blank, bins[part]) for blank, bins in binned], signals, part, residuals[part])
        ratios[~part] = errors[~part] / _spread(factors, signals)[~part]
        spreads.append(factors)
    kept = min(len(rows), KEPT_RATIOS)
    places = -(-np.arange(1, kept + 1) * len(rows) // kept) - 1
    tails, ends = np.sort([ratios, -ratios])[:, places], (float(truth.min()), float(truth.max()))
    even = np.sort(np.abs(ratios))[places]
    return Intervals(tuple(spreads), even, len(rows), ends[0] >= 0, tails, ends, horizon)


def allow_for_averaging(
    model: TrainedModel, names: Collection[str], table: Table, truth: Array, tests: list[Array]
) -> TrainedModel:
    """Narrow the intervals where the named members average their folds' fits. `tests` are each fold's held-out rows.

    A held-out error is that of one fit, and the average errs less. No row is new to all the fits, but a row's errors
    under the fits that learned from it shrink alike, so their average gains about as much there as on new rows.
    """
    intervals, folds = model.extras.get("intervals"), len(tests)
    averaged = [[member for member in model.members if member.name == name] for name in names]
    if not isinstance(intervals, Intervals) or not averaged or folds < 3:
        return model
    tests = [test[:: len(test) * folds // AVERAGING_ROWS + 1] for test in tests]
    rows = np.concatenate(tests)
    table, truth = table.take(rows), truth[rows]
    matrices = {k: model.pipelines[k].transform(table) for k in {m.pipeline for members in averaged for m in members}}
    weight = sum(member.weight for members in averaged for member in members)
    predictions = np.column_stack(
        [sum(m.weight * m.fitted.predict(matrices[m.pipeline]) for m in fold) for fold in zip(*averaged)]
    ) * (folds / weight)
    learned = np.repeat(np.arange(folds), list(map(len, tests)))[:, None] != np.arange(folds)
    errors = (truth[:, None] - predictions)[learned].reshape(len(rows), -1)
    errors /= intervals.spread(table, predictions.mean(axis=1))[:, None]
    gain = 1 - math.sqrt(np.mean(errors.mean(axis=1) ** 2) / np.mean(errors**2)) if errors.any() else 0.0
    factor = 1 - min(max(gain, 0.0) * weight**2, MOST_NARROWING)
    tails = None if intervals.tails is None else factor * intervals.tails
    narrowed = replace(intervals, ratios=factor * intervals.ratios, tails=tails, narrowing=factor)
    return replace(model, extras={**model.extras, "intervals": narrowed})


def bounds(model: TrainedModel, table: Table, predictions: Array, level: float) -> tuple[Array, Array]:
    """Lower and upper bounds that hold the true value for a share `level` of rows like the training rows."""
    intervals = check_level(model, level)
    (below, above), spread = intervals.reaches(level), intervals.spread(table, predictions)
    lower, upper = predictions - below * spread, predictions + above * spread
    if intervals.target_range is None:
        return np.maximum(lower, np.minimum(predictions, 0) if intervals.never_negative else -np.inf), upper
    if (wild := wild_rows(model, table)).any():
        # The truth may be anything that the target has been, or as far beyond the prediction as that is from there.
        low, high = intervals.target_range
        lower = np.where(wild, np.minimum(lower + np.minimum(predictions - low, 0), low), lower)
        upper = np.where(wild, np.maximum(upper + np.maximum(predictions - high, 0), high), upper)
    return (np.maximum(lower, 0), np.maximum(upper, 0)) if intervals.never_negative else (lower, upper)


def check_level(model: TrainedModel, level: float) -> Intervals:
    """The model's intervals, if it can promise this level."""
    if model.task != "regression":
        raise MlcliError(f"--interval bounds a predicted number, and this is a {model.task} model. Leave it out.")
    intervals = model.extras.get("intervals")
    if not isinstance(intervals, Intervals):
        raise MlcliError(
            "--interval needs the errors on held-out rows, and this model was not validated. "
            "Train it again without --no-validate."
        )
    highest = intervals.rows / (intervals.rows + 1)
    if level > highest + 1e-12:
        raise MlcliError(
            f"--interval {level:g} is more than {counted(intervals.rows, 'held-out row')} can promise. "
            f"Ask for at most {math.floor(highest * 1e5) / 1e5:g}, or validate on more rows."
        )
    return intervals


def _bin(name: str | None, values: Array, levels: int | None) -> tuple[Factor, Array]:
    """A factor that changes nothing yet, and each row's place in its multipliers: its level, or its nearest knot."""
    if levels is not None:
        return Factor(name, None, np.ones(levels + 1)), np.maximum(values + 1, 0)
    missing = np.isnan(values)
    ordered = np.sort(values[~missing]) if not missing.all() else np.zeros(1)
    count = min(max(len(ordered) // 100, 3), 12)
    # Knots crowd towards both ends, where the spread changes fastest.
    knots = ordered[(len(ordered) * np.sin((np.arange(count) + 0.5) * np.pi / 2 / count) ** 2).astype(int)]
    knots = knots[run_starts(knots)]
    bins = np.ones(len(values), np.uint8)
    for middle in knots[1:] / 2 + knots[:-1] / 2:
        bins += values > middle
    bins[missing] = 0
    return Factor(name, knots, np.ones(len(knots) + 1)), bins


def _fit_spread(
    binned: list[tuple[Factor, Array]], signals: dict[str | None, Array], part: Array, residuals: Array
) -> tuple[Factor, ...]:
    """Greedily, the factors that best explain the residuals. The largest are capped, or they would decide."""
    left = np.minimum(residuals, np.sort(residuals)[int(0.99 * len(residuals)) :][:1])
    factors: list[Factor] = []
    counts = [np.bincount(bins, minlength=len(blank.multipliers)) for blank, bins in binned]
    while len(factors) < MOST_FACTORS and left.any():
        excess = left / left.mean() - 1
        noise = excess.var() + 1e-12
        sums = [np.bincount(bins, excess, len(count)) for (_, bins), count in zip(binned, counts)]
        # Without any effect, `explained` follows a chi-squared law with `freedom` degrees.
        explained = np.array([(total**2 / np.maximum(count, 1)).sum() for total, count in zip(sums, counts)]) / noise
        freedom = np.array([max(np.count_nonzero(count) - 1, 1) for count in counts])
        evidence = (explained - freedom) / np.sqrt(2 * freedom)
        best = int(evidence.argmax())
        if evidence[best] < EVIDENCE:
            break
        prior_rows = max(len(left) / (explained[best] - freedom[best]), 5.0)  # empirical Bayes shrinkage towards 1
        blank = binned[best][0]
        factors.append(Factor(blank.column, blank.knots, 1 + sums[best] / (counts[best] + prior_rows)))
        left = left / factors[-1].at(signals[blank.column][part])
    return tuple(factors)


def _spread(factors: tuple[Factor, ...], signals: dict[str | None, Array]) -> Array:
    return math.prod((factor.at(signals[factor.column]) for factor in factors), start=np.ones(len(signals[None])))
