"""A block of cells as numbers. pyarrow casts the plain ones, and only the distinct others are read one by one."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from mlcli.core.arrays import Array
from mlcli.tables import arrow
from mlcli.tables.arrow import Cells
from mlcli.tables.io.blocks import Block
from mlcli.tables.io.plain_rows import PlainRows
from mlcli.tables.names import level_key
from mlcli.tables.parse.notation import PLAIN, Notation
from mlcli.tables.parse.number_formats import COMMA, POINT, Number, plain
from mlcli.tables.parse.quantities import in_column_unit, read_quantity
from mlcli.tables.parse.values import (
    GROUPED,
    NO_ROWS,
    MissingTokens,
    Parsed,
    compared,
    is_missing_text,
    without_missing_tokens,
)

LONGEST_AMOUNT = 15  # digits; a float64 cannot tell longer whole numbers apart
_PLAIN = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
CODE = rf"^(0[0-9]+|-?[0-9]{{{LONGEST_AMOUNT + 1},}})$"
_GROUPED = re.compile(r"[0-9][.,][0-9]{3}[.,][0-9]")
_GLANCE = 16  # rows, which are mostly enough to prove a column's decimal mark
_BATCH_CELLS = 1 << 16
_NOT_A_NUMBER = Number(math.nan, math.nan)


def parse_numbers(cells: Cells, missing: MissingTokens, notation: Notation = PLAIN) -> Parsed:
    if arrow.is_timestamp(cells):
        cells = arrow.as_text(cells)
    if not arrow.is_text(cells):
        parsed = _finite(_from_typed(cells), missing)
        if notation.bare_unit:
            with np.errstate(all="ignore"):
                parsed = parsed._replace(values=in_column_unit(parsed.values, notation.bare_unit, notation))
        return parsed
    pointed, mark = _pointed(tidy := without_missing_tokens(cells, missing))
    if not notation.bare_unit and (plain_column := _plain_columns(pointed, mark, 1, missing)):
        return plain_column[0]
    parsed = _with_odd_cells(tidy, pointed, mark, missing, notation)
    if len(parsed.dashes) and arrow.matches(arrow.take(cells, parsed.dashes), "^ +-  +$").any():
        parsed = parsed._replace(accounting=True)  # how a spreadsheet pads its zero where there is no currency sign
    return _finite(parsed, missing)


def parse_number_columns(block: Block, notations: Mapping[int, Notation], missing: MissingTokens) -> list[Parsed]:
    """`parse_numbers` at each position. Short columns are read many at once, or the calls would outweigh the work."""
    parsed: dict[int, Parsed] = {}
    if isinstance(block.columns, PlainRows):
        unscaled = [at for at, own in notations.items() if not own.bare_unit]
        parsed = _in_place(block.columns, unscaled, missing) if unscaled else {}
    positions, step = [at for at in notations if at not in parsed], max(_BATCH_CELLS // max(len(block.lines), 1), 1)
    for start in range(0, len(positions), step):
        batch = positions[start : start + step]
        may_join = len(batch) > 1 and not any(notations[position].bare_unit for position in batch)
        together = _together(block, batch, missing) if may_join else []
        parsed.update(
            zip(batch, together or [parse_numbers(block.columns[at], missing, notations[at]) for at in batch])
        )
    return [parsed[position] for position in notations]


def _in_place(rows: PlainRows, positions: list[int], missing: MissingTokens) -> dict[int, Parsed]:
    """The columns that need no text: whole numbers, and those whose first rows prove that the point is the mark."""
    values, pointed, others = rows.decimals(positions, LONGEST_AMOUNT)
    first = values[:, :_GLANCE]
    proving = _proving(rows.cells(positions, np.arange(first.shape[1])), first)
    parsed = {}
    for at, (proven, row) in enumerate(zip(np.any(proving, axis=1), proving.argmax(axis=1).tolist())):
        if pointed[at] and not proven:
            continue
        column = Parsed(values[at], NO_ROWS, {POINT: row} if proven else {})
        if others[at]:  # such as NA and 1e-07
            unread = np.flatnonzero(np.isinf(column.values))
            cells = without_missing_tokens(rows.cells([positions[at]], unread), missing)
            if (not proven and cells.null_count < len(cells)) or (cast := _cast(cells)) is None:
                continue
            column.values[unread] = cast
        parsed[positions[at]] = _finite(column, missing) if missing.values or others[at] else column
    return parsed


def _together(block: Block, positions: Sequence[int], missing: MissingTokens) -> list[Parsed]:
    """Nothing, unless all the columns are plain."""
    if block.numbers.keys() >= set(positions):
        values = np.array([block.numbers[position] for position in positions], np.float64)
        return [] if missing.values or (np.abs(values) >= 10.0**LONGEST_AMOUNT).any() else list(map(Parsed, values))
    columns = [block.columns[position] for position in positions]
    if not all(map(arrow.is_text, columns)):
        return []
    return _plain_columns(*_pointed(without_missing_tokens(pa.concat_arrays(columns), missing)), len(columns), missing)


def _finite(parsed: Parsed, missing: MissingTokens) -> Parsed:
    """With missing values for infinities, which count as unreadable, and for the numbers given to --na."""
    if (infinite := np.isinf(parsed.values)).any():
        unreadable = np.union1d(parsed.unreadable, np.flatnonzero(infinite))
        parsed = parsed._replace(values=np.where(infinite, np.nan, parsed.values), unreadable=unreadable)
    for token in missing.values:
        values, otherwise = (np.where(own == token, np.nan, own) for own in (parsed.values, parsed.otherwise))
        parsed = parsed._replace(values=values, otherwise=otherwise)
    return parsed


def _from_typed(cells: Cells) -> Parsed:
    values = arrow.to_numpy(arrow.cast(cells, pa.float64()), np.float64, np.nan)
    coded = np.count_nonzero(values >= 10.0**LONGEST_AMOUNT) if pa.types.is_integer(cells.type) else 0
    return Parsed(values, coded=int(coded))


def _pointed(cells: Cells) -> tuple[Cells, str]:
    """The cells with points for commas, if they have only commas, and the mark that they had."""
    content = arrow.text_bytes(cells)[0]
    if (content == ord(POINT)).any():
        return cells, POINT
    if (commas := content == ord(COMMA)).any():
        return arrow.with_bytes(cells, np.where(commas, np.uint8(ord(POINT)), content)), COMMA
    return cells, ""


def _plain_columns(pointed: Cells, mark: str, count: int, missing: MissingTokens) -> list[Parsed]:
    """`count` columns that lie end to end, or nothing if pyarrow cannot cast one of the cells."""
    rows = len(pointed) // count
    if not rows:
        return [Parsed(np.empty(0))] * count
    glanced = (np.arange(0, len(pointed), rows)[:, None] + np.arange(min(rows, _GLANCE))).ravel()
    glance = arrow.take(pointed, glanced)
    if _cast(glance) is None or (values := _cast(pointed)) is None:  # a cast is slow to fail on every cell
        return []
    columns = values.reshape(count, rows)
    proving = _proving(glance, columns[:, :_GLANCE])
    proven = proving.any(axis=1)
    parsed = [Parsed(own, NO_ROWS, {mark: row}) for own, row in zip(columns, proving.argmax(axis=1).tolist())]
    marked = proven if proven.all() else _have_points(pointed, rows)
    if not marked.all():
        coded = _coded(pointed, values).reshape(count, rows).sum(axis=1).tolist()
        for at in np.flatnonzero(~marked).tolist():
            parsed[at] = Parsed(columns[at], coded=coded[at])
    if (marked & ~proven).any():
        groups = _as_groups(pointed, values).reshape(count, rows)
        for at in np.flatnonzero(marked & ~proven).tolist():
            parsed[at] = compared(*_by_mark(columns[at], groups[at], mark), (POINT, COMMA))
    return [_finite(own, missing) for own in parsed] if missing.values or np.isinf(values).any() else parsed


def _cast(cells: Cells) -> Array | None:
    try:
        return arrow.to_numpy(arrow.cast(cells, pa.float64()), np.float64, np.nan)
    except pa.ArrowInvalid:
        return None


def _proving(pointed: Cells, values: Array) -> Array:
    """Which cells have a point that cannot separate thousands. `values` are theirs, as columns x rows."""
    return np.isnan(_as_groups(pointed, values.ravel())).reshape(values.shape) & np.isfinite(values)


def _have_points(cells: Cells, rows: int) -> Array:
    """Whether each run of so many cells has a point."""
    content, offsets = arrow.text_bytes(cells)
    return np.diff(np.flatnonzero(content == ord(POINT)).searchsorted(offsets[::rows])) > 0


def _coded(cells: Cells, values: Array) -> Array:
    """Which cells are codes such as 007, or too long to be amounts."""
    content, offsets = arrow.text_bytes(cells)
    if not len(content):
        return np.zeros(len(values), bool)
    lengths = offsets[1:] - offsets[:-1]
    padded = (content.take(offsets[:-1], mode="clip") == ord("0")) & (lengths > 1)
    return (padded | (lengths > LONGEST_AMOUNT)) & (values >= 0)


def _as_groups(pointed: Cells, values: Array) -> Array:
    """The values of plain cells if their point separates thousands: 1234 for 1.234, and NaN for 0.5."""
    content, offsets = arrow.text_bytes(pointed)
    points = np.flatnonzero(content == ord(POINT))
    rows = offsets.searchsorted(points, "right") - 1
    sizes, ends = np.abs(values[rows]), offsets[rows + 1]
    groups = (ends - points == 4) & (sizes >= 1) & (sizes < 1000) & (content[ends - 2] <= ord("9"))
    other = values.copy()
    other[rows] = np.rint(np.where(groups, values[rows], np.nan) * 1000)
    return other


def _by_mark(as_decimals: Array, as_groups: Array, mark: str) -> tuple[Array, Array]:
    """The values if the decimal mark is a point, and if it is a comma, of cells that hold `mark`."""
    return (as_groups, as_decimals) if mark == COMMA else (as_decimals, as_groups)


def read_given(text: str, missing: MissingTokens, notation: Notation) -> Number | None:
    """One cell, unless it was given to --na."""
    return None if missing.given and level_key(text) in missing.given else read_quantity(text, notation)


def is_dash(text: str, missing: MissingTokens) -> bool:
    """A lone dash, which is a zero in accounts."""
    return level_key(plain(text)) == "-" and "-" not in missing.given


def _with_odd_cells(cells: Cells, pointed: Cells, mark: str, missing: MissingTokens, notation: Notation) -> Parsed:
    is_odd = ~arrow.nulls(cells) if notation.bare_unit else ~arrow.matches(pointed, _PLAIN) & ~arrow.nulls(cells)
    rows, pointed = np.flatnonzero(is_odd), arrow.blanked(pointed, is_odd)
    values = np.array(arrow.to_numpy(arrow.cast(pointed, pa.float64()), np.float64, np.nan))
    coded = 0 if mark else int(_coded(cells, values).sum())
    codes, distinct = arrow.encode(arrow.take(cells, rows))
    texts = distinct.to_pylist()
    numbers = [read_given(text, missing, notation) or _NOT_A_NUMBER for text in texts]
    point, comma = _by_mark(values, _as_groups(pointed, values), mark)
    point[rows], comma[rows] = np.array([number[:2] for number in numbers]).reshape(-1, 2)[codes].T
    unread = [text if number is _NOT_A_NUMBER else None for text, number in zip(texts, numbers)]
    dashes = np.array([text is not None and is_dash(text, missing) for text in unread], bool)[codes]
    unreadable = np.array([text is not None and not is_missing_text(text, missing) for text in unread], bool)[codes]
    forms = {number.form for number in numbers if number.form} | (
        {GROUPED} if any(map(_GROUPED.search, texts)) else set()
    )
    return compared(point, comma, (POINT, COMMA))._replace(
        unreadable=rows[unreadable],
        dashes=rows[dashes],
        coded=coded,
        forms=frozenset(forms),
        accounting=any(number.accounting for number in numbers),
        currencies=frozenset(number.currency for number in numbers if number.currency),
    )
