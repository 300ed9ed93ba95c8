"""`${NAME}` in a routine's definition stands for one of the run's variables."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from trigger.routines.program import Failure

PLACEHOLDER = re.compile(r"\$\$\{|\$\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?::(?P<type>json|time))?\}")


def fill(text: str, variables: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
    """One pass, so a value that looks like a placeholder stays as it is."""

    def replacement(found: re.Match[str]) -> str:
        if found["type"]:
            raise Failure(f"{found[0]} must be a whole value, in JSON data or in `bind`")
        return escape(_look_up(found["name"], variables)) if found["name"] else "${"

    return PLACEHOLDER.sub(replacement, text)


def fill_data(data: Any, variables: Mapping[str, str]) -> Any:
    """Fill in every string of JSON data, but not its keys."""
    if isinstance(data, dict):
        return {key: fill_data(value, variables) for key, value in data.items()}
    if isinstance(data, list):
        return [fill_data(item, variables) for item in data]
    if not isinstance(data, str):
        return data
    whole = PLACEHOLDER.fullmatch(data)
    if not whole or not whole["type"]:
        return fill(data, variables)
    text = _look_up(whole["name"], variables)
    try:
        return json.loads(text) if whole["type"] == "json" else _instant(text)
    except (ValueError, OverflowError, RecursionError):
        wanted = "JSON" if whole["type"] == "json" else "an ISO 8601 time"
        raise Failure(f"The value of {whole['name']} is not {wanted}") from None


def as_json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, allow_nan=False, default=datetime.isoformat)


def _instant(text: str) -> datetime:
    instant = datetime.fromisoformat(text)
    return instant.replace(tzinfo=instant.tzinfo or UTC).astimezone(UTC)


def _look_up(name: str, variables: Mapping[str, str]) -> str:
    if name not in variables:
        raise Failure(f"This run has no variable {name}. A secret must be listed in `secrets`")
    return variables[name]
