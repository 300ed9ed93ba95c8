"""A cron pattern in English. It is worked out from the values, so it says what really happens."""

from collections.abc import Sequence
from itertools import product

from tickwork.schedules.days import ALL_YEARS, Dates, DaysOfMonth, DaysOfWeek, Month
from tickwork.schedules.english import (
    MONTH_NAMES,
    WEEKDAY_NAMES,
    clock_time,
    common_step,
    join,
    multiple,
    ordinal,
    ranges,
    runs,
)
from tickwork.schedules.pattern import Pattern, Times

SHORT_LIST = 5
SHORTEST_MONTH = Month(first_weekday=0, length=28)
POSITIONS = ("first", "second", "third", "fourth", "fifth")


def describe(pattern: Pattern) -> str:
    times, dates = pattern.times, pattern.dates
    days = _days(dates)
    if not days and len(times.hours) < 24:
        days = " every day" if _is_listed(times) else ", every day"
    text = _times(times) + days + _years(dates.years)
    return text[0].upper() + text[1:]


def weekdays_in_words(days: DaysOfWeek) -> str:
    return join([*_weekly(days), *_monthly(days)])


def _is_listed(times: Times) -> bool:
    """Whether naming each time of day is the clearest way to put it."""
    once_an_hour = len(times) == len(times.hours)
    return len(times) <= SHORT_LIST or (once_an_hour and not common_step(times.hours))


def _times(times: Times) -> str:
    hours, minutes, seconds = times.hours, times.minutes, times.seconds

    def clock(hour: int, minute: int, second: int) -> str:
        return clock_time(hour, minute, second, with_seconds=any(seconds))

    def extent(hours: Sequence[int]) -> str:
        first, last = (clock(hours[end], minutes[end], seconds[end]) for end in (0, -1))
        return f"from {first} to {last}"

    if _is_listed(times):
        return "at " + join(clock(*time) for time in product(hours, minutes, seconds))
    if len(hours) == 24:
        return _within_hours(minutes, seconds, "every hour")
    if len(times) == len(hours):
        return f"every {multiple(hours[1] - hours[0], 'hour')} {extent(hours)}"
    if len(times) == len(minutes) and (step := common_step(minutes)):
        return f"every {multiple(step, 'minute')} {extent(hours)}"
    if len(runs(hours)) > 3:
        which = f"hours {join(ranges(hours))}"
        phrase = _within_hours(minutes, seconds, which)
        return phrase if phrase.endswith(which) else f"{phrase} during {which}"
    return f"{_within_hours(minutes, seconds, 'each hour')} {join(map(extent, runs(hours)))}"


def _within_hours(minutes: Sequence[int], seconds: Sequence[int], hours: str) -> str:
    """Names `hours` only where the rhythm is uneven and restarts with each hour."""
    if not any(seconds):
        if not any(minutes):
            return "every hour, on the hour"
        return _rhythm(minutes, "minute") or f"at {_numbered(minutes, 'minute')} of {hours}"
    rhythm = _rhythm(seconds, "second")
    if len(minutes) == 60:
        return rhythm or f"at {_numbered(seconds, 'second')} of every minute"
    lead = f"{rhythm} during" if rhythm else f"at {_numbered(seconds, 'second')} of"
    return f"{lead} {_numbered(minutes, 'minute')} of {hours}"


def _rhythm(values: Sequence[int], unit: str) -> str | None:
    """Such as "every 15 minutes", but only if the gap into the next hour is the same."""
    step = common_step([*values, 60])
    return f"every {multiple(step, unit)}" if step and values[0] == 0 else None


def _numbered(values: Sequence[int], unit: str) -> str:
    step = common_step(values)
    if step and step > 1 and len(values) > 2 * SHORT_LIST:
        return f"{unit}s {values[0]}, {values[1]}, {values[2]} and so on to {values[-1]}"
    return f"{unit}{'s' if len(values) > 1 else ''} {join(ranges(values))}"


def _days(dates: Dates) -> str:
    """What follows the times, with its leading space or comma. Empty for every day."""
    by_date, by_weekday = dates.days_of_month, dates.days_of_week
    months = join(ranges(dates.months, lambda month: MONTH_NAMES[month - 1]))
    of_months, in_months = f" of {months}", f" in {months}"
    if len(dates.months) == 12:
        of_months, in_months = " of every month", ""

    unrestricted = [by_date.is_every_day, by_weekday.is_every_day]
    if any(unrestricted) if dates.either_day_field else all(unrestricted):
        return f", every day{in_months}" if in_months else ""
    weekly = [phrase if _is_range(phrase) else f"{phrase}s" for phrase in _weekly(by_weekday)]
    on_weekdays = [f"on {join(weekly)}{in_months}"] if weekly else []
    if monthly := _monthly(by_weekday):
        on_weekdays.append(f"on {join(monthly)}{of_months}")
    if by_date.is_every_day:
        text = " and ".join(on_weekdays)
        return f", {text.removeprefix('on ')}" if weekly and _is_range(weekly[0]) else f" {text}"
    on_dates = f" on {_days_of_month(by_date)}{of_months}"
    if not in_months and not by_date.within(SHORTEST_MONTH):
        on_dates += " that is long enough"
    if by_weekday.is_every_day:
        return on_dates
    if dates.either_day_field:
        return f"{on_dates}, and also {' and '.join(on_weekdays)}"
    weekdays = join([*(f"a {phrase}" for phrase in _weekly(by_weekday)), *monthly], "or")
    return f"{on_dates}, but only if that day is {weekdays}"


def _is_range(phrase: str) -> bool:
    return " to " in phrase


def _days_of_month(days: DaysOfMonth) -> str:
    phrases = []
    if days.numbers == set(range(1, 32, 2)):
        phrases.append("the odd-numbered days")
    elif days.numbers == set(range(2, 32, 2)):
        phrases.append("the even-numbered days")
    elif days.numbers:
        first, *others = ranges(days.numbers, ordinal)
        phrases += [f"the {first}", *others]
    phrases += [f"the weekday nearest the {ordinal(day)}" for day in sorted(days.workday_nearest)]
    phrases += [
        f"the {ordinal(count + 1)}-to-last day" if count else "the last day"
        for count in sorted(days.before_last, reverse=True)
    ]
    if days.last_workday:
        phrases.append("the last weekday")
    return join(phrases)


def _weekly(days: DaysOfWeek) -> list[str]:
    # The week starts on Monday, unless that would cut a range such as Friday to Monday in two.
    start = 1
    if {0, 1} <= days.weekly and not days.is_every_day:
        start = max(set(range(7)) - days.weekly) + 1
    positions = [(weekday - start) % 7 for weekday in days.weekly]
    return ranges(positions, lambda position: WEEKDAY_NAMES[(start + position) % 7])


def _monthly(days: DaysOfWeek) -> list[str]:
    return [
        *(f"the {POSITIONS[nth - 1]} {WEEKDAY_NAMES[day]}" for nth, day in sorted(days.nth)),
        *(f"the last {WEEKDAY_NAMES[day]}" for day in sorted(days.last)),
    ]


def _years(years: Sequence[int]) -> str:
    if years == ALL_YEARS:
        return ""
    step = common_step(years)
    if step and len(years) > SHORT_LIST:
        until = "" if years[-1] + step not in ALL_YEARS else f" to {years[-1]}"
        return f", every {multiple(step, 'year')} from {years[0]}{until}"
    return f", in {join(ranges(years))}"
