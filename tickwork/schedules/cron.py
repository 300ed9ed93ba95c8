"""A cron expression in a time zone: the rules for clock changes live here."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from tickwork.schedules.base import MICROS_PER_SECOND, Batch, Schedule
from tickwork.schedules.clock import DAY, Clock, OffsetSpan
from tickwork.schedules.dialects import Dialect
from tickwork.schedules.parser import parse
from tickwork.schedules.words import describe
from tickwork.schedules.zones import load_zone


class Cron(Schedule):
    """Due when the zone's clock matches the expression. Bad input raises ScheduleError."""

    def __init__(
        self, expression: str, timezone: str = "UTC", dialect: Dialect | None = None
    ) -> None:
        self._pattern = parse(expression, dialect)
        self._clock = Clock(load_zone(timezone))
        self._given = expression, timezone, dialect

    def describe(self, zone: tzinfo = UTC) -> str:
        return describe(self._pattern)

    @property
    def times_a_day(self) -> int:
        return len(self._pattern.times)

    def shortest_gap(self) -> int | None:
        """The fewest seconds between two due times, leaving clock changes aside."""
        return self._pattern.shortest_gap()

    def later_by(self, instant: datetime, length: timedelta) -> datetime:
        """Add on the wall clock if the expression names times of day, and else in elapsed time."""
        if self._pattern.follows_elapsed_time:
            return instant + length
        shown = instant.astimezone(self._clock.zone).replace(tzinfo=None)
        return self._clock.instant_of(shown + length)

    def batches(self, start: int, end: int) -> Iterator[Batch]:
        first_second, last_second = -(-start // MICROS_PER_SECOND), end // MICROS_PER_SECOND
        for span in self._spans(first_second, last_second + 1):
            for size, first, last in self._due_in(span):
                yield Batch(size, first * MICROS_PER_SECOND, last * MICROS_PER_SECOND)

    def _first_after(self, micros: int) -> datetime | None:
        return _shared_first_after(self._given, micros)

    def _spans(self, start: int, stop: int) -> Iterator[OffsetSpan]:
        """Cover the period, skipping days that cannot match in any zone."""
        while start < stop:
            span = self._clock.span(start, stop)
            yield span
            midnight = self._pattern.first_midnight(span.stop - DAY)
            if midnight is None:
                return
            start = max(span.stop, midnight - DAY)

    def _due_in(self, span: OffsetSpan) -> Iterator[Batch]:
        start, stop, offset = span
        shown = start + offset
        begin = shown if self._pattern.follows_elapsed_time else self._clock.first_unreached(start)
        if begin < shown:
            # The clock has jumped ahead. All that it skipped shares one run with what it shows.
            if any(self._pattern.matches(begin, shown + 1)):
                yield Batch(1, start, start)
            begin = shown + 1
        for size, first, last in self._pattern.matches(begin, stop + offset):
            yield Batch(size, first - offset, last - offset)


# Tasks that are due together mostly have one expression, and so repeat the same lookups.
@lru_cache(maxsize=256)
def _shared_first_after(given: tuple[str, str, Dialect | None], micros: int) -> datetime | None:
    return Schedule._first_after(Cron(*given), micros)
