"""What each column tells of the target."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlcli.core import parallel
from mlcli.core.arrays import Array
from mlcli.core.information import beyond_chance, contingency, entropy, gain_ratio, information_gain, shares
from mlcli.core.ranks import quantile_edges, run_starts
from mlcli.core.sampling import spread_rows
from mlcli.tables.table import Column, Table
from mlcli.workflows.exploring.summaries import Level, commonest, level_counts, quantile, spell_value

SAMPLE_ROWS = 100_000
BEST = 4


class Gain(NamedTuple):
    name: str
    information_gain: float  # bits
    gain_ratio: float
    beyond_chance: bool


class Group(NamedTuple):
    """The rows of one level or bin of a feature."""

    level: str
    rows: int
    shares: dict[str, float] | None  # of the classes that occur
    mean: float | None
    median: float | None


class Relevance(NamedTuple):
    name: str
    task: str
    classes: list[Level]
    entropy: float  # of the classes, or of the target's bins
    rows: int  # that the ranking and the groups were found from
    ranking: list[Gain]
    by_feature: dict[str, list[Group]]


class Bins(NamedTuple):
    """A column as a few codes. The last is for gaps, and in a category the one before it for all rare levels."""

    codes: Array
    size: int
    kept: Array  # the levels that have a bin of their own


def relate(features: Table, target: Column) -> Relevance:
    known = np.flatnonzero(~target.gaps())
    rows = known[spread_rows(len(known), min(max(10**7 // max(len(features.columns), 1), 2000), SAMPLE_ROWS))]
    truth, bins = target.take(rows), min(max(len(rows) // 20, 2), 10)
    classified = target.type == "category"
    classes = [Level(*pair) for pair in zip(target.labels, level_counts(target).tolist())] if classified else []
    outcome = Bins(truth.values, len(target.labels), rows[:0]) if classified else binned(truth, bins)
    candidates = [column for column in features.columns.values() if column.type in ("number", "date", "category")]

    def gain_of(column: Column) -> Gain:
        levels = binned(column.take(rows), min(max(len(rows) // 50, 12), 255) if column.type == "category" else bins)
        counts = contingency(levels.codes, levels.size, outcome.codes, outcome.size)
        real = bool(beyond_chance(counts, 0.5 / (len(candidates) + 4)))
        return Gain(column.name, float(information_gain(counts)), float(gain_ratio(counts)), real)

    ranking = sorted(parallel.each(gain_of, candidates), key=lambda g: (not g.beyond_chance, -g.information_gain))
    best = [gain.name for gain in ranking if gain.beyond_chance] or [g.name for g in ranking[:1] if g.information_gain]
    by_feature = {name: _groups(features.columns[name].take(rows), truth) for name in best[:BEST]}
    bits = float(entropy(level_counts(target) if classified else np.bincount(outcome.codes)))
    task = "classification" if classified else "regression"
    return Relevance(target.name, task, classes, bits, len(rows), ranking, by_feature)


def binned(column: Column, most: int) -> Bins:
    """The `most` commonest levels, or as many ranges of equal count. Few distinct numbers get a bin each."""
    values = column.values
    if column.type == "category":
        counts = level_counts(column)
        kept = commonest(counts, most)
        place = np.full(len(counts) + 1, len(kept))
        place[kept], place[-1] = np.arange(len(kept)), len(kept) + 1
        return Bins(place[values], len(kept) + 2, kept)
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    distinct = ordered[run_starts(ordered)]
    edges = distinct[:-1] if len(distinct) <= most else quantile_edges(ordered, most)
    # For so few edges, comparing with each is faster than a binary search.
    codes = (values > edges[:, None]).sum(axis=0, dtype=np.uint8)
    codes[np.isnan(values)] = len(edges) + 1
    return Bins(codes, len(edges) + 2, edges[:0])


def named_bins(column: Column, most: int) -> list[tuple[str, Array]]:
    """The name and the rows of each bin that is not empty."""
    bins = binned(column, most)
    order = np.argsort(bins.codes, kind="stable")
    named = []
    for code, (start, end) in enumerate(pairwise(bins.codes[order].searchsorted(np.arange(bins.size + 1)))):
        if start == end:
            continue
        values = column.values[order[start:end]]
        if code == bins.size - 1:
            name = "(blank)"
        elif column.type == "category":
            name = column.labels[bins.kept[code]] if code < len(bins.kept) else "(rare levels)"
        else:
            ends = (float(f"{x:.7g}") if column.type == "number" else x for x in (values.min(), values.max()))
            name = " to ".join(dict.fromkeys(spell_value(column, end) for end in ends))
        named.append((name, order[start:end]))
    return named


def _groups(column: Column, truth: Column) -> list[Group]:
    groups = []
    most = min(max(len(truth.values) // 10, 2), 5)
    if column.type == "category":  # a level with a handful of rows says nothing
        most = (
            len(column.labels) if len(column.labels) <= 8 else min(int((shares(level_counts(column)) >= 0.02).sum()), 8)
        )
    for name, rows in named_bins(column, most):
        values = truth.values[rows]
        if truth.type == "category":
            counts = np.bincount(values)
            present = {truth.labels[code]: float(counts[code] / len(rows)) for code in np.flatnonzero(counts)}
            groups.append(Group(name, len(rows), present, None, None))
        else:
            groups.append(Group(name, len(rows), None, float(values.mean()), quantile(np.sort(values), 0.5)))
    return groups
