"""Between a step as it is written, right or wrong, and the texts of its controls."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tickwork.common.errors import Invalid
from tickwork.spec import steps as graph
from tickwork.spec.params import as_text
from tickwork.spec.step_edits import Fields
from tickwork.spec.steps import Step
from tickwork.spec.task import TaskSpec
from tickwork.spec.values import validate
from tickwork.spec.yaml_text import write_inline
from webui.pages.forms.notation import JSON_BODY
from webui.pages.tasks import task_form
from webui.pages.tasks.routine_controls import BODY_FORMAT
from webui.pages.tasks.workflow.step_controls import (
    CONTROLS,
    KIND,
    KINDS,
    OPTIONS,
    PLACES,
    USUAL,
    kinds_with,
)

_WITH_PARTS = {field for field, part in PLACES.values() if part}


def kind_of(step: Fields) -> str:
    return next((kind for kind in KINDS if step.get(kind) is not None), "command")


def texts_of(step: Fields) -> dict[str, str]:
    """Only of the fields that the step gives itself."""
    texts = {KIND.name: kind_of(step)}
    for name, (field, part) in PLACES.items():
        if (value := _parts(step, field).get(part) if part else step.get(field)) is not None:
            texts[name] = _text(name, value)
    if not isinstance(_parts(step, "http").get("body"), str | None):
        texts[BODY_FORMAT.name] = "json"
    return {name: text for name, text in texts.items() if text != USUAL.get(name)}


def inherited_texts(workflow: TaskSpec) -> dict[str, str]:
    options = graph.inheritance(workflow, workflow.defaults)
    texts = task_form.texts_of(task_form.DEFAULTS.model_copy(update=options))
    return {name: texts[name] for name in OPTIONS}


def _parts(step: Fields, field: str) -> dict[str, Any]:
    if field == "http" and isinstance(step.get(field), str):
        return {"url": step[field]}
    return step[field] if isinstance(step.get(field), dict) else {}


def _text(name: str, value: object) -> str:
    if not isinstance(value, dict | list):
        return value if isinstance(value, str) else write_inline(value)
    if name == "broadcast":
        return "rolling"
    with suppress(TypeError, AttributeError, ValueError):  # It may be of any shape.
        if (write := CONTROLS[name].notation.write) is not str:
            return write(value).removesuffix("\n")
    return write_inline(value)


def change(step: Fields, typed: Mapping[str, str]) -> tuple[Fields, dict[str, str]]:
    """The step with what was typed, and a problem for each text that gives no value.

    A value that is wrong is written all the same: the checks of the steps then find it.
    """
    was = texts_of(step)
    typed = {name: CONTROLS[name].as_sent(typed[name]) for name in CONTROLS if name in typed}
    texts, step, refused = was | typed, copy.deepcopy(step), {}
    changed = [name for name in typed if typed[name] != was.get(name, "")]
    if BODY_FORMAT.name in changed:
        changed.append("http_body")
    if (kind := texts[KIND.name]) not in KINDS:
        return step, {KIND.name: "Choose one of these."}
    if KIND.name in typed:
        changed = [name for name in changed if kind in kinds_with(name)]
    if kind != was[KIND.name]:
        step = {field: value for field, value in step.items() if kind in kinds_with(field)}
    for name in filter(PLACES.__contains__, changed):
        try:
            _set(step, name, texts)
        except ValueError as error:
            refused[name] = str(error)
    if kind != "command":  # Nothing else tells which it is.
        step.setdefault(kind, {} if kind in _WITH_PARTS else "")
    return step, refused


def _set(step: Fields, name: str, texts: Mapping[str, str]) -> None:
    field, part = PLACES[name]
    is_rolling = texts.get("broadcast") == "rolling"
    if field == "broadcast" and part and not is_rolling:
        return
    is_json = name == "http_body" and texts.get(BODY_FORMAT.name) == "json"
    text, notation = texts.get(name, ""), JSON_BODY if is_json else CONTROLS[name].notation
    value: object = notation.read(text) if text.strip() else ""
    if name == "broadcast" and is_rolling:
        value = _parts(step, field) or {"at_once": 1}
    if name == "http_url" and isinstance(step.get(field), str):
        part = ""
    if part:
        step[field] = _parts(step, field)
    holder, key = (step[field], part) if part else (step, field)
    if value == "":
        holder.pop(key, None)
    else:
        holder[key] = value
        holder[key] = _as_written(value, _as_read(step, field, part))


def _as_read(step: Fields, field: str, part: str) -> object:
    try:
        read = validate(Step, {"name": "any", field: step[field]}).model_dump(mode="json")[field]
    except Invalid:
        return None
    return read.get(part) if part else read


def _as_written(typed: object, read: object) -> object:
    """A box gives only text, but a person writes `retries: 2`, and not `retries: '2'`."""
    if isinstance(read, float) and read.is_integer():
        read = int(read)
    match typed, read:
        case list(items), list(meant) if len(items) == len(meant):
            return list(map(_as_written, items, meant))
        case str(), list(meant):
            return meant
        case str(), int(number) | float(number) if as_text(number) == typed:
            return number
    return typed
