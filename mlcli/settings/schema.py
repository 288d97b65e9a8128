"""The JSON Schema of experiment files, for editors. `python -m mlcli.settings.schema` prints it."""

import json
from typing import Any

from pydantic.fields import FieldInfo

from mlcli.settings.commands import CompareSettings, RunSettings, TrainSettings, TuneSettings
from mlcli.settings.experiment import file_keys
from mlcli.settings.groups import Options
from mlcli.settings.spelling import container, dashed, is_path, public_fields
from mlcli.settings.study import SHARED_ONLY

Schema = dict[str, Any]
_SCALAR = ["string", "number", "boolean"]  # scalars are read as text, so `positive: 1` names a label


def experiment_schema() -> Schema:
    varying = {key: one for key, one in _properties(TrainSettings).items() if key not in map(dashed, SHARED_ONLY)}
    values = {"type": "array", "minItems": 1}
    grid = {
        "description": "Settings with lists of values. Every combination becomes a variant.",
        "type": "object",
        "propertyNames": {"pattern": rf"^({'|'.join(varying)})(\..+)?$"},
        "additionalProperties": {"anyOf": [values, {"type": "object", "additionalProperties": values}]},
    }
    own = {**{key: {"$ref": f"#/properties/{key}"} for key in varying}, "grid": {"$ref": "#/properties/grid"}}
    variants = {
        "description": "Named sets of settings, each laid over the shared ones.",
        "anyOf": [
            {"type": "object", "additionalProperties": {**_only(own), "type": ["object", "null"]}},
            {"type": "array", "items": {**_only({"name": {"type": _SCALAR}, **own}), "required": ["name"]}},
        ],
    }
    shared = _properties(CompareSettings) | _properties(TuneSettings) | _properties(RunSettings)
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "An mlcli experiment"}
    return heading | _only({**shared, "variants": variants, "grid": grid})


def _only(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _properties(kind: type[Options]) -> dict[str, Schema]:
    declared, known = kind.model_json_schema()["properties"], file_keys(kind)
    return {
        dashed(keyword): {"description": field.description, **_shape(field, declared[keyword])}
        for keyword, field in public_fields(kind).items()
        if dashed(keyword) in known
    }


def _shape(field: FieldInfo, declared: Schema) -> Schema:
    """The field's own type and bounds, widened to the short spellings that `spelling.normalise` takes."""
    if is_path(field):
        return {"type": "string"}
    if container(field):
        return {"type": [*_SCALAR, "array", *(["object"] if container(field) is dict else [])]}
    own = declared.get("anyOf", [declared])[0]
    if own["type"] == "string" and not own.keys() & {"enum", "const"}:
        return {"type": _SCALAR}
    return {key: value for key, value in own.items() if key not in ("title", "description", "metavar")}


if __name__ == "__main__":
    print(json.dumps(experiment_schema(), indent=2))
