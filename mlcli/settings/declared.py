"""Frozen classes whose annotated fields convert text and check bounds.

This is the small part of pydantic that mlcli needs, under pydantic's names. Importing pydantic itself would take a
third of a small job.
"""

import math
import operator
from collections.abc import Collection, Iterator, Mapping
from inspect import get_annotations
from numbers import Real
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, NoReturn, Self, Union, get_args, get_origin

_BOUNDS = {"gt": (operator.gt, ">"), "ge": (operator.ge, ">="), "lt": (operator.lt, "<"), "le": (operator.le, "<=")}
_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_WORDS = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    Path: "a path",
    NoneType: "none",
    tuple: "a list",
    dict: "a mapping",
}


class FieldInfo(NamedTuple):
    default: Any = ...  # `...` means that the field is required
    description: str = ""
    metavar: str = ""  # what help calls the value
    alias: str = ""  # the name that users give, where the field cannot have it
    bounds: tuple[tuple[str, float], ...] = ()
    annotation: Any = Any

    @property
    def metadata(self) -> tuple[Any, ...]:
        """The marks beside the type in `Annotated`."""
        return getattr(self.annotation, "__metadata__", ())

    def accepts(self) -> list[str]:
        """Each kind of value that the field takes, in words."""
        return [option.words() for option in _options(self.annotation, self.bounds)]


def Field(default: Any = ..., *, description: str = "", metavar: str = "", alias: str = "", **bounds: float) -> Any:
    """A field's default and help. `bounds` are gt, ge, lt and le; in `Annotated` they bind one member of a union."""
    return FieldInfo(default, description, metavar, alias, tuple(bounds.items()))


class Unsuitable(ValueError):
    """A field's value, or one item of it, is none of the kinds in `accepts`."""

    def __init__(self, name: str, value: object, accepts: list[str]) -> None:
        super().__init__(name, value, accepts)
        self.name, self.value, self.accepts = name, value, accepts


class Declared:
    model_fields: ClassVar[dict[str, FieldInfo]] = {}
    _own_fields: ClassVar[dict[str, FieldInfo]] = {}

    def __init_subclass__(cls) -> None:
        cls._own_fields = {}
        for name, annotation in get_annotations(cls).items():
            if get_origin(annotation) is not ClassVar:
                field = vars(cls).get(name, ...)
                field = field if isinstance(field, FieldInfo) else FieldInfo(field)
                cls._own_fields[name] = field._replace(annotation=annotation)
        cls.model_fields = {}
        for base in reversed(cls.__mro__):
            cls.model_fields |= vars(base).get("_own_fields", {})

    def __init__(self, **values: Any) -> None:
        state = {name: field.default for name, field in self.model_fields.items()}
        for name, value in values.items():
            field = self.model_fields[name]
            state[name] = _converted(name, value, field.annotation, field.bounds)
        if missing := [name for name, value in state.items() if value is ...]:
            raise TypeError(f"{type(self).__name__} needs {', '.join(missing)}")
        vars(self).update(state)
        self.__post_init__()

    def __post_init__(self) -> None:
        """Raise ValueError where the fields do not suit each other."""

    def model_copy(self, *, update: Mapping[str, Any]) -> Self:
        """A copy with some fields changed. The new values are not checked."""
        copy = object.__new__(type(self))
        vars(copy).update(self.model_dump(), **update)
        return copy

    def model_dump(self, *, include: Collection[str] | None = None) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields if include is None or name in include}

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is frozen")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.model_dump() == self.model_dump()

    def __hash__(self) -> int:
        return hash(tuple(self.model_dump().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.model_dump().items())})"


class _Option(NamedTuple):
    """One member of a union: `tuple[str, ...]` has the kind `tuple` and the parts `(str, ...)`."""

    kind: Any
    parts: tuple[Any, ...]
    bounds: tuple[tuple[str, float], ...]

    def words(self) -> str:
        if self.kind is Literal:
            return ", ".join(self.parts)
        limits = [f"{_BOUNDS[key][1]} {limit:.15g}" for key, limit in self.bounds if self.kind in (int, float)]
        return f"{_WORDS.get(self.kind) or f'a {self.kind.__name__.lower()}'} {' and '.join(limits)}".strip()

    def read(self, name: str, value: Any) -> Any:
        """Raises ValueError if the value is not of this kind."""
        kind, parts = self.kind, self.parts
        if isinstance(value, str | Real) or getattr(value, "ndim", None) == 0:  # NumPy's booleans are not Real
            if kind in (int, float):
                return self.number(str(value))
            if kind is bool and str(value).lower() in _TRUTHS:
                return _TRUTHS[str(value).lower()]
            if kind is str or (kind is Literal and value in parts):
                return str(value)
        if kind is Path and isinstance(value, str | PathLike):
            return Path(value)
        if kind is tuple and isinstance(value, list | tuple):
            return tuple(_converted(name, item, parts[0]) for item in value)
        if kind is dict and isinstance(value, dict):
            return {_converted(name, key, parts[0]): _converted(name, item, parts[1]) for key, item in value.items()}
        if isinstance(kind, type) and isinstance(value, kind):
            return value
        raise ValueError

    def number(self, text: str) -> float:
        number = float(text)
        within = math.isfinite(number) and all(_BOUNDS[key][0](number, limit) for key, limit in self.bounds)
        if not within or (self.kind is int and not number.is_integer()):
            raise ValueError
        return int(number) if self.kind is int else number


def _options(annotation: Any, bounds: tuple[tuple[str, float], ...]) -> Iterator[_Option]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _options(parts[0], sum((mark.bounds for mark in parts[1:] if isinstance(mark, FieldInfo)), bounds))
    elif origin in (Union, UnionType):
        for part in parts:
            yield from _options(part, bounds)
    else:
        yield _Option(origin or annotation, parts, bounds)


def _converted(name: str, value: Any, annotation: Any, bounds: tuple[tuple[str, float], ...] = ()) -> Any:
    if annotation is Any:
        return value
    options = list(_options(annotation, bounds))
    # Where a count or a share is wanted, the spelling decides: 1 is one, and 1.0 is all.
    for option in sorted(options, key=lambda option: option.kind is int and not str(value).isdigit()):
        try:
            return option.read(name, value)
        except Unsuitable:
            raise
        except ValueError:
            continue
    raise Unsuitable(name, value, [option.words() for option in options])
