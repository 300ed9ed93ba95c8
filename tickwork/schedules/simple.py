"""Schedules that need no calendar: a fixed period, one instant, and a window on another."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from tickwork.schedules.base import MICROSECOND, Batch, Schedule, to_micros
from tickwork.schedules.english import instant_in_words, period_in_words


@dataclass(frozen=True)
class Every(Schedule):
    """Due at `anchor`, and then after each `period` of elapsed time."""

    period: timedelta
    anchor: datetime

    def __post_init__(self) -> None:
        if self.period <= timedelta(0):
            raise ValueError("the period must be longer than zero")

    def batches(self, start: int, end: int) -> Iterator[Batch]:
        anchor, period = to_micros(self.anchor), self.period // MICROSECOND
        first = max(anchor, start + (anchor - start) % period)
        if due := range(first, end + 1, period):
            yield Batch(len(due), due[0], due[-1])

    def describe(self, zone: tzinfo = UTC) -> str:
        return f"Every {period_in_words(self.period)}"


@dataclass(frozen=True)
class Once(Schedule):
    """Due at one instant."""

    instant: datetime

    def batches(self, start: int, end: int) -> Iterator[Batch]:
        due = to_micros(self.instant)
        if start <= due <= end:
            yield Batch(1, due, due)

    def describe(self, zone: tzinfo = UTC) -> str:
        return f"Once, on {_in_zone(self.instant, zone)}"


@dataclass(frozen=True)
class Window(Schedule):
    """The due times of `schedule` from `start` to `end` inclusive. None leaves an end open."""

    schedule: Schedule
    start: datetime | None
    end: datetime | None

    def batches(self, start: int, end: int) -> Iterator[Batch]:
        if self.start is not None:
            start = max(start, to_micros(self.start))
        if self.end is not None:
            end = min(end, to_micros(self.end))
        return self.schedule.batches(start, end)

    def describe(self, zone: tzinfo = UTC) -> str:
        phrases = [self.schedule.describe(zone)]
        if self.start is not None:
            phrases.append(f"starting {_in_zone(self.start, zone)}")
        if self.end is not None:
            phrases.append(f"until {_in_zone(self.end, zone)}")
        return ", ".join(phrases)


def _in_zone(instant: datetime, zone: tzinfo) -> str:
    try:
        return instant_in_words(instant.astimezone(zone))
    except OverflowError:  # There it lies outside the years 1 to 9999.
        return instant_in_words(instant)
