"""Information gain: how much a grouping of the rows tells about the target."""

import numpy as np

from mlcli.core.arrays import Array
from mlcli.core.matrix import Target

TARGET_BINS = 8


def target_classes(target: Target) -> tuple[Array, int]:
    """A class code for each row and the number of classes. A number target is cut at its quantiles."""
    if target.classes:
        return target.values, target.classes
    return quantile_codes(target.values, TARGET_BINS), 2 * TARGET_BINS


def quantile_codes(values: Array, bins: int) -> Array:
    """Codes below `2 * bins`. A value that fills a whole quantile gets a group of its own, and so do gaps."""
    ordered = np.sort(values)
    known = len(values) - np.count_nonzero(np.isnan(values))
    picks = ordered[np.arange(1, bins) * max(known - 1, 0) // bins]
    edges = np.unique(np.concatenate([picks, np.nextafter(picks[1:][picks[1:] == picks[:-1]], -np.inf)]))
    return np.where(np.isnan(values), 2 * bins - 1, np.searchsorted(edges, values))


def cross_counts(groups: Array, group_count: int, classes: Array, class_count: int, weights: Array | None) -> Array:
    """Groups x classes."""
    cells = groups.astype(np.int64) * class_count + classes
    return np.bincount(cells, weights, group_count * class_count).reshape(group_count, class_count)


def total_entropy(counts: Array) -> Array:
    """The entropy in bits of the class counts along the last axis, times their sum."""
    return _x_log_x(counts.sum(axis=-1)) - _x_log_x(counts).sum(axis=-1)


def gain(counts: Array) -> float:
    """Bits a row, from groups x classes."""
    return float((total_entropy(counts.sum(axis=0)) - total_entropy(counts).sum()) / counts.sum())


def split_gains(inside: Array, totals: Array) -> Array:
    """Bits a row of each split in two, from the class counts on one side (splits x classes) and of all rows."""
    return (total_entropy(totals) - total_entropy(inside) - total_entropy(totals - inside)) / totals.sum()


def _x_log_x(counts: Array) -> Array:
    return counts * np.log2(np.where(counts > 0, counts, 1))
