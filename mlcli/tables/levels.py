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
    keys = [level_key(text) for text in texts]
    labels: dict[str, str] = {}
    for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        if keys[at] not in gap_keys:
            labels.setdefault(keys[at] if merge else texts[at], texts[at])
    ordered = sorted_labels(labels.values())
    code_of = {label: code for code, label in enumerate(ordered)}
    chosen = [labels.get(key) for key in (keys if merge else texts)]
    recodes = np.array([GAP if label is None else code_of[label] for label in chosen], np.int32)
    merged = next(((text, label) for text, label in zip(texts, chosen) if label not in (None, text)), None)
    return Levels(arrow.spread(recodes, codes, GAP), ordered, merged)


def sorted_labels(labels: Collection[str]) -> tuple[str, ...]:
    """By value if all are numbers, so that 2 comes before 10."""
    values = []
    for label in labels:
        if (number := read_number(label)) is None:
            return tuple(sorted(labels))
        values.append((number.value, label))
    return tuple(label for _, label in sorted(values))


def labelled_texts(codes: Array, distinct: arrow.Cells, gap_tokens: Sequence[str]) -> Levels:
    """Free text and identifiers keep every spelling, in order of appearance."""
    if gap_tokens and (is_gap := arrow.among(distinct, gap_tokens)).any():
        recodes, distinct = arrow.encode(arrow.blanked(distinct, is_gap))
        codes = arrow.spread(recodes, codes, GAP)
    return Levels(codes, tuple(distinct.to_pylist()))
