"""Reading YAML's numbers and booleans as the text that their author meant, where they are text."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from tickwork.core.specs.definition_file import DefinitionFile
from tickwork.core.specs.yaml_text import Document, Path


def as_meant(document: Document) -> Document:
    document = _respelled(document, _loses_its_spelling)
    try:
        DefinitionFile.model_validate(document.data)
    except ValidationError as refusal:
        # `command: true`, `env: {DEBUG: true}`, `args: 7`: the models know where text belongs.
        errors = refusal.errors(include_url=False)
        wrong = {error["loc"] for error in errors if error["type"] in ("string_type", "list_type")}
        # A `null` that was written out could mean either, so that stays an error.
        return _respelled(
            document, lambda path, value, text: path in wrong and not (value is None and text)
        )
    return document


def _loses_its_spelling(path: Path, value: object, text: str) -> bool:
    """For the places that take both text and numbers. A numeric field reads such text too."""
    if value is None or isinstance(value, bool):
        return False
    # A parameter reaches its process as text, so `1.10` must not become `1.1`.
    is_parameter = "params" in path[2:5:2]
    return str(value) != text if is_parameter else bool(re.fullmatch(r"0[0-9]+", text))


def _respelled(document: Document, is_text: Callable[[Path, object, str], bool]) -> Document:
    def visit(value: Any, path: Path) -> Any:
        if isinstance(value, dict):
            return {key: visit(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [visit(item, (*path, index)) for index, item in enumerate(value)]
        text = None if isinstance(value, str) else document.spellings.get(path)
        return text if text is not None and is_text(path, value, text) else value

    return replace(document, data=visit(document.data, ()))
