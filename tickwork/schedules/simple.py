"""Schedules that need no calendar: a fixed period, one instant, and a window on another."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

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

    def describe(self) -> str:
        return f"Every {period_in_words(self.period)}"


@dataclass(frozen=True)
class Once(Schedule):
    """Due at one instant."""

    instant: datetime

    def batches(self, start: int, end: int) -> Iterator[Batch]:
        due = to_micros(self.instant)
        if start <= due <= end:
            yield Batch(1, due, due)

    def describe(self) -> str:
        return f"Once, on {_in_utc(self.instant)}"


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

    def describe(self) -> str:
        phrases = [self.schedule.describe()]
        if self.start is not None:
            phrases.append(f"starting {_in_utc(self.start)}")
        if self.end is not None:
            phrases.append(f"until {_in_utc(self.end)}")
        return ", ".join(phrases)


def _in_utc(instant: datetime) -> str:
    try:
        return instant_in_words(instant.astimezone(UTC))
    except OverflowError:  # In UTC it lies outside the years 1 to 9999.
        return instant_in_words(instant)
