"""Numbers made from numbers: logarithms for --scale log, and powers and products for --polynomial."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, combinations_with_replacement
from math import comb

import numpy as np

from mlcli.features.draft import Draft
from mlcli.features.memory import check_fits
from mlcli.features.numbers import LARGEST, medians
from mlcli.features.options.gaps import Fills
from mlcli.features.options.methods import Method
from mlcli.features.steps import Step, number_column
from mlcli.tables.table import Column, Table

MOST_DEGREE = 20


@dataclass(frozen=True)
class Logarithms(Step):
    """log(1 + x), mirrored below zero, so that no new row can fall outside it."""

    names: dict[str, str]

    def apply(self, table: Table) -> list[Column]:
        inputs = ((made, table[name].values) for name, made in self.names.items())
        return [number_column(made, np.copysign(np.log1p(np.abs(values)), values)) for made, values in inputs]

    def describe(self) -> list[tuple[str, str]]:
        return [(name, "log(1 + x)") for name in self.names]


@dataclass(frozen=True)
class Products(Step):
    factors: dict[str, tuple[str, ...]]

    def apply(self, table: Table) -> list[Column]:
        with np.errstate(over="ignore", invalid="ignore"):
            return [
                number_column(name, reduce(np.multiply, (table[f].values for f in factors)).clip(-LARGEST, LARGEST))
                for name, factors in self.factors.items()
            ]

    def describe(self) -> list[tuple[str, str]]:
        return [("(numbers)", f"{len(self.factors):,} powers and products added")]


def add_terms(draft: Draft, methods: dict[str, Method], gaps_stay: bool) -> None:
    """A term is made where every column in it allows its degree and its kind."""
    methods = {name: method for name, method in methods.items() if method.name != "none"}
    degrees = {name: method.whole(None, "a degree", 1, MOST_DEGREE) for name, method in methods.items()}
    groups = []
    for degree in range(2, max(degrees.values(), default=0) + 1):
        reaching = [name for name in methods if degrees[name] >= degree]
        kinds = {kind: [name for name in reaching if methods[name].name == kind] for kind in ("powers", "products")}
        groups.append((degree, [name for name in reaching if methods[name].name != "powers"], kinds))
    if not groups:
        return
    count = sum(
        _count(degree, len(mixing), len(kinds["products"]), len(kinds["powers"])) for degree, mixing, kinds in groups
    )
    remedy = "Lower the degree, or name the columns, as in --polynomial age=2."
    check_fits(len(draft.table), count, f"{next(iter(methods.values())).typed} on {draft.table.name}", remedy, copies=2)

    if not gaps_stay:  # so that a filled row's square is the square of what was filled in
        filled = [name for name in methods if draft.keeps_gaps.isdisjoint(draft.sources(name))]
        draft.add(Fills({n: float(medians(draft.table[n].values[None], draft.weights)[0]) for n in filled}, {}))
    factors = {}
    for degree, mixing, kinds in groups:
        for term in (*_mixed(mixing, set(kinds["products"]), degree), *((name,) * degree for name in kinds["powers"])):
            powers = Counter(term)
            name = "*".join(factor if power == 1 else f"{factor}^{power}" for factor, power in powers.items())
            factors[draft.name_for(name, tuple(draft.sources(factor)[0] for factor in powers))] = term
    draft.add(Products(factors))


def _mixed(columns: list[str], once: set[str], degree: int) -> Iterator[tuple[str, ...]]:
    """The terms of a degree, in which the columns of `once` have no power."""
    repeating, single = [name for name in columns if name not in once], [name for name in columns if name in once]
    for singles in range(min(degree, len(single)) + 1):
        for rest in combinations_with_replacement(repeating, degree - singles):
            yield from (rest + chosen for chosen in combinations(single, singles))


def _count(degree: int, mixing: int, once: int, alone: int) -> int:
    repeating = mixing - once
    with_repeats = sum(comb(once, k) * comb(repeating + degree - k - 1, degree - k) for k in range(degree))
    return with_repeats + comb(once, degree) + alone
