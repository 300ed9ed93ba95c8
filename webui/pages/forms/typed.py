"""Reading what was typed into a form, as input for the core."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from django.utils import timezone

from tickwork.common.errors import Invalid
from tickwork.common.typed_times import read_time
from tickwork.core.db.clock import database_now
from tickwork.schedules import load_zone
from tickwork.schedules.clock import Clock
from tickwork.spec.values import plausible_year
from webui.pages.forms.controls import Control
from webui.pages.forms.notation import Notation


def read_fields(controls: Iterable[Control], texts: Mapping[str, str]) -> dict[str, Any]:
    """The value of each control that is not empty. May raise `Invalid`."""
    values, problems = {}, {}
    for control in controls:
        text = control.as_sent(texts.get(control.name, ""))
        try:
            if text.strip():
                values[control.name] = control.notation.read(text)
        except ValueError as error:
            problems[control.name] = str(error)
    if problems:
        raise Invalid(problems)
    return values


def _read_time(text: str) -> datetime:
    if not (time := read_time(text, timezone.localdate(database_now()))):
        raise ValueError("Give a time such as 2030-01-31 09:30, or a date.")
    return plausible_year(time)


def read_local_time(text: str) -> datetime:
    """In the viewer's zone, unless it gives another. May raise ValueError."""
    return Clock(load_zone(timezone.get_current_timezone_name())).instant_of(_read_time(text))


LOCAL_TIME = Notation(read=read_local_time)
# For a field whose zone is its task's.
TASK_TIME = Notation(read=lambda text: text.strip() and _read_time(text))
