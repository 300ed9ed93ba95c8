"""Between a task's definition and the texts of its form."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tickwork.core.run_options import ROUTINES
from tickwork.core.spec import SCHEDULE_KINDS, TaskSpec
from tickwork.schedules import ScheduleError, load_zone
from webui.pages.controls import Control
from webui.pages.notation import write_instant
from webui.pages.task_controls import FIELDS, ROUTINE, SCHEDULE

DEFAULTS = TaskSpec.model_construct(name="")
ROUTINE_KINDS = (*ROUTINES, "steps")

# The fields that go with each position of the form's two switches. The others are hidden.
SWITCHED = {
    ROUTINE.name: {
        "upload": {"args", "interpreter"},
        "script": {"script", "args", "interpreter"},
        "command": {"command"},
        "http": {"http"},
        "sql": {"sql"},
        "celery": {"celery"},
        "steps": {"steps", "defaults"},
    },
    SCHEDULE.name: {"cron": {"cron", "dialect"}, "every": {"every"}, "at": {"at"}, "none": set()},
}
# Once its switch has chosen one of these, it cannot be left out.
NEEDED = {
    "script": "Choose a script.",
    "command": "Give a command.",
    "http": "Give a request.",
    "sql": "Give a connection and its statements.",
    "celery": "Give a broker and a task.",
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


def _text_of(control: Control, spec: TaskSpec) -> str:
    value = getattr(spec, control.name)
    if isinstance(value, datetime):
        try:
            return write_instant(value, load_zone(spec.timezone))
        except ScheduleError:  # A task whose zone is no longer known must still open.
            return value.isoformat(" ")
    return "" if value is None else control.notation.write(value)


def unusual_fields(spec: TaskSpec) -> list[Control]:
    """The controls of the fields that are not at their defaults."""
    return [each for each in FIELDS if getattr(spec, each.name) != getattr(DEFAULTS, each.name)]


def read(texts: Mapping[str, str], stored: TaskSpec) -> tuple[dict[str, Any], dict[str, str]]:
    """Input for `core.spec`, and a problem for each field that could not be made into any."""
    data: dict[str, Any] = {}
    problems: dict[str, str] = {}
    hidden = _hidden_fields(texts, problems)
    for control in FIELDS:
        if control.name in texts and control.name not in hidden:
            try:
                data[control.name] = _value_of(control, texts, stored)
            except ValueError as error:
                problems[control.name] = str(error)
    return data, problems


def unsent(texts: Mapping[str, str], stored: TaskSpec) -> dict[str, Any]:
    """The stored fields that the form says nothing of. A save keeps them."""
    hidden = _hidden_fields(texts, {})
    return {field: value for field, value in stored if field not in texts and field not in hidden}


def _hidden_fields(texts: Mapping[str, str], problems: dict[str, str]) -> set[str]:
    hidden: set[str] = set()
    for switch, positions in SWITCHED.items():
        if (shown := positions.get(texts.get(switch, ""))) is None:
            problems[switch] = "Choose one of these."
        else:
            hidden |= set().union(*positions.values()) - shown
    return hidden


def _value_of(control: Control, texts: Mapping[str, str], stored: TaskSpec) -> object:
    text, was = control.as_sent(texts[control.name]), getattr(stored, control.name)
    if control.name in NEEDED and not text.strip():
        raise ValueError(NEEDED[control.name])
    # A text box cannot hold every value exactly, so a value whose text is untouched is kept.
    # A time of day, though, is read anew when the zone changes.
    is_moved = isinstance(was, datetime) and texts.get("timezone") != stored.timezone
    if text == control.as_sent(_text_of(control, stored)) and not is_moved:
        return was
    if (value := control.notation.read(text)) != "":
        return value
    return None if control.name == "concurrency" else getattr(DEFAULTS, control.name)
