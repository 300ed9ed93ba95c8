"""Small helpers for the sentences that people read."""

import re
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from tickwork.schedules import format_duration

_MOMENT = re.compile(r"\b(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC\b", re.ASCII)


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(instant: datetime) -> str:
    """In UTC, as a sentence may be stored, and read by anyone. See `with_local_times`."""
    return f"{instant.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def with_local_times(sentence: str) -> str:
    """Each `moment` in it, in the zone of whoever views the page. Outside a page, that is UTC."""
    return _MOMENT.sub(_local_time, sentence)


def _local_time(written: re.Match[str]) -> str:
    try:
        local = timezone.localtime(datetime.fromisoformat(f"{written[1]}Z"))
    except (ValueError, OverflowError):  # Somebody's own text, which only looks like a time.
        return written[0]
    return f"{local:%Y-%m-%d %H:%M:%S} {timezone.get_current_timezone_name()}"


def roughly(length: timedelta) -> str:
    return format_duration(max(1, round(length.total_seconds())))


def name_of_run(run_id: int, step: str) -> str:
    return f"step {step}" if step else f"run {run_id}"
