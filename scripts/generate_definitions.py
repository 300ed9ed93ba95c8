"""Write the JSON Schema of definition files, and the typed fields of `Workflow`, from the models.

Run it after any change to the fields of a task: `python scripts/generate_definitions.py`.
"""

import json
import keyword
import sys
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tickwork.spec.definition_file import DefinitionFile  # noqa: E402

Schema = dict[str, Any]

TEXT = {"type": "string"}
SCALAR = {"type": ["string", "number", "boolean"]}
FIELDS_HEAD = '''"""Typed keywords. Written by scripts/generate_definitions.py from the models."""

# fmt: off

from __future__ import annotations

from datetime import datetime, timedelta
from os import PathLike
from typing import Any, Literal, Mapping, Sequence, TypedDict

from tickwork.sdk.base import Definition
'''
# Python has objects for these.
RICHER = {
    "script": "str | PathLike[str] | None",
    "after": "Sequence[str | Definition]",
    "task": "str | Definition | None",
}
RICHER_ON = {"task": "str | Definition | Sequence[str | Definition]"}
# Behind a validator, pydantic leaves a bound under its own name.
BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
SIMPLE = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def model_schema() -> Schema:
    """With the short forms that the models' validators read, which pydantic cannot see."""
    schema = DefinitionFile.model_json_schema(schema_generator=_WithoutTitles)
    models = schema["$defs"]
    for model, field in (("TaskInput", "args"), ("Step", "args"), ("Sql", "statements")):
        _allow(models[model]["properties"], field, TEXT)
    _allow(models["TaskInput"]["properties"]["params"], "additionalProperties", SCALAR)
    _allow(models["CalendarSpec"]["properties"]["dates"], "items", TEXT)
    models["On"]["properties"]["task"]["anyOf"].insert(0, TEXT)
    choices = models["Webhook"]["properties"]["filter"]
    _allow(choices, "additionalProperties", SCALAR)
    _allow(models["TaskInput"]["properties"]["on"], "items", {"enum": ["boot"]})
    models["Dates"]["required"].remove("end")
    return schema


def _allow(holder: Schema, key: str, other: Schema) -> None:
    holder[key] = {"anyOf": [holder[key], other]}


def file_schema() -> Schema:
    schema = _as_yaml_is_read(model_schema())
    methods = schema["$defs"]["Http"]["properties"]["method"]["enum"]
    methods += [method.lower() for method in methods]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Tickwork definitions",
        "patternProperties": {"^x-": {"description": "Ignored: a place for anchors."}},
    }


def _as_yaml_is_read(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_as_yaml_is_read, schema))
    if not isinstance(schema, dict):
        return schema
    schema = {BOUNDS.get(key, key): _as_yaml_is_read(value) for key, value in schema.items()}
    if schema.get("format") == "date-time":
        del schema["format"]  # That would demand an offset.
    elif schema.get("type") == "string" and not schema.keys() & {"enum", "pattern", "format"}:
        schema |= SCALAR  # Where text belongs, `0755` and `true` are read as text.
    return schema


def typed_fields() -> str:
    models = model_schema()["$defs"]
    task, step = models["TaskInput"]["properties"], models["Step"]["properties"]
    routine = step.keys() & task.keys() - models["Defaults"]["properties"].keys()
    routine -= {"description", "params"}
    classes = {
        "TaskFields": task.keys() - {"name", "steps", "defaults"},
        "WorkflowFields": task.keys() - {"steps"} - routine,
    }
    parts = [
        _typed_dict(name, models[name]["properties"])
        for name in (
            "Http",
            "Sql",
            "Celery",
            "Ping",
            "Param",
            "Rolling",
            "Defaults",
            "ApprovalTerms",
            "Webhook",
            "On",
        )
    ]
    parts.append(_typed_dict("StepFields", {f: step[f] for f in step if f != "name"}))
    for name, fields in classes.items():
        parts.append(_typed_dict(name, {field: task[field] for field in task if field in fields}))
    return "\n\n".join([FIELDS_HEAD, *parts])


def _typed_dict(name: str, properties: Schema) -> str:
    richer = RICHER if name.endswith("Fields") else RICHER_ON if name == "On" else {}
    lines = [
        f"    {field}{'_' * keyword.iskeyword(field)}: {richer.get(field) or _type_of(schema)}\n"
        for field, schema in properties.items()
    ]
    return f"class {name}(TypedDict, total=False):\n{''.join(lines)}"


def _type_of(schema: Schema | bool) -> str:
    match schema:
        case {"$ref": reference}:
            name = reference.rpartition("/")[2]
            is_plain = name in ("Dialect", "JsonValue")
            return _type_of(model_schema()["$defs"][name]) if is_plain else name
        case {"anyOf": choices}:
            return " | ".join(map(_type_of, choices))
        case {"enum": choices}:
            return f"Literal{json.dumps(choices)}"
        case {"format": "date-time"}:
            return "datetime | str"
        case {"examples": examples} if "1h30m" in examples:
            return "float | str | timedelta"
        case {"type": "array", "items": items}:
            return f"Sequence[{_type_of(items)}]"
        case {"type": "object", "additionalProperties": values}:
            return f"Mapping[str, {_type_of(values)}]"
        case {"type": list(kinds)}:
            return " | ".join(SIMPLE[kind] for kind in kinds)
        case {"type": kind}:
            return SIMPLE[kind]
    return "Any"


def generated() -> dict[Path, str]:
    return {
        ROOT / "tickwork/definitions/schema.json": json.dumps(file_schema(), indent=1) + "\n",
        ROOT / "tickwork/sdk/fields.py": typed_fields(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
