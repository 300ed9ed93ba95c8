"""The error for a schedule that cannot be used, and the parts of its messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

TaskField = Literal["cron", "timezone", "dialect"]

LONGEST_QUOTE = 40


class ScheduleError(ValueError):
    """The message is for people; `field` is the task field to show it on."""

    def __init__(self, message: str, field: TaskField = "cron") -> None:
        super().__init__(message)
        self.field = field


def shorten(text: str) -> str:
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."


def quote(text: str) -> str:
    """Users' text, fit for a one-line message: short, with control characters escaped."""
    return repr(shorten(text))


def closest(word: str, choices: Iterable[str], likeness: float = 0.65) -> str | None:
    """The choice that `word` is probably a misspelling of."""
    matches = get_close_matches(shorten(word), choices, n=1, cutoff=likeness)
    return matches[0] if matches else None
