"""How a zone's wall clock runs against elapsed time.

Both are counted in whole seconds since 1970: a wall time is an instant plus the zone's offset.
"""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tickwork.schedules.base import EARLIEST, EPOCH, LATEST, MICROS_PER_SECOND

DAY = 86_400
SECOND = timedelta(seconds=1)
# Beyond these, the local time might not fit in a datetime.
FIRST_PROBE = EARLIEST // MICROS_PER_SECOND + DAY
LAST_PROBE = LATEST // MICROS_PER_SECOND - DAY


class OffsetSpan(NamedTuple):
    """The instants from `start` up to but excluding `stop`, which all have one offset."""

    start: int
    stop: int
    offset: int


class Clock(NamedTuple):
    """zoneinfo does not list a zone's changes, so this finds them by probing a day apart.

    That relies on two facts of the tz database: no zone changes twice within a day, and no
    offset or change is larger than a day.
    """

    zone: ZoneInfo

    def span(self, start: int, limit: int) -> OffsetSpan:
        """From `start` to the next change, to `limit`, or for a day: whichever is shortest."""
        stop = min(start + DAY, limit)
        offset = self._offset_at(start)
        if self._offset_at(stop - 1) != offset:
            stop = self._change_between(start, stop - 1)
        return OffsetSpan(start, stop, offset)

    def first_unreached(self, instant: int) -> int:
        """The earliest wall time that the clock had not reached before `instant`.

        That is the time it shows, except at the end of a gap, where it is the first skipped
        time, and during a repeat, where it is the first time that is not a second copy.
        """
        before, offset = instant - 1, self._offset_at(instant - 1)
        earlier_offset = self._offset_at(before - DAY)
        if earlier_offset <= offset:
            return instant + offset
        set_back_from = self._change_between(before - DAY, before) + earlier_offset
        return max(instant + offset, set_back_from)

    def instant_of(self, time: datetime) -> datetime:
        """When the clock first reaches a wall time, in UTC. A time with an offset keeps it."""
        if time.tzinfo:
            return time.astimezone(UTC)
        first, other = (time.replace(tzinfo=self.zone, fold=n).astimezone(UTC) for n in (0, 1))
        if first <= other:
            return first
        # The clock skips this time, and its two readings lie on either side of the jump.
        jump = self._change_between((other - EPOCH) // SECOND, (first - EPOCH) // SECOND)
        return EPOCH + jump * SECOND

    def _change_between(self, earlier: int, later: int) -> int:
        """The first instant that has the offset of `later`."""
        offset = self._offset_at(later)
        instants = range(earlier, later)
        return earlier + bisect_left(instants, True, key=lambda at: self._offset_at(at) == offset)

    def _offset_at(self, instant: int) -> int:
        probe = EPOCH + min(max(instant, FIRST_PROBE), LAST_PROBE) * SECOND
        return (probe.astimezone(self.zone).utcoffset() or timedelta(0)) // SECOND
