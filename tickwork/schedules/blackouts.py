"""Periods in which a task must not run, and how they divide its due times."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import accumulate, islice
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from tickwork.schedules.base import MICROSECOND, Schedule
from tickwork.schedules.clock import Clock
from tickwork.schedules.cron import Cron

ONE_DAY = timedelta(days=1)
# A part may cost a look-up in every source, so many sources allow fewer parts.
MOST_PARTS, FEWEST_PARTS, MOST_LOOKUPS = 200, 10, 1000


class Blackout(NamedTuple):
    """From `start` up to but excluding `stop`, both in UTC."""

    start: datetime
    stop: datetime
    why: str

    @classmethod
    def of_days(cls, first: date, last: date, zone: ZoneInfo, why: str) -> Self:
        start, stop = (datetime.combine(day, time()) for day in (first, last + ONE_DAY))
        return cls(Clock(zone).instant_of(start), Clock(zone).instant_of(stop), why)


class Source(ABC):
    @abstractmethod
    def first_in(self, start: datetime, end: datetime) -> Blackout | None:
        """One that covers `start`, or else the next. It need not look beyond `end`."""


class Listed(Source):
    """Blackouts that are known in advance. They may overlap."""

    def __init__(self, blackouts: Iterable[Blackout]) -> None:
        self._blackouts = sorted(each for each in blackouts if each.start < each.stop)
        self._reach = list(accumulate((each.stop for each in self._blackouts), max))

    def first_in(self, start: datetime, end: datetime) -> Blackout | None:
        index = bisect_right(self._reach, start)
        return self._blackouts[index] if index < len(self._blackouts) else None


@dataclass(frozen=True)
class Recurring(Source):
    """A blackout from each time of a cron expression."""

    cron: Cron
    duration: timedelta
    why: str

    def first_in(self, start: datetime, end: datetime) -> Blackout | None:
        # The further day is for a blackout that a clock change has made longer.
        latest = self.cron.span(start - self.duration - ONE_DAY, start).last
        if latest and (blackout := self._from(latest)).stop > start:
            return blackout
        following = self.cron.next_after(start)
        return self._from(following) if following and following <= end else None

    def _from(self, start: datetime) -> Blackout:
        return Blackout(start, self.cron.later_by(start, self.duration), self.why)


class Part(NamedTuple):
    """The period (after, until], whose due times are all excluded for one reason, or none is."""

    after: datetime
    until: datetime
    why_excluded: str | None = None


@dataclass(frozen=True)
class Blackouts:
    sources: Sequence[Source] = ()

    @property
    def most_parts(self) -> int:
        """How many parts are cheap to work out."""
        return max(FEWEST_PARTS, min(MOST_PARTS, MOST_LOOKUPS // max(1, len(self.sources))))

    def divide(self, schedule: Schedule, after: datetime, until: datetime) -> Iterator[Part]:
        """Parts that hold all due times in (after, until], lazily and in order."""
        if not self.sources:
            yield Part(after, until)
            return
        ahead = {source: Blackout(after, after, "") for source in self.sources}
        while (due := schedule.next_after(after)) and due <= until:
            ahead = {
                source: blackout
                for source, known in ahead.items()
                if (blackout := known if known.stop > due else source.first_in(due, until))
            }
            if covering := [each for each in ahead.values() if each.start <= due]:
                longest = max(covering, key=lambda each: each.stop)
                part = Part(after, min(longest.stop - MICROSECOND, until), longest.why)
            else:
                part = Part(after, min([until, *(b.start - MICROSECOND for b in ahead.values())]))
            yield part
            after = part.until

    def divide_end(self, schedule: Schedule, after: datetime, until: datetime) -> list[Part]:
        """The same for as much of the period's end as is cheap. Its start may be left out."""
        most = self.most_parts
        while len(parts := list(islice(self.divide(schedule, after, until), most + 1))) > most:
            after += (until - after) / 2
        return parts
