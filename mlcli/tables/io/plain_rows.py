"""The cells of a large CSV file, found where they lie in its text, so that a number is never copied as text first.

pyarrow copies each cell twice before it converts it, which takes three times as long. It still parses small files,
which would not repay the loading of kernels, and every piece that is not plain rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from mlcli.core.arrays import Array
from mlcli.core.runtime.kernel import kernel
from mlcli.tables import arrow
from mlcli.tables.arrow import Cells

_LF, _CR, _QUOTE, _MINUS, _POINT, _ZERO = b'\n\r"-.0'
_MOST_PLACES = 22  # a float64 holds the powers of ten exactly up to here
_TENS, _FIVES = 10.0 ** np.arange(_MOST_PLACES + 1), 5 ** np.arange(_MOST_PLACES + 1, dtype=np.int64)
_EXACT = 2**53  # and the whole numbers up to here
_MOST_DIGITS = 9 * 10**17  # one digit more still fits an int64
_FIRST_BIT = 2**52  # of a float64's mantissa
_CELLS_AT_ONCE = 8192  # short columns are copied several at a time, or the calls would outweigh the work
_TILE = 64  # rows whose text stays in the cache while each column of them is read


class _Text(NamedTuple):
    content: Array
    ends: Array  # -1, and then the position of the separator or line feed after each cell, row by row
    width: int


class Decimals(NamedTuple):
    values: Array  # columns x rows. NaN for a blank cell, and infinity for one that must be read from its text.
    pointed: Array  # whether each column has a decimal point
    others: Array  # whether it has an infinity


class PlainRows:
    """The columns of a block in which every line is one full row, and no cell holds a quote."""

    def __init__(self, text: _Text, rows: int) -> None:
        self._text, self.rows = text, rows
        self._columns: dict[int, Cells] = {}

    @classmethod
    def of(cls, text: bytes, separator: str, width: int, lines: int) -> Self | None:
        if lines * width > len(text):
            return None
        found = _Text(np.frombuffer(text, np.uint8), np.empty(lines * width + 2, np.int32), width)
        return cls(found, lines) if _find_ends(found, ord(separator)) else None

    def __len__(self) -> int:
        return self._text.width

    def __getitem__(self, position: int) -> Cells:
        if position not in self._columns:
            together = range(len(self))[position : position + max(_CELLS_AT_ONCE // self.rows, 1)]
            self._columns.update(zip(together, self.columns(together, np.arange(self.rows))))
        return self._columns[position]

    def __iter__(self) -> Iterator[Cells]:
        return map(self.__getitem__, range(len(self)))

    def columns(self, positions: Sequence[int], rows: Array) -> list[Cells]:
        cells = self.cells(positions, rows)
        return [cells.slice(at * len(rows), len(rows)) for at in range(len(positions))]

    def cells(self, positions: Sequence[int], rows: Array) -> Cells:
        """These rows of these columns, one column after another."""
        chosen = (np.array(positions)[:, None] + rows * len(self)).ravel()
        room = int((self._text.ends[1:].take(chosen) - self._text.ends.take(chosen)).sum())
        content, offsets = np.empty(room, np.uint8), np.zeros(len(chosen) + 1, np.int32)
        _copy_cells(self._text, chosen, content, offsets)
        return arrow.from_bytes(content, offsets)

    def decimals(self, positions: Sequence[int], longest_whole: int) -> Decimals:
        """The cells like -12.5, and the whole numbers of so many characters at most that do not start with a zero."""
        found = Decimals(np.empty((len(positions), self.rows)), *np.zeros((2, len(positions)), bool))
        bits = found.values.view(np.int64)
        _read_decimals(self._text, np.array(positions), longest_whole, _TENS, _FIVES, found, bits)
        return found


@kernel
def _find_ends(text: _Text, separator: int) -> int:
    """Fills `ends`, and tells whether the rows are plain. Unsigned indices need no test for a negative one."""
    content, ends, width = text
    cells, found, quotes = len(ends) - 2, 1, 0
    ends[0] = -1
    for at in range(len(content)):
        byte = content[at]
        quotes += byte == _QUOTE
        ends[np.uint64(min(found, cells + 1))] = at  # the next byte overwrites this, unless the cell ends here
        found += ((byte == separator) | (byte == _LF)) & ~quotes & 1
    if found != cells + 1:
        return 0
    for row in range(cells // width):
        if content[ends[(row + 1) * width]] != _LF:
            return 0
    for cell in range(cells if quotes else 0):
        if content[ends[cell] + 1] == _QUOTE:
            start, stop = _span(text, cell)
            quotes -= 2 * (start <= stop and content[stop] == _QUOTE)
    return int(quotes == 0)


@kernel
def _span(text: _Text, cell: int) -> tuple[int, int]:
    """Where a cell starts and stops, without its quotes or the carriage return after it."""
    start, stop = text.ends[np.uint64(cell)] + 1, text.ends[np.uint64(cell + 1)] + 0
    if stop > start and text.content[np.uint64(stop - 1)] == _CR:
        stop -= 1
    if text.content[np.uint64(start)] == _QUOTE:
        return start + 1, stop - 1
    return start, stop


@kernel
def _copy_cells(text: _Text, chosen: Array, content: Array, offsets: Array) -> None:
    filled = 0
    for index in range(len(chosen)):
        start, stop = _span(text, chosen[index])
        for at in range(start, stop):
            content[np.uint64(filled)] = text.content[np.uint64(at)]
            filled += 1
        offsets[index + 1] = filled


@kernel
def _read_decimals(
    text: _Text, positions: Array, longest_whole: int, tens: Array, fives: Array, found: Decimals, bits: Array
) -> None:
    content, (values, pointed, others) = text.content, found
    for first in range(0, values.shape[1], _TILE):
        for column in range(len(positions)):
            own, own_bits, any_point, any_other = values[column], bits[column], False, False
            for row in range(first, min(first + _TILE, len(own))):
                start, stop = _span(text, row * text.width + positions[column])
                negative = content[np.uint64(start)] == _MINUS
                digits, strays, point = _digits(content, start + negative, stop)
                has_point, places = strays == 1 and content[np.uint64(point)] == _POINT, stop - 1 - point
                if has_point:
                    is_plain = stop - start > 1 + negative and places <= _MOST_PLACES and digits < 10 * _MOST_DIGITS
                else:
                    is_padded = content[np.uint64(start)] == _ZERO and stop - start > 1
                    is_plain = not strays and negative < stop - start <= longest_whole and not is_padded
                if is_plain:
                    own[np.uint64(row)] = digits / tens[np.uint64(places)]
                    if digits <= _EXACT or _round_exactly(own_bits, row, digits, places, fives[places]):
                        own_bits[np.uint64(row)] |= np.int64(negative) << 63
                        any_point |= has_point
                        continue
                own[np.uint64(row)] = np.nan if start == stop else np.inf
                any_other |= start < stop
            pointed[column] |= any_point
            others[column] |= any_other


@kernel
def _digits(content: Array, start: int, stop: int) -> tuple[int, int, int]:
    """The digits as one whole number, how many other characters there are, and the position of the last of those."""
    number, strays, last = 0, 0, stop - 1
    for at in range(start, stop):
        digit = int(content[np.uint64(at)]) - _ZERO
        if digit >= 0 and digit <= 9:
            number = 10 * min(number, _MOST_DIGITS) + digit
        else:
            strays, last = strays + 1, at
    return number, strays, last


@kernel
def _round_exactly(bits: Array, at: int, digits: int, places: int, five_power: int) -> int:
    """Make a float that is within two steps of digits / 10**places the nearest one. Tells whether that was possible.

    With the float as mantissa / 2**shift, the steps are (digits * 2**(shift - places) - mantissa * 5**places) over
    5**places. Both products overflow, but their difference is small, so its last 64 bits are all of it.
    """
    mantissa, shift = bits[at] % _FIRST_BIT + _FIRST_BIT, 1075 - bits[at] // _FIRST_BIT
    if shift < places or not _FIRST_BIT + 2 < mantissa < _EXACT - 2:  # beside a power of two, steps change in size
        return 0
    scaled, estimate = np.uint64(digits) << np.uint64(shift - places), np.uint64(mantissa) * np.uint64(five_power)
    error, half = np.int64(scaled - estimate), five_power // 2  # 5**places is odd, so there are no ties
    bits[at] += np.sign(error) * (np.int64(abs(error) > half) + np.int64(abs(error) > half + five_power))
    return 1
