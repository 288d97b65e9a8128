"""Settings from layers of values, such as a file under the command line, with errors that say where a value is from."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from mlcli.errors import MlcliError, did_you_mean
from mlcli.settings.groups import Options
from mlcli.settings.spelling import container, dashed, normalise, public_fields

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
    values = {keyword: given.value for keyword, given in merged.items()}
    if "places" in kind.model_fields:
        values["places"] = {
            k: at for key in ("model", "params") if key in merged for k, at in merged[key].places.items()
        }
    try:
        return kind(**values)
    except ValidationError as error:
        raise MlcliError(_explain(error, merged)) from None


def _normalised(kind: type[Options], layer: Layer) -> dict[str, Given]:
    fields, shaped = public_fields(kind), {}
    for keyword, (value, origin, places) in layer.items():
        if keyword not in fields:
            raise MlcliError(f"{origin} is not a setting here.{did_you_mean(keyword, fields)}")
        try:
            shaped[keyword] = Given(normalise(fields[keyword], value), origin, places)
        except ValueError as error:
            raise MlcliError(f"{origin}: {error}.") from None
        if container(fields[keyword]) is None and isinstance(value, list | tuple | dict):
            raise MlcliError(f"{origin} takes a single value.")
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
    return value is not None and str(value).lower() not in ("false", "no", "off")


def _explain(error: ValidationError, merged: Layer) -> str:
    problem = error.errors()[0]
    keyword = str(problem["loc"][0])
    if problem["type"] == "missing":
        return "Name a model file." if keyword == "model" else f"--{dashed(keyword)} is needed."
    reason = (
        problem["msg"].removeprefix("Input ").partition(", unable to")[0].replace("a valid integer", "a whole number")
    )
    return f'{merged[keyword].origin} cannot be "{problem["input"]}": it {reason.replace("a valid ", "a ")}.'
