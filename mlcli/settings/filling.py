"""Settings from layers of values, such as a file under the command line, with errors that say where a value is from."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from mlcli.errors import MlcliError, did_you_mean, quoted
from mlcli.settings.declared import Unsuitable
from mlcli.settings.groups import Options
from mlcli.settings.spelling import normalise, public_fields

Settings = TypeVar("Settings", bound=Options)

# Within a layer these exclude each other; in a later layer, one displaces the others.
_RIVALS = (("cv", "holdout", "bootstrap", "no_validate"), ("header_row", "no_header"), ("save", "using"))


class Given(NamedTuple):
    value: Any
    origin: str  # for messages: "--cv", or 'run.yaml line 4: "cv"'
    places: Mapping[str, str] = {}  # the file and line of the value and of its parts: "params", "params.alpha"


Layer = Mapping[str, Given]


def layer_of(values: Mapping[str, Any], spell: Callable[[str], str] = str) -> Layer:
    return {keyword: Given(value, spell(keyword)) for keyword, value in values.items()}


def fill(kind: type[Settings], *layers: Layer) -> Settings:
    """Validated settings. A later layer beats an earlier one; pairs such as `params` are merged key by key."""
    merged: dict[str, Given] = {}
    for layer in layers:
        _lay_over(merged, _normalised(kind, layer))
    fields = kind.model_fields
    values = {name: merged[key].value for name, field in fields.items() if (key := field.alias or name) in merged}
    for name, field in fields.items():
        if values.get(name, field.default) is ...:
            what = field.description[0].lower() + field.description[1:]
            raise MlcliError(f"{field.metavar if name == 'model' else f'--{name}'} is needed: {what}")
    if "places" in fields:
        values["places"] = {
            k: at for key in ("model", "params") if key in merged for k, at in merged[key].places.items()
        }
    try:
        return kind(**values)
    except Unsuitable as error:
        raise MlcliError(_explain(error, merged[fields[error.name].alias or error.name])) from None


def _normalised(kind: type[Options], layer: Layer) -> dict[str, Given]:
    fields, shaped = public_fields(kind), {}
    for keyword, (value, origin, places) in layer.items():
        if keyword not in fields:
            aside = " A learner's parameters go in params={...}." if "params" in fields and origin == keyword else ""
            raise MlcliError(f"{origin} is not a setting here.{did_you_mean(keyword, fields)}{aside}")
        try:
            shaped[keyword] = Given(normalise(fields[keyword], value), origin, places)
        except ValueError as error:
            raise MlcliError(f"{origin}: {error}.") from None
    return shaped


def _lay_over(merged: dict[str, Given], layer: dict[str, Given]) -> None:
    for rivals in _RIVALS:
        chosen = [keyword for keyword in rivals if keyword in layer and _is_on(layer[keyword].value)]
        if len(chosen) > 1:
            raise MlcliError(
                f"{' and '.join(layer[keyword].origin for keyword in chosen)} exclude each other. Keep one."
            )
        for keyword in rivals if chosen else ():
            merged.pop(keyword, None)
    if "params" in merged and "model" in merged and "model" in layer and layer["model"].value != merged["model"].value:
        del merged["params"]  # they belong to the model that was named beside them
    for keyword, given in layer.items():
        if isinstance(given.value, dict) and given.value and keyword in merged:
            below = merged[keyword]
            places = {key: at for key, at in below.places.items() if key.partition(".")[2] not in given.value}
            given = Given({**below.value, **given.value}, given.origin, {**places, **given.places})
        merged[keyword] = given


def _is_on(value: Any) -> bool:
    return value is not None and str(value).lower() not in ("false", "no", "off", "0")


def _explain(error: Unsuitable, given: Given) -> str:
    value, accepts = error.value, ", or ".join(words for words in error.accepts if words != "none")
    if value is None:
        return f"{given.origin} has a blank item: each should be {accepts}."
    if not isinstance(value, str | int | float):
        return f"{given.origin} should be {accepts}, not a {type(value).__name__}."
    if len(words := accepts.split(", ")) > 1:
        hint = did_you_mean(str(value), words)
        return f'{given.origin} cannot be "{value}": it should be one of {quoted(words, len(words))}.{hint}'
    return f'{given.origin} cannot be "{value}": it should be {accepts}.'
