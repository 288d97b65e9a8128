"""One pass over a table's cells that counts the rows, draws an even sample of them and lists the distinct words."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mlcli.core.arrays import Array
from mlcli.tables import arrow
from mlcli.tables.arrow import Cells
from mlcli.tables.infer.column_types import starts_as_numbers
from mlcli.tables.io.blocks import Block, Source, each_block
from mlcli.tables.io.typed_cells import joined_columns
from mlcli.tables.names import match_names
from mlcli.tables.parse.values import MissingTokens

MOST_WORDS = 1_000_000  # of a column; with more, or with a new one in nearly every row, it is no category
JUDGED_FROM_ROWS = 100_000


@dataclass(frozen=True)
class Survey:
    """Every row draws a number from 0 to 1. The sample is the rows that drew less than `share`, in their order."""

    header: Source  # without its pieces
    rows: int
    share: float
    draws: Array
    positions: Array  # of the sampled rows, from 0
    lines: Array
    cells: list[Cells]
    words: dict[str, set[str]]  # the distinct cells of all rows, in the columns that may be categories

    def thinned(self, share: float) -> "Survey":
        kept = np.flatnonzero(self.draws < share)
        draws, positions, lines = self.draws[kept], self.positions[kept], self.lines[kept]
        cells = [arrow.take(column, kept) for column in self.cells]
        return replace(self, share=share, draws=draws, positions=positions, lines=lines, cells=cells)


class SurveyRequest(NamedTuple):
    most_rows: int
    missing: MissingTokens
    coded: Collection[str]  # columns that may be categories even if they hold numbers
    stream: int = 0  # of random numbers; each part of a table has its own


def survey(source: Source, request: SurveyRequest) -> Survey:
    first = next(source.pieces)()
    coded = set(match_names(request.coded, source.names).values())
    words: dict[int, set[str]] = {
        position: set()
        for position, name in enumerate(source.names)
        if name in coded or not starts_as_numbers(first.columns[position], request.missing)
    }

    def with_distinct(block: Block) -> tuple[Block, dict[int, Cells]]:
        return block, {at: arrow.as_text(arrow.encode(block.columns[at])[1]) for at in list(words)}

    reservoir = _Reservoir(len(source.names), request)
    for block, distinct in each_block(source._replace(pieces=chain([lambda: first], source.pieces)), with_distinct):
        reservoir.add(block)
        for position in words.keys() & distinct.keys():
            words[position].update(distinct[position].to_pylist())
            if len(words[position]) > min(MOST_WORDS, 0.97 * max(reservoir.rows, JUDGED_FROM_ROWS)):
                del words[position]
    reservoir.thin()
    [(draws, positions, lines)], cells = reservoir.labels, [column for [column] in reservoir.columns]
    named = {source.names[position]: found for position, found in words.items()}
    header = source._replace(pieces=iter(()))
    return Survey(header, reservoir.rows, reservoir.share, draws, positions, lines, cells, named)


def thinned_together(surveys: Sequence[Survey], most_rows: int) -> list[Survey]:
    """The surveys of a table's parts, with one share for all that leaves at most `most_rows`."""
    share = min(
        _share_that_keeps(most_rows, np.concatenate([one.draws for one in surveys])), *(s.share for s in surveys)
    )
    return [one.thinned(share) for one in surveys]


def joined_cells(blocks: Sequence[Cells]) -> Cells:
    """A part without rows has no say in the type."""
    return joined_columns([block for block in blocks if len(block)] or blocks[:1])


class _Reservoir:
    """The rows with the lowest draws so far. Draws follow the rows alone, so the size of blocks does not matter."""

    def __init__(self, width: int, request: SurveyRequest) -> None:
        self.most, self.random = request.most_rows, np.random.default_rng([19, request.stream])
        self.rows, self.held, self.share = 0, 0, 1.0
        self.labels: list[tuple[Array, ...]] = []  # the draws, positions and lines of each block's rows
        self.columns: list[list[Any]] = [[] for _ in range(width)]

    def add(self, block: Block) -> None:
        draws = self.random.random(len(block.lines))
        kept = np.flatnonzero(draws < self.share)
        self.labels.append((draws[kept], kept + self.rows, block.lines[kept]))
        for blocks, cells in zip(self.columns, block.in_rows(kept, len(self.columns))):
            blocks.append(cells)
        self.rows, self.held = self.rows + len(draws), self.held + len(kept)
        if self.held > 1.5 * self.most:
            self.thin()

    def thin(self) -> None:
        labels = [np.concatenate(parts) for parts in zip(*self.labels)]
        self.share = min(self.share, _share_that_keeps(self.most, labels[0]))
        kept = np.flatnonzero(labels[0] < self.share)
        self.labels, self.held = [tuple(values[kept] for values in labels)], len(kept)
        for blocks in self.columns:
            blocks[:] = [arrow.take(joined_cells(blocks), kept)]


def _share_that_keeps(rows: int, draws: Array) -> float:
    return float(np.partition(draws, rows)[rows]) if len(draws) > rows else 1.0
