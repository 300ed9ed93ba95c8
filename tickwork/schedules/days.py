"""Which dates a cron expression picks. Weekdays are numbered from Sunday, 0, to Saturday, 6."""

from bisect import bisect_left
from calendar import monthrange
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import MAXYEAR, MINYEAR, date
from typing import NamedTuple

SUNDAY, SATURDAY = 0, 6
ALL_YEARS = range(MINYEAR, MAXYEAR + 1)
# These years hold all 14 calendars: starting on each weekday, with and without a leap day.
SAMPLE_YEARS = range(2000, 2028)


class Month(NamedTuple):
    """All that the day fields need to know about a month."""

    first_weekday: int
    length: int

    @classmethod
    def of(cls, year: int, month: int) -> "Month":
        days_after_monday, length = monthrange(year, month)
        return cls((days_after_monday + 1) % 7, length)

    def days_on(self, weekday: int) -> range:
        return range(1 + (weekday - self.first_weekday) % 7, self.length + 1, 7)

    def workday_nearest(self, day: int) -> int:
        """The closest Monday to Friday, without leaving the month."""
        if day in self.days_on(SATURDAY):
            return day - 1 if day > 1 else day + 2
        if day in self.days_on(SUNDAY):
            return day + 1 if day < self.length else day - 2
        return day


@dataclass
class DaysOfMonth:
    numbers: set[int] = field(default_factory=set)
    before_last: set[int] = field(default_factory=set)  # L and L-n
    workday_nearest: set[int] = field(default_factory=set)  # nW
    last_workday: bool = False  # LW

    @property
    def is_every_day(self) -> bool:
        return len(self.numbers) == 31

    def within(self, month: Month) -> set[int]:
        existing = set(range(1, month.length + 1))
        days = self.numbers | {month.length - count for count in self.before_last}
        days |= {month.workday_nearest(day) for day in self.workday_nearest & existing}
        if self.last_workday:
            days.add(month.workday_nearest(month.length))
        return days & existing


@dataclass
class DaysOfWeek:
    weekly: set[int] = field(default_factory=set)
    last: set[int] = field(default_factory=set)  # nL
    nth: set[tuple[int, int]] = field(default_factory=set)  # n#k, as (k, n)

    @property
    def is_every_day(self) -> bool:
        return len(self.weekly) == 7

    def within(self, month: Month) -> set[int]:
        days = {day for weekday in self.weekly for day in month.days_on(weekday)}
        days |= {month.days_on(weekday)[-1] for weekday in self.last}
        for position, weekday in self.nth:
            days.update(month.days_on(weekday)[position - 1 : position])
        return days


@dataclass
class Dates:
    days_of_month: DaysOfMonth
    days_of_week: DaysOfWeek
    either_day_field: bool  # A date need only match one of the two.
    months: Sequence[int]
    years: Sequence[int]
    _days_by_month: dict[Month, tuple[int, ...]] = field(default_factory=dict, compare=False)

    def __contains__(self, day: date) -> bool:
        return (
            day.month in self.months
            and day.day in self._days(day.year, day.month)
            and next(self._years_from(day.year), None) == day.year
        )

    def first_from(self, start: date) -> date | None:
        """The first matching date that is not before `start`."""
        for year in self._years_from(start.year):
            for month in self.months:
                if (year, month) < (start.year, start.month):
                    continue
                for day in self._days(year, month):
                    if (found := date(year, month, day)) >= start:
                        return found
        return None

    def any_exists(self) -> bool:
        years = SAMPLE_YEARS if self.years == ALL_YEARS else self.years
        return any(self._days(year, month) for year in years for month in self.months)

    def _years_from(self, year: int) -> Iterator[int]:
        indexes = range(bisect_left(self.years, year), len(self.years))
        return (self.years[index] for index in indexes)

    def _days(self, year: int, number: int) -> tuple[int, ...]:
        month = Month.of(year, number)
        if month not in self._days_by_month:
            by_date, by_weekday = self.days_of_month.within(month), self.days_of_week.within(month)
            days = by_date | by_weekday if self.either_day_field else by_date & by_weekday
            self._days_by_month[month] = tuple(sorted(days))
        return self._days_by_month[month]
