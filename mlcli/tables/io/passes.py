"""Going over a table several times, for one who needs a few of its columns and rows, and then copies the rest."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

from mlcli.base.errors import MlcliError
from mlcli.core.arrays import Array
from mlcli.settings.groups.reading import FileOptions
from mlcli.tables.io.blocks import Block, Purpose, Source, each_block
from mlcli.tables.io.row_text import RowText
from mlcli.tables.io.sources import opened, rereadable
from mlcli.tables.io.typed_cells import joined_columns

Outcome = TypeVar("Outcome")
MOST_HELD_BYTES = 320 << 20  # a smaller table is read only once


class Passes:
    """The first pass checks the rows. Later ones parse only what they touch."""

    header: Source  # from the first pass on

    def __init__(self, data: Any, options: FileOptions, stack: ExitStack) -> None:
        self.data, self.options, self.stack = data, options, stack
        self.regular: set[Any] = set()
        self.started = False
        self.held: dict[int, Block] | None = {}
        self._held_text, self._allocated = 0, pa.total_allocated_bytes()

    def source(self, wanted: Collection[str] = ()) -> Source:
        """One pass. `wanted` are the columns that it will touch, if it knows them."""
        if self.started and self.held:
            return self.header._replace(pieces=(partial(self.held.__getitem__, at) for at in range(len(self.held))))
        self.stack.close()
        purpose = Purpose(streams=False, wanted=wanted, regular=self.regular)
        source = self.stack.enter_context(opened(self.data, self.options, purpose))()
        if self.started:
            return source
        self.started, self.header = True, source
        return source._replace(pieces=(partial(self._holding, at, piece) for at, piece in enumerate(source.pieces)))

    def each(self, function: Callable[[Block], Outcome]) -> Iterator[Outcome]:
        """A later pass."""
        return each_block(self.source(), function)

    def rows_at(self, lines: Array) -> Callable[[], Source]:
        """The rows that start on these ascending lines, as a table of their own."""

        def chosen(block: Block) -> list[Any] | RowText | None:
            first, last = lines.searchsorted([block.lines[0], block.lines[-1] + 1]) if len(block.lines) else (0, 0)
            rows = block.lines.searchsorted(lines[first:last])
            if isinstance(block.columns, RowText):
                return block.columns.take(rows) if len(rows) else None
            return block.in_rows(rows, len(self.header.names))

        blocks = RowText.gathered([block for block in self.each(chosen) if block is not None])
        columns = [joined_columns([block[at] for block in blocks]) for at in range(len(self.header.names))]
        if len(columns[0]) != len(lines):
            raise self.changed()
        return lambda: self.header._replace(pieces=iter([partial(Block, columns, lines)]), pieces_expected=1)

    def changed(self) -> MlcliError:
        return MlcliError(f"{self.header.name} changed while it was read. Run this again when it is complete.")

    def _holding(self, at: int, piece: Callable[[], Block]) -> Block:
        block, held = piece(), self.held
        self._held_text += len(block.columns.text) if isinstance(block.columns, RowText) else 0
        size = self._held_text + pa.total_allocated_bytes() - self._allocated
        if held is None or size * max(self.header.pieces_expected / (at + 16), 1) > MOST_HELD_BYTES:
            self.held = None
        else:
            held[at] = block
        return block


@contextmanager
def passes_over(data: Any, options: FileOptions) -> Iterator[Passes]:
    with rereadable(data, options) as kept, ExitStack() as stack:
        yield Passes(kept, options, stack)
