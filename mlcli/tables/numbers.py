"""A block of cells as numbers. pyarrow casts the plain ones, and only the distinct others are read one by one."""

import math

import numpy as np
import pyarrow as pa

from mlcli.core.arrays import Array
from mlcli.tables import arrow
from mlcli.tables.arrow import Cells
from mlcli.tables.names import level_key
from mlcli.tables.number_spelling import COMMA, POINT, Number, plain, read_number
from mlcli.tables.parsed import NO_ROWS, Gaps, Parsed, compared, without_gap_tokens

LONGEST_AMOUNT = 15  # digits; a float64 cannot tell longer whole numbers apart
_PLAIN = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
CODE = rf"^(0[0-9]+|-?[0-9]{{{LONGEST_AMOUNT + 1},}})$"
_GLANCE = 8  # cells, which mostly prove the decimal mark
_NOT_A_NUMBER = Number(math.nan, math.nan)


def parse_numbers(cells: Cells, gaps: Gaps) -> Parsed:
    if arrow.is_timestamp(cells):
        cells = arrow.as_text(cells)
    parsed = _from_text(without_gap_tokens(cells, gaps), gaps) if arrow.is_text(cells) else _from_typed(cells)
    if len(parsed.dashes) and arrow.matches(arrow.take(cells, parsed.dashes), "^ +-  +$").any():
        parsed = parsed._replace(accounting=True)  # how a spreadsheet pads its zero where there is no currency sign
    values = parsed.values
    if np.isinf(values).any():
        unreadable = np.union1d(parsed.unreadable, np.flatnonzero(np.isinf(values)))
        parsed = parsed._replace(values=np.where(np.isinf(values), np.nan, values), unreadable=unreadable)
    if gaps.values:
        parsed = parsed._replace(values=_without(parsed.values, gaps), otherwise=_without(parsed.otherwise, gaps))
    return parsed


def as_numbers_if_plain(cells: Cells) -> Cells:
    """Text as whole numbers or floats, if every cell is plainly one and none is a code such as 007."""
    if not (arrow.matches(cells, _PLAIN) | arrow.nulls(cells)).all() or arrow.matches(cells, CODE).any():
        return cells
    return arrow.cast(cells, pa.float64() if arrow.matches(cells, "[.eE+]").any() else pa.int64())


def _without(values: Array, gaps: Gaps) -> Array:
    return np.where(np.isin(values, gaps.values), np.nan, values)


def _from_typed(cells: Cells) -> Parsed:
    values = arrow.to_numpy(arrow.cast(cells, pa.float64()), np.float64, np.nan)
    return Parsed(
        values, coded=int(np.count_nonzero(values >= 10.0**LONGEST_AMOUNT)) if pa.types.is_integer(cells.type) else 0
    )


def _from_text(cells: Cells, gaps: Gaps) -> Parsed:
    content, offsets = arrow.text_bytes(cells)
    mark = POINT if (content == ord(POINT)).any() else COMMA if (content == ord(COMMA)).any() else ""
    pointed = (
        arrow.with_bytes(cells, np.where(content == ord(COMMA), np.uint8(ord(POINT)), content))
        if mark == COMMA
        else cells
    )
    odd = NO_ROWS
    try:
        floats = arrow.cast(pointed, pa.float64())
    except pa.ArrowInvalid:
        is_odd = ~arrow.matches(pointed, _PLAIN) & ~arrow.nulls(cells)
        odd, pointed = np.flatnonzero(is_odd), arrow.blanked(pointed, is_odd)
        floats = arrow.cast(pointed, pa.float64())
    values = arrow.to_numpy(floats, np.float64, np.nan)
    coded = 0 if mark else _coded(content, offsets, values)
    if not len(odd):
        if not mark:
            return Parsed(values, coded=coded)
        for row, text in enumerate(pointed.slice(0, _GLANCE).to_pylist()):
            if text and (number := read_number(text)) and math.isnan(number.comma):
                return Parsed(values, proofs={mark: row})
        return compared(*_readings(pointed, values, mark), (POINT, COMMA))
    return _with_odd_cells(_readings(pointed, values, mark), odd, arrow.take(cells, odd), gaps)._replace(coded=coded)


def _coded(content: Array, offsets: Array, values: Array) -> int:
    if not len(content):
        return 0
    lengths = offsets[1:] - offsets[:-1]
    padded = (content.take(offsets[:-1], mode="clip") == ord("0")) & (lengths > 1)
    return int(np.count_nonzero((padded | (lengths > LONGEST_AMOUNT)) & (values >= 0)))


def _readings(pointed: Cells, values: Array, mark: str) -> tuple[Array, Array]:
    """Plain cells under each mark. They were cast with `mark` as the decimal mark; in 1.234 it could group instead."""
    content, offsets = arrow.text_bytes(pointed)
    other = values.copy()
    if mark and len(content):
        points = np.flatnonzero(content == ord(POINT))
        rows = offsets.searchsorted(points, "right") - 1
        sizes, ends = np.abs(values[rows]), offsets[rows + 1]
        groups = (ends - points == 4) & (sizes >= 1) & (sizes < 1000) & (content[ends - 2] <= ord("9"))
        other[rows] = np.where(groups, np.rint(np.where(groups, values[rows], 0) * 1000), np.nan)
    return (other, values.copy()) if mark == COMMA else (values.copy(), other)


def _with_odd_cells(readings: tuple[Array, Array], rows: Array, odd: Cells, gaps: Gaps) -> Parsed:
    codes, distinct = arrow.encode(odd)
    texts = distinct.to_pylist()
    numbers = [read_number(text) or _NOT_A_NUMBER for text in texts]
    point, comma = readings
    point[rows], comma[rows] = np.array([number[:2] for number in numbers])[codes].T
    keys = [level_key(plain(text)) if number is _NOT_A_NUMBER else None for text, number in zip(texts, numbers)]
    dashes = np.array([key == "-" and key not in gaps.given for key in keys])[codes]
    unreadable = np.array([key is not None and key not in gaps.keys for key in keys])[codes]
    return compared(point, comma, (POINT, COMMA))._replace(
        unreadable=rows[unreadable],
        dashes=rows[dashes],
        accounting=any(number.accounting for number in numbers),
        currencies=frozenset(number.currency for number in numbers if number.currency),
    )
