"""How the values of a definition are written in a form's text boxes, and read back."""

import csv
import io
import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from tickwork.schedules import format_duration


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


PLAIN = Notation()
VERBATIM = Notation(read=str)
DURATION = Notation(write=format_duration)
WORDS = Notation(write=shlex.join, read=str)
LIST = Notation(_write_list, _read_list)
VARIABLES = Notation(_write_variables, _read_variables)
