"""Small helpers for the sentences that people read."""

from datetime import datetime, timedelta, timezone


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(instant: datetime) -> str:
    """`reports.local_times` knows a time by this form."""
    return f"{instant.astimezone(timezone.utc):%Y-%m-%d %H:%M:%S} UTC"


def roughly(length: timedelta) -> str:
    from tickwork.schedules import format_duration  # An agent has this module, but not that one.

    return format_duration(max(1, round(length.total_seconds())))


def shortened(text: str, most: int) -> str:
    """On one line. Generated names tend to differ at their ends, so the middle goes."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 8]}…{text[-7:]}"


def name_of_run(run_id: int, step: str) -> str:
    return f"step {step}" if step else f"run {run_id}"
