"""CSV and its kin: reading as far as the header, cutting the text between rows, and parsing each piece."""

import csv
import io
import re
from collections.abc import Collection
from functools import partial

from mlcli.base.errors import MlcliError
from mlcli.settings.groups.reading import FileOptions
from mlcli.tables import limits
from mlcli.tables.io import csv_rows
from mlcli.tables.io.aligned import aligned_dialect
from mlcli.tables.io.arff import arff_layout, is_arff
from mlcli.tables.io.blocks import PAUSE, Pieces, Purpose, Source
from mlcli.tables.io.csv_blocks import Parser, Piece
from mlcli.tables.io.head_rows import Row
from mlcli.tables.io.header import HEAD_ROWS, find_header, note_titles, with_row_names
from mlcli.tables.io.preamble import preamble_lines
from mlcli.tables.io.quoting import Quoting
from mlcli.tables.io.raw import Bytes
from mlcli.tables.io.separators import CsvDialect, given_separator, sniffed_separator
from mlcli.tables.io.text import TextBuffer
from mlcli.tables.io.tidying import may_end_in_footer
from mlcli.tables.names import match_names

PIECE_BYTES = 2 << 20
LARGE_CELLS = 3_000_000  # from here on, reading with kernels repays loading them
_HEAD_BYTES = 128 << 10
_BYTES_A_COLUMN = 4096  # a wide table gets larger pieces, so that the work on each column of one is worth starting
_STREAMED_BYTES, _STREAMED_CELLS = 9 << 20, 2 << 20  # but a stream holds a few pieces at once, and must stay small
_WIDE_CELLS, _WIDE_HEAD_ROWS = 1000, 12  # a few such rows show the layout, if they outnumber the titles above them
_FOOTER_SECONDS = 1.0  # to wait for the end of a pipe, below a row that would be left out if it were the last


def delimited_source(raw: Bytes, options: FileOptions, purpose: Purpose) -> Source:
    text = TextBuffer(raw, options.encoding)
    _fill_head(text, purpose.expected, options)
    if is_arff(text.held):
        dialect, header = arff_layout(text)
        parser = Parser(text.name, dialect, header, len(header.names), Quoting(text, dialect.separator))
    else:
        parser = _layout(text, options, purpose.expected)
    header, separator = parser.header, parser.dialect.separator
    if purpose.wanted is not None:
        wanted = [header.names.index(name) for name in match_names(purpose.wanted, header.names).values()]
        parser = parser._replace(wanted=wanted, regular=purpose.regular)
    _skip_to(text, header.data_line)
    row_bytes, width = len(text.held) / max(len(csv_rows.line_ends(text.held)), 1), len(header.names)
    size = _piece_bytes(row_bytes, width, purpose)
    pieces, expected = _pieces(text, parser, size, LARGE_CELLS * row_bytes / width), raw.size / size or 1
    return Source(text.name, header.names, pieces, header.unnamed, separator, "line", expected, header.headless)


def _layout(text: TextBuffer, options: FileOptions, expected: Collection[str]) -> Parser:
    declared = re.match(rb'"?sep=([\t -~])"?[,;\t]*[\r\n]', text.held, re.IGNORECASE)
    _skip_to(text, options.header_row or (2 if declared else 1))
    opening, top = text.held[:40].splitlines()[:1], text.line
    if not options.header_row:
        _skip_to(text, top + preamble_lines(text.held))
    if not text.paused:
        _fill_head(text, expected, options)
    if len(text.held) > limits.MAX_ROW_BYTES and b"\n" not in text.held and b"\r" not in text.held:
        raise text.too_long()
    if re.match(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*<(!doctype|html|\?xml)', text.held[:200], re.IGNORECASE):
        raise MlcliError(
            f"{text.name} holds a JSON document, HTML or XML. Save the table as CSV, Parquet, xlsx or JSON lines, "
            "which have one record on each line."
        )
    named = options.sep or (declared and declared[1].decode())
    dialect = CsvDialect(given_separator(named) if named else sniffed_separator(text.held))
    if not named or dialect.separator == " ":
        dialect = aligned_dialect(text.name, text.held, dialect.separator, expected) or dialect
    quoting = Quoting(text, dialect.separator)
    rows = with_row_names(_head_rows(text, dialect, quoting), dialect.separator, text.held)
    header = find_header(text.name, rows, options, expected, "line", titled=text.line > top)
    if text.line > top:
        note_titles(text.name, header.line - top, f'"{opening[0].decode(errors="ignore")}"', "line", header.line)
    usual_width = sorted(len(row.cells) for row in rows)[len(rows) // 2]
    return Parser(text.name, dialect, header, max(len(header.names), usual_width), quoting)


def _fill_head(text: TextBuffer, expected: Collection[str], options: FileOptions) -> None:
    """Enough rows to show the layout. A pipe that pauses need only have given a known header and one row."""
    least = min(_HEAD_BYTES, PIECE_BYTES)
    while not text.ended and len(text.held) <= limits.MAX_ROW_BYTES:
        lines = len(csv_rows.line_ends(text.held))
        if text.paused and lines >= (options.header_row or 1) + (not options.no_header):
            above = text.held.decode(errors="ignore").splitlines()[: lines - 1]
            cells = [
                cell.strip('"') for line in above[:HEAD_ROWS] for cell in (*re.split("[,;|\t]", line), *line.split())
            ]
            if options.no_header or options.header_row or match_names(expected, cells):
                return
        if lines >= HEAD_ROWS and (text.paused or len(text.held) >= least):
            return
        text.extend(max(least, len(text.held) // 2))


def _skip_to(text: TextBuffer, line: int) -> None:
    while text.line < line and (text.held or not text.ended):
        ends = csv_rows.line_ends(text.held if text.ended else text.held.removesuffix(b"\r"))[: line - text.line]
        if len(ends) or text.ended:
            text.take(ends[-1] + 1 if len(ends) else len(text.held), len(ends))
        elif len(text.held) > limits.MAX_ROW_BYTES:
            raise text.too_long()
        else:
            text.extend(max(_HEAD_BYTES, len(text.held) // 2))


def _piece_bytes(row_bytes: float, width: int, purpose: Purpose) -> int:
    usual = min(PIECE_BYTES, max(purpose.block_rows * row_bytes, _HEAD_BYTES))
    most = min(_STREAMED_BYTES, _STREAMED_CELLS * row_bytes / width) if purpose.streams else limits.MAX_ROW_BYTES
    return int(max(usual, min(_BYTES_A_COLUMN * width, most)))


def _head_rows(text: TextBuffer, dialect: CsvDialect, quoting: Quoting) -> list[Row]:
    """The first rows that are not blank."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_ROW_BYTES))
    if dialect.quotes:
        quoting.unescape()
    head = text.held if text.ended else text.held[: max(text.held.rfind(b"\n"), text.held.rfind(b"\r")) + 1]
    stream = io.TextIOWrapper(io.BytesIO(dialect.as_csv(head, 0)), "utf-8", "surrogateescape", newline="")
    reader = csv.reader(stream, delimiter=dialect.separator, skipinitialspace=dialect.separator != " ")
    rows: list[Row] = []
    line = text.line
    for cells in reader:
        if quoting.hides:
            cells = [quoting.shown(cell.encode(errors="surrogateescape")).decode() for cell in cells]
        row = Row.of(cells, line, text.line + reader.line_num)
        line = row.next_line
        if row.filled:
            rows.append(row)
        wide = sum(row.filled > _WIDE_CELLS for row in rows) if row.filled > _WIDE_CELLS else 0
        if len(rows) == HEAD_ROWS or wide > max(_WIDE_HEAD_ROWS, len(rows) / 2):
            break
    if len(rows) == 1 and dialect.quotes and not text.paused:  # a quote left open in the header swallows every row
        quoting.checked(0, ended=True)
    return rows


def _pieces(text: TextBuffer, parser: Parser, size: int, large_bytes: float) -> Pieces:
    while True:
        text.fill(size)
        large = max(text.raw.size, text.raw.taken) > large_bytes
        if parser.dialect.quotes:
            ends, row_ends = parser.quoting.checked(parser.width, text.ended)
        else:
            ends = row_ends = csv_rows.line_ends(text.held)
        if text.ended:
            yield partial(parser.parse, Piece(text.held, text.line, last=True, of_large_table=large))
            return text.line + len(ends) - (text.held[-1:] in b"\r\n")
        if text.paused and text.raw.pauses(_FOOTER_SECONDS if may_end_in_footer(text.held) else 0):
            spare = row_ends[row_ends < len(text.held.removesuffix(b"\r"))]
        else:  # the last rows wait for the next piece, so that a totals row is always in the last one
            spare = row_ends[: max(len(row_ends) - HEAD_ROWS, len(row_ends) // 2) * (not text.paused)]
        if len(spare):
            line, lines = text.line, int(ends.searchsorted(spare[-1])) + 1
            yield partial(parser.parse, Piece(text.take(spare[-1] + 1, lines), line, lines, of_large_table=large))
        elif len(text.held) - (row_ends[0] if len(row_ends) else 0) > limits.MAX_ROW_BYTES:
            text.line += int(ends.searchsorted(row_ends[0])) + 1 if len(row_ends) else 0
            raise text.too_long()
        if text.paused or not len(spare):
            if text.raw.pauses(0):
                yield PAUSE
            text.extend(max(size, len(text.held) // 2))
