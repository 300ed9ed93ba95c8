"""Definitions that a later release has saved, with a field or a value that this one does not know.

They can be shown, and their runs ended. To plan or start one is left to a node that knows them.
"""

import json
import logging
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from tickwork.common.errors import Conflict

logger = logging.getLogger(__name__)

M = TypeVar("M", bound=BaseModel)

# Those that this process has seen. Its queries skip them, so they block no other work.
_avoided: set[int] = set()


class StoredDefinition(Protocol):
    @property
    def pk(self) -> int: ...

    @property
    def task_name(self) -> str: ...

    @property
    def unknown_fields(self) -> tuple[str, ...]: ...


class Reading(NamedTuple, Generic[M]):
    known: M
    unknown_fields: tuple[str, ...] = ()


class UnsupportedDefinition(Conflict):
    """This Tickwork would ignore, or lose, a part of the definition."""


def read(model: type[M], stored: str) -> Reading[M]:
    unknown: set[str] = set()
    while True:
        try:
            return Reading(model.model_validate_json(stored), tuple(sorted(unknown)))
        except ValidationError as error:
            data = json.loads(stored)
            # One round for each depth: without a value, what held it may be invalid in turn.
            for place in sorted((each["loc"] for each in error.errors()), key=len, reverse=True):
                if _remove(data, place):
                    unknown.add(str(place[0]))
            if data == json.loads(stored):
                raise
            stored = json.dumps(data)


def _remove(data: Any, place: tuple[int | str, ...]) -> bool:
    """Remove the innermost field that exists on the way to this place."""
    innermost = None
    for key in place:
        if isinstance(data, dict) and key in data:
            innermost, data = (data, key), data[key]
        elif isinstance(data, list) and isinstance(key, int):
            data = data[key]
    if innermost:
        del innermost[0][innermost[1]]
    return innermost is not None


def explain(definition: StoredDefinition) -> str:
    """Empty if all of it is known."""
    if fields := definition.unknown_fields:
        return f"a later Tickwork defined its {', '.join(fields)}"
    return ""


def is_known(definition: StoredDefinition) -> bool:
    """If it is not, it is avoided from now on."""
    if (why := explain(definition)) and definition.pk not in _avoided:
        _avoided.add(definition.pk)
        name = definition.task_name or "A one-off run"
        logger.warning("%s is left to upgraded nodes: %s", name, why)
    return not why


def require_known(*definitions: StoredDefinition) -> None:
    if unknown := [definition for definition in definitions if not is_known(definition)]:
        raise UnsupportedDefinition(f"Upgrade this node: {explain(unknown[0])}.")


def avoided() -> list[int]:
    return list(_avoided)
