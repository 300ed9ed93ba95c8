"""The day fields of six- and seven-field expressions, where Quartz and Spring disagree."""

from dataclasses import replace
from typing import Literal

from tickwork.schedules.days import DaysOfWeek
from tickwork.schedules.english import WEEKDAY_NAMES
from tickwork.schedules.errors import ScheduleError, quote
from tickwork.schedules.fields import DAY_OF_WEEK, Field, numbered, read_days_of_week
from tickwork.schedules.words import weekdays_in_words

Dialect = Literal["quartz", "spring"]

NUMBERINGS: dict[Dialect, Field] = {
    "quartz": replace(
        DAY_OF_WEEK,
        lowest=1,
        names=numbered(WEEKDAY_NAMES, 1),
        mends={0: "in Quartz, Sunday is 1"},
    ),
    # Spring takes 0 for Sunday too, but its week, and so its `*/2`, starts on Monday.
    "spring": replace(
        DAY_OF_WEEK, names=numbered(WEEKDAY_NAMES[1:] + WEEKDAY_NAMES[:1], 1), star_from=1
    ),
}
UNRESTRICTED = ("*", "?")


def check_dialect(dialect: str | None) -> None:
    if dialect is not None and dialect not in NUMBERINGS:
        raise ScheduleError(f"unknown dialect {quote(dialect)}; use quartz or spring", "dialect")


def read_in_dialect(day_of_month: str, day_of_week: str, dialect: Dialect | None) -> DaysOfWeek:
    """Read the day of week; without a dialect, only if the choice would make no difference."""
    days = _read(day_of_week, dialect) if dialect else _agreed(day_of_week)
    if dialect != "spring" and day_of_month not in UNRESTRICTED and day_of_week not in UNRESTRICTED:
        raise ScheduleError(
            "day of month and day of week are both restricted: Quartz refuses that, and Spring "
            "runs only on days that match both; put ? in one of them, or set the dialect to spring"
        )
    return days


def _read(text: str, dialect: Dialect) -> DaysOfWeek:
    if dialect == "quartz" and text.upper() == "L":
        text = "SAT"  # The last day of Quartz's week.
    return read_days_of_week(text, NUMBERINGS[dialect])


def _agreed(text: str) -> DaysOfWeek:
    quartz, spring = _reading(text, "quartz"), _reading(text, "spring")
    if isinstance(quartz, ScheduleError) and isinstance(spring, ScheduleError):
        raise spring
    if isinstance(quartz, DaysOfWeek) and quartz == spring:
        if "/" not in text or quartz.is_every_day:
            return quartz
        problem = "has a step, and Quartz and Spring do not count all weekday steps alike"
    else:
        problem = f"is {_meaning(quartz)} in Quartz but {_meaning(spring)} in Spring"
    raise DAY_OF_WEEK.error(
        f"{quote(text)} {problem}; set the dialect to quartz or spring, "
        "or name the days, as in MON,WED"
    )


def _reading(text: str, dialect: Dialect) -> DaysOfWeek | ScheduleError:
    try:
        return _read(text, dialect)
    except ScheduleError as error:
        return error


def _meaning(reading: DaysOfWeek | ScheduleError) -> str:
    return "invalid" if isinstance(reading, ScheduleError) else weekdays_in_words(reading)
