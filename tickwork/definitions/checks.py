"""Every check of a file that needs no server. Each problem comes with the path of its value."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tickwork.common.errors import Invalid
from tickwork.common.suggestions import did_you_mean, with_guess
from tickwork.spec import workflow_text
from tickwork.spec.definition_file import DefinitionFile
from tickwork.spec.task import TaskInput, read_task
from tickwork.spec.values import validate
from tickwork.spec.yaml_text import Path

Problem = tuple[Path, str]

_MAPPING = "Give `name: value` pairs, with a space after each colon."
_PLAINER = {
    "missing": "This field is required.",
    "string_type": "Give text. Put it in quotes if it looks like something else.",
    "list_type": "Give a list, such as [a, b].",
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
}
# What other schedulers call these, where no spelling is near.
_OTHER_NAMES = {
    "schedule": "cron",
    "cmd": "command",
    "run": "command",
    "tz": "timezone",
    "environment": "env",
    "cwd": "workdir",
    "depends_on": "after",
    "needs": "after",
    "jobs": "tasks",
}


def problems_of(data: dict[str, Any]) -> Iterator[Problem]:
    unreadable = list(_unreadable(data))
    yield from unreadable
    at_fault = {path[:2] for path, _ in unreadable}
    if ("tasks",) in at_fault:
        return
    for index, task in enumerate(data.get("tasks", [])):
        try:
            if ("tasks", index) not in at_fault:
                read_task(task)
        except Invalid as refusal:
            for field, problem in refusal.problems.items():
                path, said = within_task(task, field, problem)
                yield ("tasks", index, *path), said


def within_task(task: dict[str, Any], field: str, problem: str) -> Problem:
    """Narrow a problem of a readable task's `steps` down to one step."""
    if field != "steps":
        return (field,), problem
    steps = validate(TaskInput, task).steps or []
    path = ("steps", *workflow_text.path_of(problem, steps))
    # The path names the step, and often the field.
    said = re.sub(rf"^Step '.+?': ({path[-1]}: )?", "", problem)
    said = said[0].upper() + said[1:]
    return path, with_guess(said, lambda kind: [s.name for s in steps] if kind == "step" else [])


def _unreadable(data: dict[str, Any]) -> Iterator[Problem]:
    try:
        DefinitionFile.model_validate(data)
    except ValidationError as refusal:
        for error in refusal.errors(include_url=False):
            yield tuple(part for part in error["loc"] if part != "[key]"), _message(error)


def _message(error: ErrorDetails) -> str:
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "extra_forbidden":
            field, known = str(error["loc"][-1]), _model_at(error["loc"][:-1]).model_fields
            if len(error["loc"]) == 1 and field in TaskInput.model_fields:
                return "This is a field of a task, and a task belongs under `tasks:`."
            meant = _OTHER_NAMES.get(field)
            guess = f" Did you mean {meant}?" if meant in known else did_you_mean(field, known)
            return f"Unknown field.{guess}"
        case "literal_error":
            choices = re.findall(r"'(.+?)'", error["ctx"]["expected"])
            return f"Choose from: {', '.join(choices)}.{did_you_mean(str(error['input']), choices)}"
        case kind:
            return _PLAINER.get(kind, f"{error['msg']}.")


def _model_at(path: Path) -> type[BaseModel]:
    model: type[BaseModel] = DefinitionFile
    is_key = False  # Of a mapping such as `params`, where it may look like a field's name.
    for part in path:
        if isinstance(part, str) and not is_key:
            annotation = model.model_fields[part].annotation
            model = next(_models_in(annotation))
            is_key = getattr(annotation, "__origin__", None) is dict
        else:
            is_key = False
    return model


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
