"""The learners and their parameters, from the one declaration that each has."""

from dataclasses import asdict, dataclass
from inspect import cleandoc
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from mlcli.core.learner import Learner, Search
from mlcli.core.registry import LEARNERS, learner_class
from mlcli.settings.commands import ModelsSettings
from mlcli.workflows.result import Result, workflow

_TYPE_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", NoneType: "none"}
_BOUNDS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


@dataclass(frozen=True)
class Parameter:
    name: str
    values: str  # what it accepts, in words
    default: Any
    search: str  # where `tune` looks, in words
    help: str


@dataclass(frozen=True)
class Description:
    name: str
    tasks: tuple[str, ...]
    summary: str
    help: str
    parameters: list[Parameter]


@dataclass(kw_only=True)
class ModelsResult(Result):
    learners: list[Description]
    detailed: bool  # one learner was asked for

    def figures(self) -> dict[str, Any]:
        return asdict(self.learners[0]) if self.detailed else {"models": list(map(asdict, self.learners))}


@workflow
def models(settings: ModelsSettings) -> ModelsResult:
    names = list(LEARNERS) if settings.name is None else [settings.name]
    return ModelsResult(learners=list(map(_describe, names)), detailed=settings.name is not None)


def _describe(name: str) -> Description:
    kind = learner_class(name)
    paragraphs = [" ".join(paragraph.split()) for paragraph in cleandoc(kind.__doc__ or "").split("\n\n")]
    parameters = [_parameter(key, field) for key, field in kind.model_fields.items()]
    return Description(name, kind.tasks, paragraphs[0], "\n\n".join(paragraphs), parameters)


def _parameter(name: str, field: FieldInfo) -> Parameter:
    if field.annotation is Learner:
        return Parameter(name, "a learner's name", "tree", "", field.description or "")
    search = next((_range(mark) for mark in field.metadata if isinstance(mark, Search)), "")
    default = field.get_default(call_default_factory=True)
    return Parameter(name, _values(field.annotation, field.metadata), default, search, field.description or "")


def _values(annotation: Any, marks: list[Any]) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _values(parts[0], [*marks, *(mark for part in parts[1:] for mark in getattr(part, "metadata", [part]))])
    if origin in (Union, UnionType):
        return ", or ".join(_values(part, marks) for part in parts)
    if origin is Literal:
        return ", ".join(map(str, parts))
    words = _TYPE_WORDS.get(annotation, "a list")
    if annotation not in (int, float):
        return words
    bounds = [
        f"{sign} {getattr(mark, key):.15g}" for key, sign in _BOUNDS.items() for mark in marks if hasattr(mark, key)
    ]
    return f"{words} {' and '.join(bounds)}".strip()


def _range(search: Search) -> str:
    if search.choices:
        return ", ".join(str(choice).lower() for choice in search.choices)
    return f"{search.low:g} to {search.high:g}{' (log)' if search.log else ''}"
