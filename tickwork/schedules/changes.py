"""A zone's next clock change, and what it does to a schedule, in words."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tickwork.schedules.base import EPOCH, MICROSECOND, Schedule, Span
from tickwork.schedules.clock import DAY, SECOND, Clock
from tickwork.schedules.durations import format_duration

HORIZON = 400 * DAY


@dataclass(frozen=True)
class ClockChange:
    at: datetime
    # What the clock shows at that instant, before and after it is set, labelled as UTC.
    old: datetime
    new: datetime

    @property
    def shift(self) -> timedelta:
        return abs(self.new - self.old)

    @property
    def is_forward(self) -> bool:
        return self.new > self.old

    def describe(self) -> str:
        day, way = f"{self.old:%a} {self.old.day} {self.old:%b %Y}", self._way("forward", "back")
        return f"On {day} the clocks go {way} from {self.old:%H:%M} to {self.new:%H:%M}."

    def touches(self, in_utc: Schedule) -> bool:
        """Whether the expression names a time that is skipped or repeated."""
        return self._named_by(in_utc).count > 0

    def effect_on_cron(self, schedule: Schedule, in_utc: Schedule) -> str:
        """`in_utc` is the same expression in UTC, whose due times are its times on the wall."""
        named = self._named_by(in_utc)
        if named.first is None:
            return "No run falls in the change, and runs keep their local times."
        times = f"{named.first:%H:%M}"
        if named.count > 1:
            times = f"Each time from {times} to {named.last:%H:%M}"
        if not self.is_forward:
            repeats = _between(schedule, self.at, self.at + self.shift).count
            return f"{times} comes twice, and runs {'both times' if repeats else 'only once'}."
        following = schedule.next_after(self.at - MICROSECOND)
        if following == self.at:
            return f"{times} does not exist that day. There is one run at {self.new:%H:%M}."
        return f"{times} does not exist that day, and gets no run."

    def effect_on_period(self, period: timedelta) -> str:
        if not self.shift % period:
            return "The period is elapsed time, so runs go on at the same pace."
        shift, way = format_duration(self.shift.total_seconds()), self._way("later", "earlier")
        return f"The period is elapsed time, so runs then come {shift} {way} by the clock."

    def _named_by(self, in_utc: Schedule) -> Span:
        return _between(in_utc, min(self.old, self.new), max(self.old, self.new))

    def _way(self, forward: str, back: str) -> str:
        return forward if self.is_forward else back


def _between(schedule: Schedule, start: datetime, stop: datetime) -> Span:
    return schedule.span(start - MICROSECOND, stop - MICROSECOND)


def next_change(zone: ZoneInfo, after: datetime) -> ClockChange | None:
    """None if the zone's offset stays as it is for more than a year."""
    clock, start = Clock(zone), (after.astimezone(UTC) - EPOCH) // SECOND
    limit = start + HORIZON
    span = clock.span(start, limit)
    while span.stop < limit:
        before, span = span, clock.span(span.stop, limit)
        if span.offset != before.offset:
            at = EPOCH + span.start * SECOND
            return ClockChange(at, at + before.offset * SECOND, at + span.offset * SECOND)
    return None
