"""Edits of a list of steps as it was written, which may be unfinished or wrong.

Each gives a new list, and leaves its argument as it is.
"""

import re
from collections.abc import Callable, Collection
from itertools import count
from typing import Any

from tickwork.spec.references import Reference
from tickwork.spec.variables import input_variable

Fields = dict[str, Any]


def earlier_names(step: Fields) -> list[Any]:
    after = step.get("after") or []
    return after if isinstance(after, list) else [after]


def add(steps: list[Fields], after: str | None) -> list[Fields]:
    # A name that is only referred to would bring arrows that nobody asked for.
    taken = [name for step in steps for name in (step.get("name"), *earlier_names(step))]
    name = next(name for number in count(len(steps) + 1) if (name := f"step-{number}") not in taken)
    return [*steps, _with_after({"name": name}, [after] if after else [])]


def remove(steps: list[Fields], index: int) -> list[Fields]:
    """What uses its outputs is left as it is, to show as a problem."""
    others, name = [*steps[:index], *steps[index + 1 :]], steps[index].get("name")
    return others if is_taken(others, name) else [_without(step, name) for step in others]


def connect(steps: list[Fields], index: int, earlier: str) -> list[Fields]:
    names = earlier_names(steps[index])
    if earlier in names:
        return steps
    return replace(steps, index, _with_after(steps[index], [*names, earlier]))


def disconnect(steps: list[Fields], index: int, earlier: str) -> list[Fields]:
    return replace(steps, index, _without(steps[index], earlier))


def replace(steps: list[Fields], index: int, step: Fields) -> list[Fields]:
    return [*steps[:index], step, *steps[index + 1 :]]


def is_taken(steps: list[Fields], name: object) -> bool:
    return any(step.get("name") == name for step in steps)


def _without(step: Fields, earlier: object) -> Fields:
    names = earlier_names(step)
    return _with_after(step, [n for n in names if n != earlier]) if earlier in names else step


def _with_after(step: Fields, names: list[Any]) -> Fields:
    return {**step, "after": names} if names else {k: v for k, v in step.items() if k != "after"}


def follow_rename(steps: list[Fields], old: str, new: str, params: Collection[str]) -> list[Fields]:
    """Make all that named the step `old` name `new`. `params` are the workflow's."""

    def renamed(text: str) -> str:
        reference = Reference.read(text.strip(), params)
        return f"{new}.{reference.name}" if reference.step == old else text

    variable = re.compile(rf"\b{input_variable(old)}__")
    folder = re.compile(rf"""(\bTICKWORK_INPUTS[}}"]*/){re.escape(old)}(?![\w.-])""")

    def with_inputs(text: str) -> str:
        return folder.sub(rf"\g<1>{new}", variable.sub(f"{input_variable(new)}__", text))

    def follow(step: Fields) -> Fields:
        if old in (names := earlier_names(step)):
            step = _in_texts(step, with_inputs) | {"after": [new if n == old else n for n in names]}
        return {field: _in_references(field, value, renamed) for field, value in step.items()}

    return list(map(follow, steps))


def _in_references(field: str, value: Any, renamed: Callable[[str], str]) -> Any:
    match field, value:
        case "for_each", str():
            return renamed(value)
        case "if", dict():
            return {
                renamed(key): _in_references("if", each, renamed) for key, each in value.items()
            }
        case "if", list():
            return [_in_references("if", each, renamed) for each in value]
        case "approval", {"message": str(message)}:
            placeholder = r"(?<=\$\{)(?<!\$\$\{)[^{}]*(?=\})"
            return value | {"message": re.sub(placeholder, lambda at: renamed(at[0]), message)}
    return value


def _in_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _in_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_in_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
