"""Reading YAML's numbers and booleans as the text that their author meant, where they are text."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tickwork.common import json_numbers
from tickwork.spec.yaml_text import Document, Path


def as_meant(document: Document, kind: TypeAdapter[Any], field: str = "") -> Document:
    """The document is a file of definitions, or else this field of one task."""
    within: Path = ("tasks", 0, field) if field else ()

    def as_typed(path: Path, value: object, text: str) -> object:
        # A parameter reaches its process as text, so `1.10` must not become `1.1`.
        is_parameter = "params" in (*within, *path)[2:5:2]
        is_item = (*within, *path)[4:-1] == ("for_each",)  # And so does an item.
        is_compared = (*within, *path)[4:5] == ("if",)  # With an output, which is text.
        if value is None:
            return value
        if isinstance(value, bool):
            return text if is_parameter and _is_of_a_string(document.data, path) else value
        # A postcode or a phone number. A numeric field reads such text too.
        keeps_spelling = is_parameter or is_item or is_compared
        if str(value) != text if keeps_spelling else re.fullmatch(r"[0+][0-9]+", text):
            return text
        return json_numbers.read_float(text) if json_numbers.FLOAT.fullmatch(text) else value

    typed = _respelled(document, as_typed)
    try:
        kind.validate_python(typed.data)
    except ValidationError as refusal:
        # `command: true`, `env: {DEBUG: true}`, `args: 7`: the models know where text belongs.
        errors = refusal.errors(include_url=False)
        wrong = {error["loc"] for error in errors if error["type"] in ("string_type", "list_type")}

        def as_text(path: Path, value: object, text: str) -> object:
            # A `null` that was written out could mean either, so that stays an error.
            return text if path in wrong and not (value is None and text) else value

        return _respelled(typed, as_text)
    return typed


def _is_of_a_string(data: Any, path: Path) -> bool:
    """Whether this is the default, or a choice, of a parameter that takes text."""
    if path[-1:] != ("default",) and path[-2:-1] != ("choices",):
        return False
    for part in path[: -1 if path[-1] == "default" else -2]:
        data = data[part]
    choices = data.get("choices")
    has_words = isinstance(choices, list) and any(isinstance(choice, str) for choice in choices)
    return bool(data.get("type", "string" if has_words else "") == "string")


def _respelled(document: Document, read: Callable[[Path, object, str], object]) -> Document:
    def visit(value: Any, path: Path) -> Any:
        if isinstance(value, dict):
            return {key: visit(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [visit(item, (*path, index)) for index, item in enumerate(value)]
        text = None if isinstance(value, str) else document.spellings.get(path)
        return value if text is None else read(path, value, text)

    return replace(document, data=visit(document.data, ()))
