"""Any input as a header and blocks of cells, and the loop that works through the blocks on all threads."""

import threading
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias, TypeVar

from mlcli.base.errors import MlcliError, counted
from mlcli.base.feedback import notify
from mlcli.core.arrays import Array
from mlcli.core.runtime import parallel
from mlcli.tables import arrow
from mlcli.tables.arrow import Cells
from mlcli.tables.io.plain_rows import PlainRows
from mlcli.tables.io.typed_cells import written

Outcome = TypeVar("Outcome")


class Oddity(NamedTuple):
    """Rows of one kind that were left out or repaired."""

    code: str  # a key of _ODDITIES
    rows: int
    line: int  # of the first
    text: str = ""
    part: str = ""  # the file, in a table of several
    lines_before: int = 0  # in the earlier files


class OnDemand:
    """Converts a column when it is asked for, so that one which nobody uses costs nothing and cannot fail."""

    def __init__(self, convert: Callable[[Any], Cells], columns: Any) -> None:
        self.convert, self.columns = convert, columns

    def __getitem__(self, position: int) -> Cells:
        return self.convert(self.columns[position])


class Block(NamedTuple):
    columns: Any  # the `Cells` at each position: a list, or something that converts them on demand
    lines: Array
    oddities: tuple[Oddity, ...] = ()
    numbers: Mapping[int, Array] = {}  # the columns that NumPy already holds as numbers, by position
    originals: Any = None  # the columns in the types of a typed source, where `columns` simplifies those

    def in_rows(self, rows: Array, width: int) -> list[Cells]:
        """Every column in these rows."""
        if isinstance(self.columns, PlainRows):
            return self.columns.columns(range(width), rows)
        return [arrow.take(self.columns[position], rows) for position in range(width)]

    def copied(self, position: int, typed: bool) -> Cells:
        """A column for an output: as text or, with `typed`, in the source's own type where it has one."""
        if self.originals is None:
            return written(self.columns[position])
        return self.originals[position] if typed else written(self.originals[position])


Pieces: TypeAlias = Generator[Callable[[], Block], None, int]  # which returns the number of its last line
PAUSE: Any = object()  # among the pieces of a stream from a pipe: taking the next one may wait for a long time


class Purpose(NamedTuple):
    """What the caller knows and wants before a table is opened."""

    streams: bool  # it holds one block at a time; otherwise it gathers them all, and may read the table twice
    expected: Collection[str] = ()  # the row that holds these names is the header
    named: Collection[str] = ()  # further columns that the caller needs, which the first JSON records may lack
    wanted: Collection[str] | None = None  # if it touches few columns, those; text may then stay a `RowText`
    regular: set[Any] | None = None  # shared by such passes over one table: the pieces that need no second check

    @property
    def block_rows(self) -> int:
        """Small blocks let a stream reach its full use of memory early, so that it is the same for any length."""
        return 8192 if self.streams else 65536


class Source(NamedTuple):
    name: str
    names: list[str]  # trimmed and distinct
    pieces: Iterator[Callable[[], Block]]  # at least one; taking one reads it, and calling it parses it
    unnamed: frozenset[str] = frozenset()  # the names that stand in for blank ones
    separator: str = ""
    unit: str = "row"  # what `Block.lines` counts
    pieces_expected: float = 1  # a guess, by which to reserve memory
    headless: str = ""  # why the first row was taken for data, though no option said so
    units: Mapping[int, str] = {}  # of a column's bare numbers, by position: "fraction" (of a percentage), "h" or "s"
    typed: bool = False  # the format stores a type for each column, so text that looks like a number is text
    records: bool = False  # each row is a record, whose values must not depend on the other rows


_ODDITIES = {
    "blank_rows": "Skipped {blank_rows} in {name}, the first at {place}.",
    "short_rows": "{name} has {rows} with fewer cells than the header, the first at {place}. The rest are missing.",
    "repeated_header": "Left out {rows} of {name} repeating the header, the first at {place}.",
    "new_keys": "Left out {text}, which the first records of {name} lack and {place} has. Give every record all keys.",
    "totals_row": 'Left out the totals row ("{text}") at {place} of {name}.',
    "footer": 'Left out the note ("{text}") below the table, at {place} of {name}.',
}


def each_block(source: Source, function: Callable[[Block], Outcome], streams: bool = False) -> Iterator[Outcome]:
    """`function` of every block, in order. One thread reads while others parse, and few blocks are held at once."""
    reading, tickets = threading.Lock(), count()
    found: dict[str, Oddity] = {}
    last_line, paused = 0, threading.Event()

    def work(_: int) -> tuple[int, Any]:
        try:
            with reading:
                ticket = next(tickets)
                piece = PAUSE if paused.is_set() else next(source.pieces, None)
                if piece is PAUSE:
                    paused.set()  # which ends the batch, so that the rows that have come are answered
            if piece is None or piece is PAUSE:
                return ticket, piece
            block = piece()
            return ticket, (block.oddities, function(block), block.lines[-1:])
        except MlcliError as error:  # kept, so that the earliest fault is the one reported
            return ticket, error

    def batches() -> Iterator[list[Any]]:
        at_once = min(parallel.threads(), 4) if streams else min(3 * parallel.threads(), 16)
        alone, ended = is_small, False
        while not ended:
            paused.clear()
            pairs = [work(0), work(1)] if alone else sorted(parallel.each(work, range(at_once)), key=itemgetter(0))
            alone, ended = paused.is_set(), any(done is None or isinstance(done, MlcliError) for _, done in pairs)
            yield pairs

    is_small = source.pieces_expected <= 1  # one block needs no thread, and nor do rows that come one by one
    for batch in batches() if streams or is_small else parallel.ahead(batches()):
        while batch:
            done = batch.pop(0)[1]
            if isinstance(done, MlcliError):
                raise done
            if done is not None and done is not PAUSE:
                for oddity in done[0]:
                    first = found.get(oddity.code, oddity._replace(rows=0))
                    found[oddity.code] = first._replace(rows=first.rows + oddity.rows)
                last_line = max([last_line, *done[2]])
                yield done[1]
    _report(source, found, last_line, streams)


def _report(source: Source, found: dict[str, Oddity], last_line: int, streams: bool) -> None:
    for code, rows, line, text, part, lines_before in found.values():
        among_data = lines_before + line < last_line
        if code == "blank_rows" and not (among_data or streams):  # they matter only to someone who counts output rows
            continue
        counts = {"rows": counted(rows, "row"), "blank_rows": counted(rows, "blank row")}
        message = _ODDITIES[code].format(name=part or source.name, place=f"{source.unit} {line}", text=text, **counts)
        # The output of a stream no longer lines up with an input that had a row left out of its middle.
        notify(code, message, routine=code not in ("short_rows", "new_keys") and not (streams and among_data))
