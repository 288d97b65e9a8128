"""The pyarrow calls that the reader and writer need, in forms that start fast.

`pa.array`, `pa.scalar` and `to_numpy` import pandas (0.3 s), so arrays cross by their buffers. Functions are called by
name, which skips the argument handling of their wrappers.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from pyarrow import compute as compute

from mlcli.core.arrays import Array
from mlcli.tables.names import PADDING

Cells: TypeAlias = Any  # a pyarrow array of text, numbers or timestamps, with null for a blank cell
TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # in a second, by the unit of a timestamp


def call(function: str, *arguments: Any, options: Any = None) -> Any:
    return compute.call_function(function, arguments, options)


def cast(cells: Cells, to: Any) -> Cells:
    return cells if cells.type == to else call("cast", cells, options=_casting(to))


def is_text(cells: Cells) -> bool:
    return cells.type == pa.string()


def is_timestamp(cells: Cells) -> bool:
    return isinstance(cells.type, pa.TimestampType)


def from_texts(texts: Sequence[str]) -> Cells:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def from_bytes(content: Array, offsets: Array) -> Cells:
    """The reverse of `text_bytes`. An empty cell is null."""
    filled = offsets[1:] > offsets[:-1]
    validity = None if filled.all() else _bits(filled)
    return pa.StringArray.from_buffers(len(filled), pa.py_buffer(offsets), pa.py_buffer(content), validity)


@cache
def constant(text: str) -> Any:
    return from_texts([text])[0]


def from_numpy(values: Array, blank: Array | None = None) -> Cells:
    validity = None if blank is None or not blank.any() else _bits(~blank)
    content = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, content])


def to_numpy(cells: Cells, dtype: type, blank: float = 0) -> Array:
    """The values of an array whose type is `dtype`. They are read-only unless there were nulls to replace."""
    if not len(cells):
        return np.empty(0, dtype)
    if dtype is bool:
        return _flags(cells, 1) & ~nulls(cells)
    values: Array = np.frombuffer(cells.buffers()[1], dtype, len(cells) + cells.offset)[cells.offset :]
    return np.where(_flags(cells, 0), values, blank) if cells.null_count else values


def nulls(cells: Cells) -> Array:
    return ~_flags(cells, 0) if cells.null_count else np.zeros(len(cells), bool)


def text_bytes(cells: Cells) -> tuple[Array, Array]:
    """The UTF-8 bytes of all cells, end to end, and the offsets in them at which cells start and end."""
    _, offsets, content = cells.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    first = offsets[0]
    return np.frombuffer(content or b"", np.uint8)[first : offsets[-1]], offsets - first if first else offsets


def with_bytes(cells: Cells, content: Array) -> Cells:
    """The same cells, with other bytes in place of those from `text_bytes`."""
    validity = _bits(_flags(cells, 0)) if cells.null_count else None
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(text_bytes(cells)[1]), pa.py_buffer(content), validity)


def take(cells: Cells, rows: Array) -> Cells:
    return call("take", cells, from_numpy(rows))


def blanked(cells: Cells, blank: Array) -> Cells:
    return call("take", cells, from_numpy(np.arange(len(cells)), blank)) if blank.any() else cells


def encode(cells: Cells) -> tuple[Array, Cells]:
    """Each cell's index, or -1 for a null, and the distinct cells in order of appearance."""
    if len(cells) == 1 and not cells.null_count:  # as when a service predicts row by row
        return np.zeros(1, np.int32), cells
    encoded = call("dictionary_encode", cells)
    return to_numpy(encoded.indices, np.int32, -1), encoded.dictionary


def spread(values: Array, codes: Array, blank: float) -> Array:
    """The value that each code from `encode` stands for."""
    return np.concatenate([values, np.array([blank], values.dtype)])[codes]


def may_be_padded(cells: Cells) -> bool:
    """Whether `trimmed` could change anything: there are spaces, non-ASCII bytes or empty cells that are not null."""
    content, offsets = text_bytes(cells)
    spaced = len(content) and content.view(np.int8).min() <= ord(" ")
    return bool(spaced or np.count_nonzero(offsets[1:] == offsets[:-1]) > cells.null_count)


def trimmed(cells: Cells) -> Cells:
    """Text without its padding, and null where nothing else is left."""
    cells = call("utf8_trim", cells, options=_TRIM)
    offsets = text_bytes(cells)[1]
    empty = offsets[1:] == offsets[:-1]
    return cells if np.count_nonzero(empty) == cells.null_count else blanked(cells, empty)


def matches(cells: Cells, pattern: str) -> Array:
    return to_numpy(call("match_substring_regex", cells, options=compute.MatchSubstringOptions(pattern)), bool)


def among(cells: Cells, texts: Sequence[str]) -> Array:
    return to_numpy(call("is_in", cells, options=_lookup(tuple(texts))), bool)


def replaced(cells: Cells, pattern: str, replacement: str) -> Cells:
    return call("replace_substring_regex", cells, options=compute.ReplaceSubstringOptions(pattern, replacement))


def as_text(cells: Cells) -> Cells:
    """Typed cells as a CSV file would hold them."""
    if is_text(cells):
        return cells
    if is_timestamp(cells):
        return replaced(cast(cells, pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    if pa.types.is_floating(cells.type):
        values = to_numpy(cast(cells, pa.float64()), np.float64, np.nan)
        blank = np.isnan(values)
        whole = (np.abs(values) < 2**63) & (values == np.floor(values))  # such as keys, which must not get exponents
        integers = cast(from_numpy(np.where(whole, values, 0).astype(np.int64), blank), pa.string())
        if (whole | blank).all():
            return integers
        return call("if_else", from_numpy(whole | blank), integers, cast(cells, pa.string()))
    return cast(cells, pa.string())


_TRIM = compute.TrimOptions(PADDING)


@cache
def _casting(to: Any) -> Any:
    return compute.CastOptions.unsafe(to)


@lru_cache(256)
def _lookup(texts: tuple[str, ...]) -> Any:
    return compute.SetLookupOptions(from_texts(texts))


def _bits(flags: Array) -> Any:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _flags(cells: Cells, buffer: int) -> Array:
    packed = np.frombuffer(cells.buffers()[buffer], np.uint8)
    return np.unpackbits(packed, count=cells.offset + len(cells), bitorder="little")[cells.offset :].view(bool)
