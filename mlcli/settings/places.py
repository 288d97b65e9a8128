"""Errors about a value that a YAML file set, with the line on which it did.

A metric, method or column is checked where it is used, far from the file. Those messages name the option or the value.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mlcli.base.errors import MlcliError
from mlcli.settings.groups.general import GeneralOptions
from mlcli.settings.syntax import dashed

_COLUMN_KEYWORDS = "target", "drop", "features", "type", "time", "group", "weight", "series", "monotone"
_NAMES_A = {"metric": "metric", "require": "metric", "models": "model"} | dict.fromkeys(_COLUMN_KEYWORDS, "no column")


@contextmanager
def errors_placed(settings: GeneralOptions) -> Iterator[None]:
    try:
        yield
    except MlcliError as error:
        if place := _place(settings, str(error)):
            raise MlcliError(f"{place}: {error}") from None
        raise


def _place(settings: GeneralOptions, message: str) -> str | None:
    problem = message.partition(". ")[0]  # what follows is advice, which names other values
    for key in sorted(settings.places, key=len, reverse=True):  # "impute.age" before "impute"
        keyword, _, part = key.partition(".")
        if problem.startswith(f"--{dashed(keyword)} {part}=" if part else f"--{dashed(keyword)} "):
            return settings.places[key]
        if keyword in _NAMES_A and (named := re.search('"([^"]+)"', problem)) and _NAMES_A[keyword] in problem:
            value = part or str(getattr(settings, keyword))
            if re.search(rf"(?<![\w-]){re.escape(named[1])}(?![\w-])", value):
                return settings.places[key]
    return None
