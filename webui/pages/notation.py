"""How the values of a definition are written in a form's text boxes, and read back."""

import csv
import io
import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from pydantic import BaseModel

from tickwork.core.errors import Invalid
from tickwork.core.params import Param, as_text
from tickwork.schedules import format_duration
from webui.api.bodies import read_json


@dataclass(frozen=True)
class Notation:
    """`read` gives input for `core.spec`, which parses most text itself, or raises ValueError."""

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
    is_plain = value.isprintable() and value == value.strip() and not value.startswith('"')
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
    try:
        return str(json.loads(value)) if value.startswith('"') else value
    except ValueError:
        raise ValueError(
            f"Line {line_number}: a value that starts with '\"' must be one JSON string, "
            'such as "two\\nlines".'
        ) from None


def _write_model(model: BaseModel) -> str:
    return _json(model.model_dump(mode="json", exclude_defaults=True), indent=2)


def _write_given(model: BaseModel) -> str:
    """For a step and the defaults of steps, in which a field at its default still has a say."""
    fields = model.model_dump(mode="json").items()
    return _json(dict(sorted(fields, key=lambda field: field[0] != "name")))


def _write_steps(steps: list[BaseModel]) -> str:
    return "[\n  {}\n]".format(",\n  ".join(map(_write_given, steps)))


def _write_params(params: dict[str, Param]) -> str:
    # Left out, the type would be guessed from the default.
    members = [
        f"{_json(name)}: {_json({'type': param.type} | param.model_dump(exclude_defaults=True))}"
        for name, param in params.items()
    ]
    return "{{\n  {}\n}}".format(",\n  ".join(members)) if members else ""


def _json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _read_json(text: str) -> object:
    try:
        value = read_json(text) if text.strip() else ""
    except Invalid as refusal:
        raise ValueError(str(refusal).removeprefix("body: ")) from None
    if text.strip() and value in (None, ""):
        raise ValueError("Give a JSON object or list.")
    return value


PLAIN = Notation()
FLAG = Notation(write=as_text)
VERBATIM = Notation(read=str)
DURATION = Notation(write=format_duration)
WORDS = Notation(write=shlex.join, read=str)
LIST = Notation(_write_list, _read_list)
VARIABLES = Notation(_write_variables, _read_variables)
MODEL = Notation(_write_model, _read_json)
AS_GIVEN = Notation(_write_given, _read_json)
STEPS = Notation(_write_steps, _read_json)
PARAMS = Notation(_write_params, _read_json)
