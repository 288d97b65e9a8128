"""A block of cells as numbers. pyarrow casts the plain ones, and only the distinct others are read one by one."""

import math
from collections.abc import Iterator, Sequence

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
_BATCH_CELLS = 1 << 16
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


def parse_plain_columns(columns: Sequence[Cells], gaps: Gaps) -> Iterator[Parsed | None]:
    """Short columns of text are cast many at a time. None stands for one that needs `parse_numbers`."""
    step = max(_BATCH_CELLS // max(len(columns[0]), 1), 1)
    for start in range(0, len(columns), step):
        batch = columns[start : start + step]
        yield from (len(batch) > 1 and _plain_batch(batch, gaps)) or [None] * len(batch)


def _plain_batch(columns: Sequence[Cells], gaps: Gaps) -> list[Parsed | None]:
    rows = len(columns[0])
    if not rows or gaps.values or not all(map(arrow.is_text, columns)):
        return []
    cells = without_gap_tokens(pa.concat_arrays(columns), gaps)
    try:
        arrow.cast(cells.slice(0, _GLANCE), pa.float64())  # a cast is slow to fail on every cell
        values = arrow.to_numpy(arrow.cast(cells, pa.float64()), np.float64, np.nan)
    except pa.ArrowInvalid:
        return []
    content, offsets = arrow.text_bytes(cells)
    pointless = np.diff(np.flatnonzero(content == ord(POINT)).searchsorted(offsets[::rows])) == 0
    glanced = (np.arange(0, len(cells), rows)[:, None] + np.arange(min(rows, 4 * _GLANCE))).ravel()
    point, comma = _readings(arrow.take(cells, glanced), values[glanced], POINT)
    proving = (np.isnan(comma) & ~np.isnan(point)).reshape(len(columns), -1)
    by_column = values.reshape(-1, rows)
    settled = (pointless | proving.any(axis=1)) & ~np.isinf(by_column).any(axis=1)
    coded = _coded(content, offsets, values).reshape(-1, rows).sum(axis=1) if pointless.any() else pointless
    return [
        (Parsed(own, coded=codes) if whole else Parsed(own, proofs={POINT: row})) if done else None
        for own, done, whole, codes, row in zip(
            by_column, settled, pointless, coded.tolist(), proving.argmax(axis=1).tolist()
        )
    ]


def as_numbers_if_plain(cells: Cells) -> Cells:
    """Text as whole numbers or floats, if every cell is plainly one and none is a code such as 007."""
    if not (arrow.matches(cells, _PLAIN) | arrow.nulls(cells)).all() or arrow.matches(cells, CODE).any():
        return cells
    return arrow.cast(cells, pa.float64() if arrow.matches(cells, "[.eE+]").any() else pa.int64())


def _without(values: Array, gaps: Gaps) -> Array:
    return np.where(np.isin(values, gaps.values), np.nan, values)


def _from_typed(cells: Cells) -> Parsed:
    if pa.types.is_int64(cells.type):  # the usual kind, which NumPy converts sooner than a cast can start
        values = arrow.to_numpy(cells, np.int64, np.nan).astype(np.float64, copy=False)
    else:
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
    coded = 0 if mark else int(_coded(content, offsets, values).sum())
    if not len(odd):
        if not mark:
            return Parsed(values, coded=coded)
        for row, text in enumerate(pointed.slice(0, _GLANCE).to_pylist()):
            if text and (number := read_number(text)) and math.isnan(number.comma):
                return Parsed(values, proofs={mark: row})
        return compared(*_readings(pointed, values, mark), (POINT, COMMA))
    return _with_odd_cells(_readings(pointed, values, mark), odd, arrow.take(cells, odd), gaps)._replace(coded=coded)


def _coded(content: Array, offsets: Array, values: Array) -> Array:
    """Which cells are codes such as 007, or too long to be amounts."""
    if not len(content):
        return np.zeros(len(values), bool)
    lengths = offsets[1:] - offsets[:-1]
    padded = (content.take(offsets[:-1], mode="clip") == ord("0")) & (lengths > 1)
    return (padded | (lengths > LONGEST_AMOUNT)) & (values >= 0)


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
