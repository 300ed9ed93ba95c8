"""Sentences are written and stored with times in UTC. A page shows them in its viewer's zone."""

import re
from datetime import datetime

from django.utils import timezone

_MOMENT = re.compile(r"\b(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC\b", re.ASCII)


def with_local_times(sentence: str) -> str:
    """Rewrite each `words.moment` in the current zone, which outside a page is UTC."""
    return _MOMENT.sub(_local_time, sentence)


def _local_time(written: re.Match[str]) -> str:
    try:
        local = timezone.localtime(datetime.fromisoformat(f"{written[1]}Z"))
    except (ValueError, OverflowError):  # Somebody's own text, which only looks like a time.
        return written[0]
    return f"{local:%Y-%m-%d %H:%M:%S} {timezone.get_current_timezone_name()}"
