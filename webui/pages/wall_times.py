"""The text of a date-and-time field, which is in the viewer's zone."""

from collections.abc import Mapping
from datetime import datetime

from django.utils import timezone
from pydantic import TypeAdapter, ValidationError

from tickwork.core.errors import Invalid
from tickwork.core.values import YEARS, Instant
from tickwork.schedules import load_zone
from tickwork.schedules.clock import Clock

_INSTANT = TypeAdapter[datetime](Instant)


def write(instant: datetime) -> str:
    return f"{timezone.localtime(instant):%Y-%m-%dT%H:%M}"


def read(texts: Mapping[str, str], field: str) -> datetime:
    try:
        time = _INSTANT.validate_python(texts.get(field, ""))
    except ValidationError:
        raise Invalid({field: f"Give a date and time from {YEARS[0]} to {YEARS[-1]}."}) from None
    return Clock(load_zone(timezone.get_current_timezone_name())).instant_of(time)
