"""Pearson and Spearman correlations of the number columns, each over the rows where both are filled."""

from typing import NamedTuple

import numpy as np

from mlcli.core import parallel
from mlcli.core.arrays import Array
from mlcli.core.ranks import average_ranks
from mlcli.core.sampling import spread_rows
from mlcli.workflows.exploring.measured import Measured, zero_gaps

STRIP = 256  # columns whose correlations are held at once, so that memory does not grow with the square
PAIRS = 50
COLLINEAR = 0.95
RANKED_ROWS = 50_000
_PRODUCTS = 4e9  # rows x columns x columns, beyond which the rows are sampled


class Pair(NamedTuple):
    first: str
    second: str
    pearson: float
    spearman: float
    covariance: float
    rows: int


class Matrices(NamedTuple):
    columns: list[str]
    pearson: Array
    covariance: Array


class Correlations(NamedTuple):
    strongest: list[Pair]
    collinear: list[list[str]]
    matrices: Matrices | None  # of a table with at most STRIP number columns
    pearson_rows: int
    spearman_rows: int


class _Strip(NamedTuple):
    """What is kept of the correlations of a few columns with themselves and all later ones."""

    strongest: list[tuple[float, int, int, Pair]]
    links: list[tuple[int, int]]
    matrices: Matrices | None


def correlate(measured: Measured, rows: int) -> Correlations:
    count = len(measured.names)
    if count < 2:
        return Correlations([], [], None, rows, rows)
    used = spread_rows(rows, max(int(_PRODUCTS / count**2), 1000))
    numbers = measured.take(used)
    ranked = spread_rows(len(used), min(max(2_000_000 // count, 1000), RANKED_ROWS))
    sample = numbers.take(ranked)
    ranks = Measured(
        sample.names,
        parallel.each(average_ranks, sample.columns),
        np.full(count, len(ranked) / 2),
        np.full(count, float(len(ranked))),
    )
    strips = parallel.each(lambda start: _strip(numbers, ranks, start), range(0, count, STRIP))
    best = sorted((entry for strip in strips for entry in strip.strongest), key=lambda entry: -entry[0])[:PAIRS]
    pairs = parallel.each(lambda entry: _ranked_afresh(entry[3], *(ranks.columns[j] for j in entry[1:3])), best)
    groups = _groups([link for strip in strips for link in strip.links], measured.names)
    return Correlations(pairs, groups, strips[0].matrices, len(used), len(ranked))


def _strip(numbers: Measured, ranks: Measured, start: int) -> _Strip:
    later = np.arange(start, len(numbers.names))
    numbers = numbers.some(later)
    pearson, covariance, rows = _pearson(numbers)
    covariance *= np.outer(numbers.spreads[:STRIP].clip(max=1e150), numbers.spreads.clip(max=1e150))
    spearman = _pearson(ranks.some(later))[0]
    # On few shared rows a correlation is high by chance, so pairs are ranked by what is left beyond that.
    plain = np.triu(np.nan_to_num(np.abs(pearson)), 1)
    strength = np.triu(np.fmax(plain, np.abs(spearman)), 1) - 2 / np.sqrt(np.maximum(rows, 1))
    strength[~np.triu(pearson == pearson, 1)] = -np.inf
    top = np.argpartition(strength, -min(PAIRS, strength.size), axis=None)[-PAIRS:]
    strongest = []
    for i, j in zip(*np.unravel_index(np.sort(top), strength.shape)):
        if strength[i, j] > -np.inf:
            figures = float(pearson[i, j]), float(spearman[i, j]), float(covariance[i, j]), int(rows[i, j])
            strongest.append((strength[i, j], start + i, start + j, Pair(numbers.names[i], numbers.names[j], *figures)))
    close = (plain >= COLLINEAR) & (rows >= 20)
    links = [(start + int(close[:, j].argmax()), start + int(j)) for j in np.flatnonzero(close.any(axis=0))]
    links += [(start + int(i), start + int(close[i].argmax())) for i in np.flatnonzero(close.any(axis=1))]
    return _Strip(strongest, links, Matrices(numbers.names, pearson, covariance) if len(later) <= STRIP else None)


def _pearson(numbers: Measured) -> tuple[Array, Array, Array]:
    """Correlations, covariances of the scores and row counts, of the first STRIP columns with all."""
    blocks = parallel.over_rows(lambda rows: _sums(numbers.scores(rows)), len(numbers.columns[0]), 8192)
    rows, x, y, xx, yy, xy = (sum(parts[1:], parts[0]) for parts in zip(*blocks))
    with np.errstate(divide="ignore", invalid="ignore"):
        cross, spread_x, spread_y = xy - x * y / rows, xx - x * x / rows, yy - y * y / rows
        # A column may be constant on the shared rows, where rounding alone is left of its spread.
        spread_x, spread_y = (np.where(s > 1e-12 * whole, s, np.nan) for s, whole in ((spread_x, xx), (spread_y, yy)))
        pearson = (cross / np.sqrt(spread_x) / np.sqrt(spread_y)).clip(-1, 1)
        return pearson, cross / np.where(rows > 1, rows - 1, np.nan), np.broadcast_to(rows, cross.shape)


def _sums(scores: Array) -> tuple[Array, ...]:
    """Count, sums, sums of squares and of products for each pair. Without gaps, all but the last are vectors."""
    filled = zero_gaps(scores)
    if filled.all():
        sums, squares = scores.sum(axis=1), np.einsum("ij,ij->i", scores, scores)
        count = np.array(float(scores.shape[1]))
        return count, sums[:STRIP, None], sums, squares[:STRIP, None], squares, scores[:STRIP] @ scores.T
    filled, squares = filled.astype(np.float64), scores * scores
    x, xx = scores[:STRIP] @ filled.T, squares[:STRIP] @ filled.T
    y, yy = (x.T, xx.T) if len(scores) <= STRIP else (filled[:STRIP] @ scores.T, filled[:STRIP] @ squares.T)
    return filled[:STRIP] @ filled.T, x, y, xx, yy, scores[:STRIP] @ scores.T


def _ranked_afresh(pair: Pair, first: Array, second: Array) -> Pair:
    """Ranks over a whole column are good enough to find a pair, but its own figure needs ranks over shared rows."""
    shared = np.flatnonzero(~np.isnan(first + second))
    if not 2 <= len(shared) < len(first):
        return pair
    x, y = _centred_ranks(first[shared]), _centred_ranks(second[shared])
    with np.errstate(divide="ignore", invalid="ignore"):
        return pair._replace(spearman=float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1)))


def _centred_ranks(ranks: Array) -> Array:
    """Some rows' ranks among themselves, less their mean, without a sort: unequal ranks differ by 1 or more."""
    places = ranks.astype(np.intp)
    counts = np.bincount(places)
    return (2 * counts.cumsum() - counts - len(ranks))[places] / 2


def _groups(links: list[tuple[int, int]], names: list[str]) -> list[list[str]]:
    """The columns that chains of links join, largest group first."""
    leader = list(range(len(names)))

    def find(column: int) -> int:
        while leader[column] != column:
            leader[column] = leader[leader[column]]
            column = leader[column]
        return column

    for first, second in links:
        leader[find(second)] = find(first)
    groups: dict[int, list[str]] = {}
    for column, name in enumerate(names):
        groups.setdefault(find(column), []).append(name)
    return sorted((group for group in groups.values() if len(group) > 1), key=len, reverse=True)
