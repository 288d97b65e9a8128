"""How a setting is spelled. Options, YAML and Python keywords all pass through here, so they mean the same."""

import csv
import re
from collections.abc import Iterable, Mapping
from functools import cache
from os import PathLike
from os.path import expanduser
from typing import Any, Literal, get_args, get_origin

from mlcli.settings.declared import FieldInfo
from mlcli.settings.groups import METHOD, Options

EVERY_COLUMN = "*"
_LISTS = ("COLS", "NAMES")
_PATHS = ("DATA", "MODEL", "EXPERIMENT", "FILE", "FILE.html", "FOLDER")


def public_fields(kind: type[Options]) -> dict[str, FieldInfo]:
    """The fields that users may set, by the Python keyword that sets them."""
    return {field.alias or name: field for name, field in kind.model_fields.items() if field.description}


def dashed(keyword: str) -> str:
    """A keyword as a YAML key or, after `--`, a long option."""
    return keyword.replace("_", "-")


def is_path(field: FieldInfo) -> bool:
    return field.metavar in _PATHS


@cache
def container(annotation: Any) -> type | None:
    """`tuple` or `dict` for a setting that takes several values."""
    origins = {get_origin(part) for part in (annotation, *get_args(annotation))}
    return next((kind for kind in (tuple, dict) if kind in origins), None)


def choices(field: FieldInfo) -> list[str]:
    """The values of a setting that takes one of a few words."""
    return [word for part in get_args(field.annotation) if get_origin(part) is Literal for word in get_args(part)]


def from_repeats(field: FieldInfo, texts: list[str]) -> str | list[str]:
    """The value of an option given several times. Each may hold commas, where an item of a list is one name."""
    return ",".join(texts) if field.metavar in _LISTS else texts


def normalise(field: FieldInfo, value: Any) -> Any:
    """A short spelling, such as `a,b` or `COL=METHOD`, in the shape of its field. Raises ValueError."""
    if value is None:
        return field.default
    if container(field.annotation) is dict:
        return _pairs(value, field.metavar)
    if container(field.annotation) is tuple:
        return _names(value) if isinstance(value, str) and field.metavar in _LISTS else _items(value)
    if isinstance(value, list | tuple | dict):
        raise ValueError("it takes a single value")
    if is_path(field) and isinstance(value, str | PathLike):
        return path_from(value)
    return value


def path_from(name: str | PathLike[str]) -> str:
    """With ~ expanded, which neither Python, YAML nor a Windows shell does."""
    return expanduser(name)  # noqa: PTH111 (Path's raises for an unknown user)


def _items(value: Any) -> Any:
    if isinstance(value, Mapping):
        raise ValueError("it takes one value or a list")
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _names(text: str) -> list[str]:
    """Names between commas. One that holds a comma is quoted, as in a CSV."""
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [cell.strip() for cell in cells if cell.strip()]


def _pairs(value: Any, form: str) -> dict[Any, Any]:
    given = value.items() if isinstance(value, Mapping) else (_pair(str(item), form) for item in _items(value))
    pairs: dict[Any, Any] = {}
    for key, item in given:
        if form == METHOD and item is not None:
            pairs[key] = "+".join(map(str, _items(item) if key not in pairs else [pairs[key], item]))
        elif str(key).endswith("estimator") and form == "KEY=VALUE" and not isinstance(item, str | None):
            raise ValueError(f'"{key}" takes the name of a learner, whose parameters are written {key}.NAME')
        elif key in pairs and pairs[key] != item:
            raise ValueError(f'"{key}" is given both "{pairs[key]}" and "{item}"')
        else:
            pairs[key] = item
    return pairs


def _pair(text: str, form: str) -> tuple[str, str]:
    # A column's name may hold "=" (city=Oslo), and so may a value (label:<=50K,>50K).
    if form == METHOD and (match := re.fullmatch(r"(?:(.+?)=)??((?:constant|label):.*|[^=]*)", text, re.DOTALL)):
        return (match[1] or EVERY_COLUMN).strip(), match[2].strip()
    key, _, value = text.partition("=") if form == "KEY=VALUE" else text.rpartition("=")
    if "=" not in text or not key.strip():
        raise ValueError(f'"{text}" should be written {form}')
    return key.strip(), value.strip()
