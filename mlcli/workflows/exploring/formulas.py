"""A target that is an exact sum of a few other columns, such as Profit = Sales - Costs."""

import numpy as np

from mlcli.core.arrays import Array
from mlcli.tables.table import Column
from mlcli.workflows.exploring.finding import Finding, option

MOST_COLUMNS = 64
MOST_TERMS = 8
EXACT = 1e-7  # the share of the target's variance that rounding may leave unexplained


def find_formula(columns: list[Column], target: Column, rows: Array) -> list[Finding]:
    numbers = [column for column in columns if column.type == "number"]
    values = np.array([column.values[rows] for column in [*numbers, target]])
    usable = np.flatnonzero(np.isnan(values).mean(axis=1) <= 0.1)
    values = values[usable][:, ~np.isnan(values[usable]).any(axis=0)]
    if len(usable) < 3 or values.shape[1] < 30:
        return []
    size = np.abs(values).max(axis=1) + 1e-300  # keeps the squares of huge values finite
    values = values / size[:, None]
    means, spreads = values.mean(axis=1), values.std(axis=1) + 1e-300
    scores = (values - means[:, None]) / spreads[:, None]
    closest = np.argsort(-np.abs(scores[:-1] @ scores[-1]))[: min(MOST_COLUMNS, values.shape[1] // 3)]
    terms = _needed_terms(scores, closest)
    if len(terms) < 2 or _only_extremes_fit(scores, terms):
        return []
    means, spreads = means * size, spreads * size
    slopes = _fit(scores, terms)[0] * spreads[-1] / spreads[terms]
    names = tuple(numbers[usable[term]].name for term in terms)
    constant = means[-1] - slopes @ means[terms]
    formula = _spell(names, slopes, constant if abs(constant) > 1e-3 * spreads[-1] else 0.0)
    remedy = f"Leave out those that are not known when you predict, with {option('drop', names)}."
    return [Finding("leak", f'Other columns give "{target.name}" away: it equals {formula}.', remedy, names)]


def _fit(scores: Array, terms: Array) -> tuple[Array, Array]:
    """Slopes and residuals of the last row of `scores` on these rows. The faint ridge allows collinear ones."""
    chosen = scores[terms]
    gram = chosen @ chosen.T + 1e-11 * scores.shape[1] * np.eye(len(terms))
    slopes = np.linalg.solve(gram, chosen @ scores[-1])
    return slopes, scores[-1] - slopes @ chosen


def _needed_terms(scores: Array, terms: Array) -> Array:
    """The few columns without which the fit is not exact, or none if it never is."""
    slopes, residuals = _fit(scores, terms)
    if np.mean(residuals**2) > EXACT:
        return terms[:0]
    for term in terms[np.argsort(np.abs(slopes))]:
        if np.mean(_fit(scores, terms[terms != term])[1] ** 2) <= EXACT:
            terms = terms[terms != term]
    return np.sort(terms) if len(terms) <= MOST_TERMS else terms[:0]


def _only_extremes_fit(scores: Array, terms: Array) -> bool:
    """A few huge rows can hold all the variance, and any few columns fit those."""
    residuals, truth = np.sort(np.abs(_fit(scores, terms)[1])), np.sort(scores[-1])
    typical_spread = truth[len(truth) * 9 // 10] - truth[len(truth) // 10]
    return bool(residuals[len(residuals) // 2] > 1e-3 * typical_spread)


def _spell(names: tuple[str, ...], slopes: Array, constant: float) -> str:
    factors = [f"{abs(slope):.3g} x " for slope in slopes]
    parts = [
        (slope < 0, f'{"" if factor == "1 x " else factor}"{name}"')
        for slope, factor, name in zip(slopes, factors, names)
    ]
    parts.sort(key=lambda part: part[0])
    if constant:
        parts.append((constant < 0, f"{abs(constant):.4g}"))
    return " ".join(f"{'-' if negative else '+'} {text}" for negative, text in parts).removeprefix("+ ")
