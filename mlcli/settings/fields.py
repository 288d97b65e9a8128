"""The fields of settings and of learners, which are dataclasses: declaring one, and reading a value for it.

msgspec converts and checks the values. pydantic would too, but loading it takes a third of a small job.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import MISSING, Field, field, fields
from enum import Enum
from numbers import Number
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import Meta, convert

_SIGNS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_WORDS = {int: "a whole number", float: "a number", bool: "true or false", Path: "a path", NoneType: "none"}
_TRUTHS = dict.fromkeys(("yes", "y", "on"), "true") | dict.fromkeys(("no", "n", "off"), "false")


def declare(default: Any = MISSING, *, description: str, **marks: Any) -> Any:
    """A field with its help. `marks` are its bounds (gt, ge, lt, le), and for an option its metavar or alias."""
    start: dict[str, Any] = {"default_factory": dict} if default == {} else {"default": default}
    return field(**start, metadata={"description": description, **marks})


def fields_of(kind: Any) -> dict[str, Field[Any]]:
    return {one.name: one for one in fields(kind)}


def default(one: Field[Any]) -> Any:
    """MISSING for a field that is required."""
    return one.default if one.default_factory is MISSING else one.default_factory()


def members(annotation: Any, marks: Any) -> Iterator[tuple[Any, dict[str, float]]]:
    """Each type in a union, with its bounds: those among a field's `marks`, or those of its own `Meta`."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        own = {key: getattr(part, key) for part in parts if isinstance(part, Meta) for key in _SIGNS}
        yield from members(parts[0], own or marks)
    elif origin in (Union, UnionType):
        for part in parts:
            yield from members(part, marks)
    elif annotation in (int, float):
        yield annotation, {key: marks[key] for key in _SIGNS if marks.get(key) is not None}
    else:
        yield annotation, {}


def read(value: Any, annotation: Any, marks: Any) -> Any:
    """One value, which may be text, as its type. Raises ValueError."""
    if isinstance(value, Enum):
        value = value.value
    if annotation is Any:
        return value
    kinds = dict(members(annotation, marks))
    if Path not in kinds and (isinstance(value, Number) or getattr(value, "ndim", None) == 0):
        value = str(value)  # so Python's and NumPy's numbers mean what they would on a command line
    if isinstance(value, str) and kinds.keys() & {int, float}:
        with suppress(ValueError):  # msgspec alone would refuse .5; 1 and 1e3 are counts, and 1.0 is a share
            value = int(value) if value.isdigit() else float(value)
            if kinds.keys() >= {int, float} and value > 1 and value % 1 == 0:
                value = int(value)
    elif isinstance(value, str) and bool in kinds:
        value = _TRUTHS.get(value.lower(), value)
    value = convert(value, annotation, strict=False, dec_hook=lambda kind, text: kind(text))
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("not finite")
    # Bounds come second, since msgspec takes none on a union.
    bounds: Any = kinds.get(type(value))
    return convert(value, Annotated[type(value), Meta(**bounds)]) if bounds else value


def in_words(annotation: Any, marks: Any) -> list[str]:
    """Each kind of value that `read` takes."""
    phrases = []
    for kind, bounds in members(annotation, marks):
        noun = ", ".join(get_args(kind)) if get_origin(kind) is Literal else _WORDS.get(kind, "text")
        limits = " and ".join(f"{_SIGNS[key]} {limit:.15g}" for key, limit in bounds.items())
        phrases.append(f"{noun} {limits}".strip())
    return phrases
