"""Any input as a header and blocks of cells, and the loop that works through the blocks on all threads."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeVar

from mlcli.core import parallel
from mlcli.core.arrays import Array
from mlcli.errors import MlcliError, counted
from mlcli.feedback import notify
from mlcli.tables.arrow import Cells

Outcome = TypeVar("Outcome")


class Oddity(NamedTuple):
    """Rows of one kind that were left out or mended."""

    code: str  # a key of _ODDITIES
    rows: int
    line: int  # of the first
    text: str = ""


class Block(NamedTuple):
    columns: Sequence[Cells]
    lines: Array
    oddities: tuple[Oddity, ...] = ()


class Source(NamedTuple):
    name: str
    names: list[str]  # trimmed and distinct
    pieces: Iterator[Callable[[], Block]]  # at least one; taking one reads it, and calling it parses it
    unnamed: frozenset[str] = frozenset()  # the names that stand in for blank ones
    separator: str = ""
    unit: str = "row"  # what `Block.lines` counts
    pieces_expected: float = 1  # a guess, by which to reserve memory
    headless: str = ""  # why the first row was taken for data, though no option said so


_ODDITIES = {
    "blank_rows": "Skipped {blank_rows} in {name}, the first at {place}.",
    "short_rows": "{name} has {rows} with fewer cells than the header, the first at {place}. The rest count as gaps.",
    "repeated_header": "Left out {rows} of {name} repeating the header, the first at {place}.",
    "totals_row": 'Left out the totals row ("{text}") at {place} of {name}.',
    "footer": 'Left out the note ("{text}") below the table, at {place} of {name}.',
}


def each_block(source: Source, function: Callable[[Block], Outcome]) -> Iterator[Outcome]:
    """`function` of every block, in order. One thread reads while others parse, and few blocks are held at once."""
    reading, tickets = threading.Lock(), count()
    found: dict[str, Oddity] = {}

    def work(_: int) -> tuple[int, Any]:
        try:
            with reading:
                ticket = next(tickets)
                piece = next(source.pieces, None)
            if piece is None:
                return ticket, None
            block = piece()
            return ticket, (block.oddities, function(block))
        except MlcliError as error:  # kept, so that the earliest fault is the one reported
            return ticket, error

    # Most inputs are one block, which needs no thread.
    batch = [work(0), work(1)]
    while True:
        for _, done in batch:
            if done is None:
                _report(source, found)
                return
            if isinstance(done, MlcliError):
                raise done
            for oddity in done[0]:
                first = found.get(oddity.code, oddity._replace(rows=0))
                found[oddity.code] = first._replace(rows=first.rows + oddity.rows)
            yield done[1]
        batch.clear()
        batch = sorted(parallel.each(work, range(min(3 * parallel.threads(), 16))), key=lambda pair: pair[0])


def _report(source: Source, found: dict[str, Oddity]) -> None:
    for code, rows, line, text in found.values():
        counts = {"rows": counted(rows, "row"), "blank_rows": counted(rows, "blank row")}
        message = _ODDITIES[code].format(name=source.name, place=f"{source.unit} {line}", text=text, **counts)
        notify(code, message, routine=code != "short_rows")
