"""A stored definition as people read and compare it."""

import json
from collections.abc import Iterator
from typing import Any

from tickwork.core.models import Definition
from tickwork.spec import stored
from tickwork.spec.task import TaskSpec

_DEFAULTS = TaskSpec(name="any").model_dump(mode="json", exclude={"name"})


def _given(version: Definition) -> dict[str, Any]:
    """The fields that are not at their defaults."""
    fields = json.loads(stored.read(version.json)).items()
    return {name: value for name, value in fields if name in _DEFAULTS and value != _DEFAULTS[name]}


def changed_fields(old: Definition, new: Definition) -> list[str]:
    before, after = _given(old), _given(new)
    return [
        name
        for name in _DEFAULTS
        if (name in before, before.get(name)) != (name in after, after.get(name))
    ]


def text_of(version: Definition) -> str:
    return outline(_given(version))


def outline(fields: dict[str, Any]) -> str:
    # A YAML library would take many seconds over a large workflow.
    return "\n".join(line for name, value in fields.items() for line in _lines(f"{name}:", value))


def _lines(label: str, value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        inner = [line for key, each in value.items() for line in _lines(f"{key}:", each)]
    elif isinstance(value, list) and value:
        inner = [line for each in value for line in _lines("-", each)]
    elif isinstance(value, str) and "\n" in value:
        inner = value.split("\n")
    else:
        is_plain = isinstance(value, str) and value.isprintable() and value == value.strip() != ""
        yield f"{label} {value if is_plain else json.dumps(value, ensure_ascii=False)}"
        return
    yield f"- {inner.pop(0)}" if label == "-" else label
    yield from (f"  {line}" for line in inner)
