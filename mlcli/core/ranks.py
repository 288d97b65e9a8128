"""Runs of equal values, and the ranks and bins that follow from them."""

import numpy as np

from mlcli.core.arrays import Array


def run_starts(ordered: Array) -> Array:
    """Whether each sorted value is the first of its kind."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def run_lengths(ordered: Array) -> Array:
    """How often each distinct value occurs."""
    return np.diff(np.flatnonzero(run_starts(ordered)), append=len(ordered))


def average_ranks(values: Array) -> Array:
    """Ranks from 1, which equal values share. NaN stays NaN."""
    filled = np.flatnonzero(values == values)
    order = filled[np.argsort(values[filled])]
    lengths = run_lengths(values[order])
    ranks = np.full(len(values), np.nan)
    ranks[order] = np.repeat(np.cumsum(lengths) - (lengths - 1) / 2, lengths)
    return ranks


def quantile_edges(ordered: Array, bins: int) -> Array:
    """Upper ends of all but the last of `bins` bins of equal count, from sorted values that are not empty.

    A value that fills several bins gets one to itself, and leaves the others empty.
    """
    edges = ordered[np.maximum(np.arange(1, bins) * len(ordered) // bins - 1, 0)].astype(np.float64)
    opens_a_run = run_starts(edges)[:-1] & (edges[1:] == edges[:-1])
    edges[:-1][opens_a_run] = np.nextafter(edges[:-1][opens_a_run], -np.inf)
    return edges
