"""How the values of a definition are written in a form's text boxes, and read back."""

import csv
import io
import json
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from pydantic import BaseModel, TypeAdapter

from tickwork.common.errors import Invalid
from tickwork.schedules import format_duration
from tickwork.spec import meaning, workflow_text, yaml_text
from tickwork.spec.definition_file import on_fields
from tickwork.spec.on import Entries, On
from tickwork.spec.params import Declarations, Param, as_text
from tickwork.spec.steps import Defaults
from tickwork.spec.values import validate, write_size
from tickwork.spec.yaml_text import Document, YamlError
from webui.http.json_text import read_json

_ANY_DATA: TypeAdapter[Any] = TypeAdapter(Any)
_DECLARATIONS: TypeAdapter[Any] = TypeAdapter(Declarations)
_DEFAULTS = TypeAdapter(Defaults)
_EVENTS: TypeAdapter[Any] = TypeAdapter(Entries)


@dataclass(frozen=True)
class Notation:
    """`read` gives input for `TaskSpec`, which parses most text itself, or raises ValueError."""

    write: Callable[[Any], str] = str
    read: Callable[[str], object] = str.strip


def write_instant(instant: datetime, zone: tzinfo) -> str:
    local = instant.astimezone(zone)
    # In the second copy of a repeated hour, only the offset tells which one is meant.
    return (local if local.fold else local.replace(tzinfo=None)).isoformat(" ")


def _write_list(items: list[object]) -> str:
    return ", ".join(_write_item(str(item)) for item in items)


def _write_item(item: str) -> str:
    is_plain = "," not in item and '"' not in item
    return item if is_plain else '"{}"'.format(item.replace('"', '""'))


def _read_list(text: str) -> list[str]:
    try:
        rows = list(csv.reader(io.StringIO(text), skipinitialspace=True))
    except csv.Error:
        raise ValueError("An item is too long.") from None
    return [item.strip() for row in rows for item in row if item.strip()]


def _write_variables(variables: dict[str, str]) -> str:
    return "\n".join(f"{name}={_write_value(value)}" for name, value in variables.items())


def _write_value(value: str) -> str:
    is_plain = value.isprintable() and value == value.strip() and not value.startswith(('"', "'"))
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _read_variables(text: str) -> dict[str, str]:
    variables: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        name, equals, value = (part.strip() for part in line.partition("="))
        if not equals:
            raise ValueError(f"Line {number} has no '='. Write NAME=value.")
        if name in variables:
            raise ValueError(f"Line {number} sets {name[:40]} a second time.")
        variables[name] = _read_value(value, number)
    return variables


def _read_value(value: str, line_number: int) -> str:
    if re.fullmatch(r"'[^']*'", value):  # As pasted from a shell or an .env file.
        raise ValueError(
            f"Line {line_number}: the single quotes would be part of the value. Leave them out, "
            "or put double quotes around them."
        )
    try:
        return str(json.loads(value)) if value.startswith('"') else value
    except ValueError:
        raise ValueError(
            f"Line {line_number}: a value that starts with '\"' must be one JSON string, "
            'such as "two\\nlines".'
        ) from None


def _write_headers(headers: dict[str, str]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in headers.items())


def _read_headers(text: str) -> dict[str, str]:
    headers: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not colon:
            raise ValueError(f"Line {number} has no ':'. Write Name: value.")
        if name in headers:
            raise ValueError(f"Line {number} sets {name[:40]} a second time.")
        headers[name] = value
    return headers


def _write_statements(statements: list[str]) -> str:
    """Only a database can tell which semicolon ends a statement, so a line of --- parts them."""
    escaped = (re.sub(r"(?m)^(?=\\*---[ \t]*$)", r"\\", statement) for statement in statements)
    return "\n---\n".join(escaped)


def _read_statements(text: str) -> list[str]:
    parts = re.split(r"(?m)\n?^---[ \t]*$\n?", text)
    return [re.sub(r"(?m)^\\(?=\\*---[ \t]*$)", "", part) for part in parts if part.strip()]


def _write_body(body: object) -> str:
    return body if isinstance(body, str) else json.dumps(body, ensure_ascii=False, indent=2)


def _read_json(text: str) -> object:
    try:
        value = read_json(text) if text.strip() else ""
    except Invalid as refusal:
        raise ValueError(str(refusal).removeprefix("body: ")) from None
    if text.strip() and (value is None or isinstance(value, str)):
        raise ValueError("Give a JSON object or list, or send the body as text.")
    return value


def _write_yaml(data: list[Any] | dict[str, Any]) -> str:
    return yaml_text.write(data) if data else ""


def _read_yaml(text: str) -> object:
    data = meaning.as_meant(yaml_text.read(text), _ANY_DATA, "data").data
    return "" if data is None else data


def _read_steps(text: str) -> object:
    if not isinstance(steps := workflow_text.document_of(text).data, list):
        raise YamlError(1, workflow_text.NOT_A_LIST)
    return steps


def _write_defaults(defaults: Defaults) -> str:
    return yaml_text.write(defaults.model_dump(mode="json"))


def _read_defaults(text: str) -> object:
    if (document := _mapping_in(text, _DEFAULTS, "defaults")).data is None:
        return ""
    _require(Defaults, document.data, document)
    return document.data


def _write_params(params: dict[str, Param]) -> str:
    # Left out, the type would be guessed from the default.
    return _write_yaml(
        {name: {"type": p.type} | p.model_dump(exclude_defaults=True) for name, p in params.items()}
    )


def _read_params(text: str) -> object:
    document = _mapping_in(text, _DECLARATIONS, "params")
    for name, declared in (document.data or {}).items():
        if isinstance(declared, dict):
            _require(Param, declared, document, name)
    return document.data or ""


def _write_events(entries: list[On]) -> str:
    return _write_yaml(on_fields(entries))


def _read_events(text: str) -> object:
    return meaning.as_meant(yaml_text.read(text), _EVENTS, "on").data or ""


def _mapping_in(text: str, kind: TypeAdapter[Any], field: str) -> Document:
    document = meaning.as_meant(yaml_text.read(text), kind, field)
    if not isinstance(document.data, dict | None):
        raise YamlError(document.line_of(), "Write `name: value`, with a space after the colon.")
    return document


def _require(model: type[BaseModel], data: dict[str, Any], document: Document, *path: str) -> None:
    """The core would refuse it too, but could not name the line."""
    try:
        validate(model, data)
    except Invalid as refusal:
        first = min(workflow_text.faults_in(document, refusal, *path))
        raise YamlError(first.line, first.problem) from None


PLAIN = Notation()
FLAG = Notation(write=as_text)
VERBATIM = Notation(read=str)
DURATION = Notation(write=format_duration)
SIZE = Notation(write=write_size)
NUMBER = Notation(write="{:.15g}".format)
WORDS = Notation(write=shlex.join, read=str)
LIST = Notation(_write_list, _read_list)
VARIABLES = Notation(_write_variables, _read_variables)
HEADERS = Notation(_write_headers, _read_headers)
STATEMENTS = Notation(_write_statements, _read_statements)
TEXT_BODY = Notation(_write_body, str)
JSON_BODY = Notation(_write_body, _read_json)
YAML = Notation(_write_yaml, _read_yaml)
STEPS = Notation(workflow_text.write, _read_steps)
STEP_DEFAULTS = Notation(_write_defaults, _read_defaults)
EVENTS = Notation(_write_events, _read_events)
PARAMS = Notation(_write_params, _read_params)
