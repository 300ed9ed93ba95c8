"""Reading what was typed into a form, as input for the core."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from django.utils import timezone

from tickwork.core.errors import Invalid
from tickwork.core.values import YEARS
from tickwork.schedules import load_zone
from tickwork.schedules.clock import Clock
from webui.pages.controls import Control
from webui.pages.notation import Notation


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


def _read_local_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError("Give a time such as 2030-01-31 09:30, or a date.") from None
    if time.year not in YEARS:
        raise ValueError(f"The year must be from {YEARS[0]} to {YEARS[-1]}.")
    return Clock(load_zone(timezone.get_current_timezone_name())).instant_of(time)


# In the viewer's zone, unless it has an offset.
LOCAL_TIME = Notation(read=_read_local_time)
