"""The metrics by name, and the three questions asked of them: how much, how sure, and which of two is better."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mlcli.base.errors import MlcliError, did_you_mean
from mlcli.core.arrays import Array
from mlcli.core.matrix import Target
from mlcli.core.metrics.decisions import FORMULAS, Decisions
from mlcli.core.metrics.losses import Losses
from mlcli.core.metrics.ranking import Rankings
from mlcli.core.metrics.scored import MANY_ROWS, Draws, Scored, Undefined, Z

Family = Decisions | Rankings | Losses
FEWEST_GROUPS = 100  # in a batch


class Metric(NamedTuple):
    task: str
    higher_is_better: bool
    uses_decisions: bool = False  # it depends on the threshold, not on the probabilities alone


METRICS = {
    **dict.fromkeys(FORMULAS, Metric("classification", True, uses_decisions=True)),
    **dict.fromkeys(Rankings.NAMES, Metric("classification", True)),
    **dict.fromkeys(("log_loss", "brier"), Metric("classification", False)),
    "cost": Metric("classification", False, uses_decisions=True),  # only where the costs of errors are known
    **dict.fromkeys(("mae", "mape", "mse", "rmse", "rmsle"), Metric("regression", False)),
    "r2": Metric("regression", True),
    "inertia": Metric("clustering", False),
    "silhouette": Metric("clustering", True),
    **dict.fromkeys(("anomaly_share", "mean_score"), Metric("anomaly", False)),
}


class Estimate(NamedTuple):
    """A score with its 95% interval. What is not known is NaN, and `why` says why the value is."""

    value: float
    low: float = math.nan
    high: float = math.nan
    baseline: float = math.nan
    why: str = ""

    def figures(self) -> dict[str, float | str | None]:
        numbers = {key: float(x) if math.isfinite(x) else None for key, x in zip(self._fields, self[:4])}
        return {**numbers, **({"why": self.why} if self.why else {})}


def names_for(task: str) -> list[str]:
    return [name for name, metric in METRICS.items() if metric.task == task and name != "cost"]


def _names_of(scored: Scored) -> list[str]:
    return [*(["cost"] if scored.costs else []), *names_for(scored.task)]


def check_metric(name: str, task: str, also: Sequence[str] = ()) -> None:
    if name in (fitting := [*also, *names_for(task)]):
        return
    if name == "cost" and task == METRICS[name].task:
        raise MlcliError('"cost" cannot steer a fit. The costs of errors set the threshold, so leave the metric out.')
    if name == "pinball":
        raise MlcliError('"pinball" is the metric of quantiles. --quantiles fits them to it, so leave the metric out.')
    choices = f"The metrics for {task} are {', '.join(fitting)}." if fitting else f"A {task} has no metrics."
    if name in METRICS:
        raise MlcliError(f'"{name}" is a metric for {METRICS[name].task}. {choices}')
    raise MlcliError(f'There is no metric "{name}".{did_you_mean(name, fitting)} {choices}')


class _Reader:
    """Metrics of one family share their preparation: a confusion matrix, a sort, or the rows' losses."""

    def __init__(self, scored: Scored, sample: Draws | None = None) -> None:
        self.scored, self.sample = scored, sample
        self._families: dict[type, Family] = {}

    def family(self, name: str) -> Family:
        kind = Decisions if name in FORMULAS else Rankings if name in Rankings.NAMES else Losses
        if kind not in self._families:
            if len(self.scored) > MANY_ROWS:
                self._families.clear()
            self._families[kind] = kind(self.scored, self.sample)
        return self._families[kind]

    def value(self, name: str) -> float:
        try:
            return self.family(name).value(name)
        except Undefined:
            return math.nan

    def estimate(self, name: str) -> Estimate:
        try:
            value = self.family(name).value(name)
        except Undefined as reason:
            return Estimate(math.nan, why=str(reason))
        if self.sample is None or self.sample.units < 2:
            return Estimate(value)
        low, high = self.family(name).interval(name, self.sample)
        return Estimate(value, min(low, value), max(high, value))


def measures(names: Iterable[str], scored: Scored) -> dict[str, float]:
    """NaN where a metric is undefined."""
    reader = _Reader(scored)
    with np.errstate(over="ignore", invalid="ignore"):
        return {name: reader.value(name) for name in names}


def measure(name: str, scored: Scored) -> float:
    return measures([name], scored)[name]


def estimates(
    scored: Scored,
    baseline: Array,
    groups: Array | None = None,
    widen: float = 1.0,
    names: Iterable[str] | None = None,
) -> dict[str, Estimate]:
    """`baseline` is the training mean or class shares; `groups` are codes from 0; `widen` scales standard errors."""
    names = _names_of(scored) if names is None else list(names)
    batches = _batches(len(scored), groups)
    try:
        shares = scored.shares
        reader = _Reader(scored, None if batches > 1 else Draws(shares, groups, widen))
    except Undefined as reason:
        return dict.fromkeys(names, Estimate(math.nan, why=str(reason)))
    constant = _Reader(_always(baseline, scored))
    with np.errstate(over="ignore", invalid="ignore"):
        found = {name: reader.estimate(name)._replace(baseline=constant.value(name)) for name in names}
    if batches > 1:
        del reader
        parts = [estimates(part, baseline, own, widen, names) for part, own in _split(scored, groups, batches)]
        found = {name: _with_pooled_interval(one, [part[name] for part in parts]) for name, one in found.items()}
    if "cost" in found and (costs := scored.costs):
        # The baseline flags every row or none, whichever was cheaper in training.
        share, flags_all = (
            float(scored.class_shares[scored.positive or 0]),
            baseline[scored.positive] >= costs.break_even,
        )
        found["cost"] = found["cost"]._replace(baseline=costs.fp * (1 - share) if flags_all else costs.fn * share)
    return found


def _batches(rows: int, groups: Array | None) -> int:
    """An interval needs over 100 bytes a row. So many rows get theirs from batches, and only their value from all."""
    count = 1 if rows <= MANY_ROWS else 2 * rows // MANY_ROWS + 1
    if count > 1 and groups is not None and np.bincount(groups).max() * FEWEST_GROUPS * count > rows:
        return 1
    return count


def _split(scored: Scored, groups: Array | None, count: int) -> Iterator[tuple[Scored, Array | None]]:
    """At random, since a file's order may repeat, and with no group in two batches."""
    units = len(scored) if groups is None else int(groups.max()) + 1
    batch_of = np.random.default_rng(0).integers(count, size=units, dtype=np.uint16)
    batch_of = batch_of if groups is None else batch_of[groups]
    for batch in range(count):
        rows = np.flatnonzero(batch_of == batch)
        yield scored.take(rows), None if groups is None else groups[rows]


def _with_pooled_interval(whole: Estimate, parts: Sequence[Estimate]) -> Estimate:
    """Each side is that of a mean of the batches' scores."""
    if math.isnan(whole.value) or not (parts := [one for one in parts if math.isfinite(one.low)]):
        return whole
    values, lows, highs = np.array([one[:3] for one in parts]).T
    below, above = (float(np.linalg.norm(side)) / len(parts) for side in (values - lows, highs - values))
    low, high = max(whole.value - below, lows.min()), min(whole.value + above, highs.max())  # within the metric's range
    return whole._replace(low=float(min(low, whole.value)), high=float(max(high, whole.value)))


def _always(baseline: Array, scored: Scored) -> Scored:
    """The same prediction for every row. Rows of one class are then alike, so each class becomes one heavy row."""
    if not (classes := scored.target.classes):
        return Scored(scored.target, np.broadcast_to(baseline, len(scored)))
    shares = np.append(baseline, np.zeros(classes - len(baseline)))
    target = Target(np.arange(classes), classes, scored.class_shares)
    return Scored(
        target, np.broadcast_to(shares, (classes, classes)), np.full(classes, shares.argmax()), scored.positive
    )


def differences(
    first: Scored, second: Scored, groups: Array | None = None, widen: float = 1.0, names: Iterable[str] | None = None
) -> dict[str, Estimate]:
    """The first scores minus the second on the same rows. What is hard for both cancels out of the intervals."""
    names = _names_of(first) if names is None else names
    try:
        sample = Draws(first.shares, groups, widen)
    except Undefined as reason:
        return dict.fromkeys(names, Estimate(math.nan, why=str(reason)))
    readers = _Reader(first, sample), _Reader(second, sample)
    with np.errstate(over="ignore", invalid="ignore"):
        return {name: _difference(name, readers, sample) for name in names}


def difference(name: str, first: Scored, second: Scored, groups: Array | None = None, widen: float = 1.0) -> Estimate:
    return differences(first, second, groups, widen, [name])[name]


def _difference(name: str, readers: tuple[_Reader, _Reader], sample: Draws) -> Estimate:
    try:
        one, other = (reader.family(name) for reader in readers)
        change = one.value(name) - other.value(name)
    except Undefined as reason:
        return Estimate(math.nan, why=str(reason))
    if sample.units < 2:
        return Estimate(change)
    variance = sample.variance(sample.totals(one.influence(name) - other.influence(name)))
    # Two models that agree on these rows may yet disagree on the next one.
    variance += one.grain(name, sample) ** 2 + other.grain(name, sample) ** 2
    reach = Z * sample.stretch * math.sqrt(variance)
    return Estimate(change, change - reach, change + reach)
