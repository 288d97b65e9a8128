"""One piece of CSV text as a block of cells, with the line of each row."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from mlcli.base.errors import MlcliError
from mlcli.core.arrays import Array
from mlcli.tables.io import csv_rows
from mlcli.tables.io.blocks import Block, Oddity
from mlcli.tables.io.header import Header
from mlcli.tables.io.plain_rows import PlainRows
from mlcli.tables.io.quoting import Quoting
from mlcli.tables.io.row_text import RowText
from mlcli.tables.io.separators import CsvDialect
from mlcli.tables.io.tidying import tidied
from mlcli.tables.limits import MAX_BLOCK_CELLS
from mlcli.tables.names import PADDING

_AS_TEXT = {"default_column_type": pa.string(), "strings_can_be_null": True, "null_values": [""], "check_utf8": False}


class Piece(NamedTuple):
    text: bytes  # whole rows
    line: int  # on which it starts
    lines: int = 0  # how many it has, where they were counted
    last: bool = False
    of_large_table: bool = False


class _Rows:
    """Where each row of a text starts and stops, and on which line. Empty lines are rows too."""

    def __init__(self, text: bytes, line: int, separator: str) -> None:
        self.quotes = csv_rows.find_quotes(text, separator)
        ends = csv_rows.line_ends(text)
        self.stops = self.quotes.outside(ends)
        self.starts = np.r_[0, self.stops + 1][:-1]
        self.lines = line + ends.searchsorted(self.starts)
        self.empty = np.isin(np.frombuffer(text, np.uint8)[self.starts], (10, 13))


class Parser(NamedTuple):
    name: str
    dialect: CsvDialect
    header: Header
    width: int  # the usual number of cells in a row, which blank ones at its end may make more than the header's
    quoting: Quoting
    wanted: list[int] | None = None  # the columns to convert at once; all, if this is None
    regular: set[Any] | None = None

    @property
    def separator(self) -> str:
        return self.dialect.separator

    def parse(self, piece: Piece) -> Block:
        text = self.dialect.as_csv(piece.text, piece.line)
        if len(spaces := csv_rows.spaces_before_quotes(text, self.separator)):
            text = np.delete(np.frombuffer(text, np.uint8), spaces).tobytes()
        if piece.last and self.width == 1:
            text = text.rstrip(b"\r\n")
        if piece.last and text and not text.endswith(b"\n"):
            text += b"\n"
        if not text:
            return Block([pa.nulls(0, pa.string())] * len(self.header.names), np.empty(0, np.int64))
        piece = piece._replace(text=text, lines=piece.lines or len(csv_rows.line_ends(text)))
        if block := self._as_row_text(piece):
            return block
        if block := self._in_place(piece) or self._regular(piece):
            return tidied(block, self.header, piece.last)
        block, short = self._ragged(text, piece.line)
        block = tidied(block, self.header, piece.last)
        short = short[np.isin(short, block.lines)]  # not those that were left out, such as a closing note
        if len(short) and self.separator == " " and self.dialect.rewrite:
            raise MlcliError(
                f"{self.name}, line {short[0]}: the row has too few cells, and spaces do not show which are missing. "
                "Write NA for a missing value."
            )
        oddities = (Oddity("short_rows", len(short), short[0]),) if len(short) else ()
        return block._replace(oddities=block.oddities + oddities)

    @property
    def _lines_may_be_rows(self) -> bool:
        return not self.quoting.hides and 1 < self.width == len(self.header.names)

    def _in_place(self, piece: Piece) -> Block | None:
        if not (piece.of_large_table and self._lines_may_be_rows):
            return None
        columns = PlainRows.of(piece.text, self.separator, self.width, piece.lines)
        return Block(columns, np.arange(piece.line, piece.line + piece.lines)) if columns else None

    def _as_row_text(self, piece: Piece) -> Block | None:
        """The block with most of its columns unparsed, if they are not wanted and every line is a full row."""
        if self.wanted is None or self.regular is None or not self._lines_may_be_rows:
            return None
        text, lines, key = piece.text, piece.lines, (self.name, piece.line, len(piece.text))
        converted: list[Any] = [None] * self.width
        block = Block(RowText(text, self.separator, self._all, converted), np.arange(piece.line, piece.line + lines))
        if key in self.regular and not self.wanted:
            return block
        first = sorted({0, *self.wanted})  # the first column tells most rows from blank ones and headers
        with suppress(pa.ArrowInvalid):
            plain = self._in_place(piece)
            found = [plain.columns[at] for at in first] if plain else self._columns(text, self.width, False, first)
            for position, cells in zip(first, found):
                converted[position] = cells
        if converted[0] is None or len(converted[0]) != lines:
            return None
        if (tidy := tidied(block, self.header, piece.last)) is block:
            self.regular.add(key)
        return tidy

    def _all(self, text: bytes) -> list[Any]:
        return self._columns(text, self.width, pad=False)

    def _regular(self, piece: Piece) -> Block | None:
        """The block, if all its rows are as wide as they should be."""
        try:
            columns = self._all(piece.text)
        except pa.ArrowInvalid:
            return None
        named, rows = len(self.header.names), len(columns[0])
        if any(extra.null_count < rows for extra in columns[named:]):
            return None
        if rows == piece.lines:
            return Block(columns[:named], np.arange(piece.line, piece.line + rows))
        return self._placed(columns[:named], _Rows(piece.text, piece.line, self.separator))

    def _ragged(self, text: bytes, line: int) -> tuple[Block, Array]:
        """The block, and the lines of its short rows. Those are padded, and long ones cut, if only blank cells go."""
        rows, width = _Rows(text, line, self.separator), len(self.header.names)
        content = np.frombuffer(text, np.uint8)
        separators = rows.quotes.outside(np.flatnonzero(content == ord(self.separator)))
        firsts = separators.searchsorted(rows.starts)
        widths = separators.searchsorted(rows.stops) - firsts + 1
        if np.count_nonzero(~rows.empty) * width > MAX_BLOCK_CELLS:
            raise MlcliError(
                f"{self.name}, from line {line}: most rows lack most of the {width:,} columns. Check --sep."
            )
        kept = np.ones(len(text), bool)
        for row in np.flatnonzero(widths > width).tolist():
            start, stop = separators[firsts[row] + width - 1], rows.stops[row]
            if extra := text[start:stop].decode(errors="ignore").strip(PADDING + '"' + self.separator):
                raise MlcliError(
                    f"{self.name}, line {rows.lines[row]}: the row has {widths[row]:,} cells and the header {width:,}; "
                    f'"{extra[:40]}" is left over. Put quotes around a cell that holds the separator, or check '
                    "--sep and --header-row."
                )
            kept[start:stop] = False
        block = self._placed(self._columns(content[kept].tobytes(), width, pad=True), rows)
        return block, rows.lines[widths < width]

    def _placed(self, columns: list[Any], rows: _Rows) -> Block:
        if len(columns[0]) == len(rows.lines):
            return Block(columns, rows.lines)
        skipped: Array = rows.lines[rows.empty]
        return Block(columns, rows.lines[~rows.empty], (Oddity("blank_rows", len(skipped), skipped[0]),))

    def _columns(self, text: bytes, width: int, pad: bool, only: Sequence[int] = ()) -> list[Any]:
        names = [str(index) for index in range(width)]
        reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1)
        # An empty line in a table of one column is a row with a missing value.
        parsing = csv.ParseOptions(
            delimiter=self.separator,
            newlines_in_values=True,
            ignore_empty_lines=len(self.header.names) > 1,
            pad_short_rows=pad,
        )
        converting = csv.ConvertOptions(**_AS_TEXT, include_columns=[names[position] for position in only])
        table = csv.read_csv(pa.BufferReader(text), reading, parsing, converting)
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        return list(map(self.quoting.shown_cells, columns)) if self.quoting.hides else columns
