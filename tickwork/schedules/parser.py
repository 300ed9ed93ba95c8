"""From the text of a whole cron expression to its pattern."""

import re
from functools import lru_cache

from tickwork.schedules import fields
from tickwork.schedules.days import ALL_YEARS, Dates
from tickwork.schedules.dialects import Dialect, check_dialect, read_in_dialect
from tickwork.schedules.errors import ScheduleError, closest, quote
from tickwork.schedules.pattern import Pattern, Times

MAX_LENGTH = 1_000
MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
LAYOUT = (
    "write 5 fields (minute, hour, day of month, month, day of week), "
    "6 with the second first, or 7 with the year last"
)


# The planner reads the same expressions over and over. Patterns are shared: never change one.
@lru_cache(maxsize=4_096)
def parse(expression: str, dialect: Dialect | None) -> Pattern:
    check_dialect(dialect)
    if len(expression) > MAX_LENGTH:
        raise ScheduleError(f"the expression is longer than {MAX_LENGTH:,} characters")
    words = expression.split()
    if not words:
        raise ScheduleError(f"the expression is empty; {LAYOUT}")
    if words[0].startswith("@"):
        words = _expand_macro(*words)
    try:
        return _read(words, dialect)
    except ScheduleError as error:
        if not _ends_in_command(words):
            raise
        raise ScheduleError(f"{error}; {_leave_out_command(words[5])}") from None


def _expand_macro(macro: str, *rest: str) -> list[str]:
    name = macro.lower()
    if name == "@reboot":
        raise ScheduleError("@reboot is not a time; write `on: [boot]` instead")
    if name == "@every":
        raise ScheduleError("@every is not cron; give the task an `every` period instead")
    if name not in MACROS:
        guess = closest(name, MACROS)
        mend = f"did you mean {guess}?" if guess else f"use one of {', '.join(MACROS)}"
        raise ScheduleError(f"unknown macro {quote(macro)}; {mend}")
    if rest:
        raise ScheduleError(f"{name} stands alone; {_leave_out_command(rest[0])}")
    return MACROS[name].split()


def _read(words: list[str], dialect: Dialect | None) -> Pattern:
    if not 5 <= len(words) <= 7:
        found = "1 field" if len(words) == 1 else f"{len(words)} fields"
        raise ScheduleError(f"found {found}; {LAYOUT}")
    is_debian = len(words) == 5
    second, minute, hour, day, month, weekday, *year = ["0", *words] if is_debian else words
    times = Times(
        seconds=fields.SECOND.values(second),
        minutes=fields.MINUTE.values(minute),
        hours=fields.HOUR.values(hour),
    )
    dates = Dates(
        days_of_month=fields.read_days_of_month(day),
        months=fields.MONTH.values(month),
        days_of_week=(
            fields.read_days_of_week(weekday, fields.DAY_OF_WEEK)
            if is_debian
            else read_in_dialect(day, weekday, dialect)
        ),
        years=ALL_YEARS if year in ([], ["*"]) else fields.YEAR.values(year[0]),
        either_day_field=is_debian and day[0] not in "*?" and weekday[0] not in "*?",
    )
    if not dates.any_exists():
        raise _never_fires(day, month, weekday, *year)
    return Pattern(times, dates, follows_elapsed_time="*" in (minute[0], hour[0]))


def _never_fires(*texts: str) -> ScheduleError:
    named = zip(("day of month", "month", "day of week", "year"), texts, strict=False)
    demands = [f"{name} {quote(text)}" for name, text in named if text not in ("*", "?")]
    return ScheduleError(f"the expression never fires: no date has {' and '.join(demands)}")


def _ends_in_command(words: list[str]) -> bool:
    """Whether this looks like a crontab line: five good fields, then nothing like a weekday."""
    if len(words) <= 5:
        return False
    try:
        _read(words[:5], None)
    except ScheduleError:
        return False
    names = re.findall("[A-Z]{2,}", words[5].upper())
    return any(not closest(name, fields.DAY_OF_WEEK.names) for name in names)


def _leave_out_command(word: str) -> str:
    return f"if {quote(word)} starts a command, leave the command out of the schedule"
