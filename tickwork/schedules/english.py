"""Small pieces of English. The names are spelt out because `calendar` follows the locale."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from itertools import groupby, pairwise

WEEKDAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
PERIOD_UNITS = {
    "day": timedelta(days=1),
    "hour": timedelta(hours=1),
    "minute": timedelta(minutes=1),
    "second": timedelta(seconds=1),
}


def join(phrases: Iterable[str], conjunction: str = "and") -> str:
    *others, last = phrases
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def ordinal(number: int) -> str:
    suffixes = {} if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{suffixes.get(number % 10, 'th')}"


def multiple(count: int, unit: str) -> str:
    """What follows "every": "minute", or "5 minutes"."""
    return unit if count == 1 else f"{count} {unit}s"


def runs(values: Iterable[int]) -> list[list[int]]:
    """The values in order, split wherever one is left out."""
    groups = groupby(enumerate(sorted(values)), key=lambda pair: pair[1] - pair[0])
    return [[value for _, value in group] for _, group in groups]


def ranges(values: Iterable[int], name: Callable[[int], str] = str) -> list[str]:
    """A phrase for each value, with three or more in a row shortened to "1 to 3"."""
    phrases: list[str] = []
    for run in runs(values):
        phrases += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return phrases


def common_step(values: Sequence[int]) -> int | None:
    """The distance between neighbours, if it is always the same."""
    steps = {later - earlier for earlier, later in pairwise(values)}
    return steps.pop() if len(steps) == 1 else None


def clock_time(hour: int, minute: int, second: int, *, with_seconds: bool) -> str:
    return f"{hour:02}:{minute:02}" + (f":{second:02}" if with_seconds else "")


def instant_in_words(instant: datetime) -> str:
    time = clock_time(instant.hour, instant.minute, instant.second, with_seconds=instant.second > 0)
    date = f"{instant.day} {MONTH_NAMES[instant.month - 1]} {instant.year}"
    return f"{date} at {time} {instant.tzname()}"


def period_in_words(period: timedelta) -> str:
    for unit, length in PERIOD_UNITS.items():
        if not period % length:
            return multiple(period // length, unit)
    return f"{period.total_seconds():f}".rstrip("0") + " seconds"
