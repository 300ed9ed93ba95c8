"""A calendar's definition, and the blackouts that it stands for."""

import functools
import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from tickwork.common.typed_times import read_day
from tickwork.schedules import Cron, Dialect, format_duration, load_zone
from tickwork.schedules.blackouts import Blackout, Listed, Recurring, Source
from tickwork.schedules.clock import DAY, Clock
from tickwork.schedules.public_holidays import PublicHolidays, check_region
from tickwork.spec.values import Duration, Instant, Name, plausible_year

MAX_DATES = 2000
MAX_REGIONS = 20
MAX_WINDOWS = 200
MAX_RECURRING = 10
MAX_OPENINGS_A_DAY = 96
LONGEST_RECURRING = 31 * DAY


def _day(value: object) -> date:
    # pydantic would also read a number, as seconds since 1970.
    if not (day := read_day(text := str(value))):
        if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
            raise ValueError(f"There is no such date as {text}.")
        raise ValueError("Give a date such as 2030-12-24.")
    return plausible_year(day)


def _zone_name(name: str) -> str:
    return load_zone(name).key


Day = Annotated[date, BeforeValidator(_day)]
Note = Annotated[str, Field(max_length=200, description="Shown in a skipped run's reason.")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Dates(_Strict):
    """Whole days, with both ends. Text such as `2030-12-24` is short for one day."""

    start: Day
    end: Day
    note: Note = ""

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: object) -> object:
        fields = given if isinstance(given, dict) else {"start": _day(given)}
        return {"end": fields.get("start"), **fields}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end < self.start:
            raise ValueError("The end must not come before the start.")
        return self


class HolidayRegion(_Strict):
    country: str
    subdivision: str | None = None

    @model_validator(mode="after")
    def _known(self) -> Self:
        check_region(self.country, self.subdivision)
        return self


class BlackoutWindow(_Strict):
    """Once, from `start` up to `end`; or for `duration` from each time of `cron`."""

    start: Instant | None = None
    end: Instant | None = None
    cron: str | None = None
    dialect: Dialect | None = None
    duration: Duration | None = None
    note: Note = ""

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        given = {field for field, value in self if value is not None} - {"note"}
        if self.start and self.end and given == {"start", "end"}:
            _check_once(self.start, self.end)
        elif self.cron is not None and given - {"dialect"} == {"cron", "duration"}:
            _check_recurring(Cron(self.cron, dialect=self.dialect), self.duration or 0)
        else:
            raise ValueError("Give either start and end, or cron and duration.")
        return self


def _check_once(start: datetime, end: datetime) -> None:
    if (start.tzinfo is None) != (end.tzinfo is None):
        raise ValueError("Give an offset with both start and end, or with neither.")
    if end <= start:
        raise ValueError("The end must come after the start.")


def _check_recurring(cron: Cron, duration: float) -> None:
    if not 1 <= duration <= LONGEST_RECURRING:
        raise ValueError(f"The duration must be from 1s to {format_duration(LONGEST_RECURRING)}.")
    if cron.times_a_day > MAX_OPENINGS_A_DAY:
        raise ValueError(
            f"A window may begin at most {MAX_OPENINGS_A_DAY} times a day. "
            "Let cron say when it begins, and duration how long it lasts."
        )


def _few_recur(windows: list[BlackoutWindow]) -> list[BlackoutWindow]:
    if sum(window.cron is not None for window in windows) > MAX_RECURRING:
        raise ValueError(f"At most {MAX_RECURRING} windows may have a cron expression.")
    return windows


class CalendarSpec(_Strict):
    name: Name
    description: str = Field("", max_length=10_000)
    timezone: Annotated[str, AfterValidator(_zone_name)] | None = Field(
        None, description="Left out, each task reads the calendar in its own zone."
    )
    dates: list[Dates] = Field([], max_length=MAX_DATES)
    holidays: list[HolidayRegion] = Field([], max_length=MAX_REGIONS)
    windows: Annotated[
        list[BlackoutWindow], Field(max_length=MAX_WINDOWS), AfterValidator(_few_recur)
    ] = []

    def sources(self, task_zone: str) -> Iterator[Source]:
        zone = load_zone(self.timezone or task_zone)
        yield Listed(self._listed(zone))
        for region in self.holidays:
            yield PublicHolidays(region.country, region.subdivision, zone, self._why())
        for window in self.windows:
            if window.cron and window.duration:
                cron = Cron(window.cron, zone.key, window.dialect)
                yield Recurring(cron, timedelta(seconds=window.duration), self._why(window.note))

    def _listed(self, zone: ZoneInfo) -> Iterator[Blackout]:
        for dates in self.dates:
            yield Blackout.of_days(dates.start, dates.end, zone, self._why(dates.note))
        for window in self.windows:
            if window.start and window.end:
                start, stop = map(Clock(zone).instant_of, (window.start, window.end))
                yield Blackout(start, stop, self._why(window.note))

    def _why(self, note: str = "") -> str:
        return f"excluded by the calendar {self.name}{f': {note}' if note else ''}"


@functools.lru_cache(maxsize=256)
def load_sources(stored: str, task_zone: str) -> tuple[Source, ...]:
    return tuple(CalendarSpec.model_validate_json(stored).sources(task_zone))
