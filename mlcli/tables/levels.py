"""The levels of a category: one for all the ways in which it was typed, in sorted order."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from mlcli.core.arrays import Array
from mlcli.tables import arrow
from mlcli.tables.names import GAP, level_key
from mlcli.tables.number_spelling import read_number


class Levels(NamedTuple):
    codes: Array
    labels: tuple[str, ...]
    merged: tuple[str, str] | None = None  # an example: a spelling, and the level that it joined


def find_levels(codes: Array, texts: Sequence[str], gap_keys: Collection[str], merge: bool = True) -> Levels:
    """A level takes its commonest spelling. Without `merge`, every spelling is a level."""
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    keys = list(map(level_key, texts))
    names = keys if merge else texts
    rarest_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][::-1].tolist()
    commonest = {names[at]: at for at in rarest_first if keys[at] not in gap_keys}
    chosen = np.array([commonest.get(name, GAP) for name in names], np.int64)
    spellings = np.flatnonzero(chosen == np.arange(len(texts)))
    spellings = spellings[label_order([texts[at] for at in spellings.tolist()])]
    code_of = np.full(len(texts) + 1, GAP, np.int32)
    code_of[spellings] = np.arange(len(spellings))
    joined = np.flatnonzero((chosen != GAP) & (code_of[:-1] == GAP))
    merged = (texts[joined[0]], texts[chosen[joined[0]]]) if len(joined) else None
    return Levels(arrow.spread(code_of[chosen], codes, GAP), tuple(texts[at] for at in spellings.tolist()), merged)


def label_order(labels: Sequence[str]) -> list[int]:
    """The labels' places, sorted; by value if all are numbers, so that 2 comes before 10."""
    values = []
    for label in labels:
        if (number := read_number(label)) is None:
            return sorted(range(len(labels)), key=labels.__getitem__)
        values.append((number.value, label))
    return sorted(range(len(labels)), key=values.__getitem__)


def labelled_texts(codes: Array, distinct: arrow.Cells, gap_tokens: Sequence[str]) -> Levels:
    """Free text and identifiers keep every spelling, in order of appearance."""
    if gap_tokens and (is_gap := arrow.among(distinct, gap_tokens)).any():
        recodes, distinct = arrow.encode(arrow.blanked(distinct, is_gap))
        codes = arrow.spread(recodes, codes, GAP)
    return Levels(codes, tuple(distinct.to_pylist()))
