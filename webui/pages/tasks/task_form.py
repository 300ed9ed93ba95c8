"""Between a task's definition and the texts of its form."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tickwork.common.errors import Invalid
from tickwork.schedules import ScheduleError, load_zone
from tickwork.spec.run_options import ROUTINES
from tickwork.spec.task import SCHEDULE_KINDS, TaskSpec, read_task
from tickwork.spec.values import validate
from webui.pages.forms.controls import Control
from webui.pages.forms.notation import JSON_BODY, write_instant
from webui.pages.tasks import broadcast_controls
from webui.pages.tasks.routine_controls import BODY_FORMAT, PARTS, place_of
from webui.pages.tasks.task_controls import FIELDS, ROUTINE, SCHEDULE

DEFAULTS = TaskSpec.model_construct(name="")
ROUTINE_KINDS = (*ROUTINES, "steps", "ping")

_SURROUNDINGS = ("bundle", "setup", "image", "registry_login")

# The controls that go with each position of the form's two switches. The others are hidden.
SWITCHED = {
    ROUTINE.name: {
        "upload": {"args", "interpreter", *_SURROUNDINGS},
        "script": {"script", "args", "interpreter", *_SURROUNDINGS},
        "command": {"command", "shell", *_SURROUNDINGS},
        **{kind: {kind, *(each.name for each in part.controls)} for kind, part in PARTS.items()},
        "steps": {"steps", "defaults", *_SURROUNDINGS},
    },
    SCHEDULE.name: {"cron": {"cron", "dialect"}, "every": {"every"}, "at": {"at"}, "none": set()},
}
# Once its switch has chosen one of these, it cannot be left out.
NEEDED = {
    "script": "Choose a script.",
    "command": "Give a command.",
    "http_url": "Give a URL.",
    "sql_connection": "Give the name of the secret that holds the database's URL.",
    "sql_statements": "Give a statement.",
    "celery_broker": "Give the name of the secret that holds the broker's URL.",
    "celery_task": "Give the task's name.",
    "steps": "Give the steps.",
    "cron": "Give a cron expression, such as */5 * * * * for every five minutes.",
    "every": "Give a period, such as 10m.",
    "at": "Give a date and a time.",
}


def texts_of(spec: TaskSpec) -> dict[str, str]:
    kinds = (kind for kind in SCHEDULE_KINDS if getattr(spec, kind) is not None)
    routines = (kind for kind in ROUTINE_KINDS if getattr(spec, kind) is not None)
    return {
        **{control.name: _text_of(control, spec) for control in FIELDS},
        ROUTINE.name: next(routines, "command"),
        SCHEDULE.name: next(kinds, "none"),
    }


def _stored_value(control: Control, spec: TaskSpec) -> Any:
    if control is BODY_FORMAT:
        return "json" if spec.http and not isinstance(spec.http.body, str | None) else "text"
    if control in broadcast_controls.OF_ROLLING:
        return broadcast_controls.part_of(spec.broadcast, control)
    if not (place := place_of(control.name)):
        return getattr(spec, control.name)
    kind, field = place
    return getattr(getattr(spec, kind) or PARTS[kind].model.model_construct(), field, None)


def _text_of(control: Control, spec: TaskSpec) -> str:
    value = _stored_value(control, spec)
    if isinstance(value, datetime):
        try:
            return write_instant(value, load_zone(spec.timezone))
        except ScheduleError:  # A task whose zone is no longer known must still open.
            return value.isoformat(" ")
    return "" if value is None else control.notation.write(value)


def unusual_fields(spec: TaskSpec) -> list[Control]:
    """The controls of the fields that are not at their defaults."""
    always = {"ping_grace"} if spec.ping else set()
    return [
        each
        for each in FIELDS
        if each.name in always or _stored_value(each, spec) != _stored_value(each, DEFAULTS)
    ]


def read(texts: Mapping[str, str], stored: TaskSpec) -> tuple[dict[str, Any], dict[str, str]]:
    """Input for `TaskSpec`, and a problem for each control that could not be made into any."""
    data: dict[str, Any] = {}
    problems: dict[str, str] = {}
    hidden = _hidden_fields(texts, problems)
    for control in FIELDS:
        if control.name in texts and control.name not in hidden and control is not BODY_FORMAT:
            try:
                data[control.name] = _value_of(control, texts, stored)
            except ValueError as error:
                problems[control.name] = str(error)
    if (kind := texts.get(ROUTINE.name, "")) in PARTS:
        _assemble(kind, data, problems)
    problems |= broadcast_controls.assemble(data)
    return data, problems


def _assemble(kind: str, data: dict[str, Any], problems: dict[str, str]) -> None:
    """Make a built-in routine of its controls' values, or say which of them are at fault."""
    prefix = f"{kind}_"
    names = [name for name in data if name.startswith(prefix)]
    given = {name.removeprefix(prefix): data.pop(name) for name in names}
    try:
        # `validate` puts a problem of the whole routine under "body", so the real one stays out.
        validate(PARTS[kind].model, {name: given[name] for name in given.keys() - {"body"}})
    except Invalid as refusal:
        for field, problem in refusal.problems.items():
            problems.setdefault(kind if field == "body" else prefix + field, problem)
    if not any(name.startswith(kind) for name in problems):
        data[kind] = given


def check(data: dict[str, Any], problems: dict[str, str]) -> TaskSpec:
    """Raise the form's own problems together with those that the core finds."""
    if problems and all(data.get(kind) is None for kind in ROUTINE_KINDS):
        # The routine's problem is known; a stand-in keeps it from being reported twice.
        data = data | {"script": "stand-in", "defaults": None}
    try:
        spec, _ = read_task(data)
    except Invalid as refusal:
        raise Invalid(refusal.problems | problems) from None
    if problems:
        raise Invalid(problems)
    return spec


def by_control(problems: Mapping[str, str], texts: Mapping[str, str]) -> dict[str, str]:
    """Move the problem of a missing secret to the routine's control that names it, if one does."""
    found, kind = dict(problems), texts.get(ROUTINE.name, "")
    for name in PARTS[kind].secret_controls if kind in PARTS else ():
        if repr(texts.get(name, "").strip()) in found.get("secrets", ""):
            found[name] = found.pop("secrets")
    return found


def unsent(texts: Mapping[str, str], stored: TaskSpec) -> dict[str, Any]:
    """The stored fields that the form says nothing of. A save keeps them."""
    spoken_of = {*texts, *PARTS, *_hidden_fields(texts, {})}
    return {field: value for field, value in stored if field not in spoken_of}


def _hidden_fields(texts: Mapping[str, str], problems: dict[str, str]) -> set[str]:
    hidden: set[str] = set()
    for switch, positions in SWITCHED.items():
        if (shown := positions.get(texts.get(switch, ""))) is None:
            problems[switch] = "Choose one of these."
        else:
            hidden |= set().union(*positions.values()) - shown
    return hidden


def _value_of(control: Control, texts: Mapping[str, str], stored: TaskSpec) -> object:
    text, was = control.as_sent(texts[control.name]), _stored_value(control, stored)
    if control.name in NEEDED and not text.strip():
        raise ValueError(NEEDED[control.name])
    # A text box cannot hold every value exactly, so a value whose text is untouched is kept.
    is_untouched = text == control.as_sent(_text_of(control, stored))
    if is_untouched and not _is_read_anew(control, texts, stored):
        return was
    is_json = control.name == "http_body" and texts.get(BODY_FORMAT.name) == "json"
    if text and (value := (JSON_BODY if is_json else control.notation).read(text)) != "":
        return value
    return None if control.name == "concurrency" else _stored_value(control, DEFAULTS)


def _is_read_anew(control: Control, texts: Mapping[str, str], stored: TaskSpec) -> bool:
    """Whether a change to another control has given this one's text a new meaning."""
    if control.name == "http_body":
        return bool(texts.get(BODY_FORMAT.name) != _stored_value(BODY_FORMAT, stored))
    is_time = isinstance(_stored_value(control, stored), datetime)
    return is_time and texts.get("timezone") != stored.timezone
