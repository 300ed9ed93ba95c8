"""The wall times that a cron expression matches, as seconds since 1970 on a clock with no zone."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from tickwork.schedules.base import EPOCH, Batch
from tickwork.schedules.clock import DAY
from tickwork.schedules.days import Dates

EPOCH_ORDINAL = EPOCH.toordinal()
ORDINALS = range(date.min.toordinal(), date.max.toordinal() + 1)
DAYS_SAMPLED = 400


@dataclass(frozen=True)
class Times:
    """The matching seconds of a day, as a sorted sequence that is computed and never stored."""

    hours: Sequence[int]
    minutes: Sequence[int]
    seconds: Sequence[int]

    def __len__(self) -> int:
        return len(self.hours) * len(self.minutes) * len(self.seconds)

    def __getitem__(self, index: int) -> int:
        index, second = divmod(index, len(self.seconds))
        hour, minute = divmod(index, len(self.minutes))
        return self.hours[hour] * 3600 + self.minutes[minute] * 60 + self.seconds[second]

    def gaps(self) -> Iterator[int]:
        """Each length of time that lies between two neighbours."""
        spread = 0
        for values, unit in ((self.seconds, 1), (self.minutes, 60), (self.hours, 3600)):
            yield from ((later - earlier) * unit - spread for earlier, later in pairwise(values))
            spread += (values[-1] - values[0]) * unit

    def count_before(self, time: int) -> int:
        """How many are earlier than `time`, which may lie outside the day."""
        hour, minute, second = time // 3600, time // 60 % 60, time % 60
        count = bisect_left(self.hours, hour) * len(self.minutes) * len(self.seconds)
        if hour in self.hours:
            count += bisect_left(self.minutes, minute) * len(self.seconds)
            if minute in self.minutes:
                count += bisect_left(self.seconds, second)
        return count


@dataclass(frozen=True)
class Pattern:
    times: Times
    dates: Dates
    follows_elapsed_time: bool

    def matches(self, start: int, stop: int) -> Iterator[Batch]:
        """The matches from `start` up to but excluding `stop`, in one batch for each day."""
        for midnight in range(start - start % DAY, stop, DAY):
            first = self.times.count_before(start - midnight)
            size = self.times.count_before(stop - midnight) - first
            ordinal = midnight // DAY + EPOCH_ORDINAL
            if size > 0 and ordinal in ORDINALS and date.fromordinal(ordinal) in self.dates:
                last = first + size - 1
                yield Batch(size, midnight + self.times[first], midnight + self.times[last])

    def shortest_gap(self) -> int | None:
        """The least time between two matches on the first matching days; None if there is one."""
        midnights: list[int] = []
        midnight = self.first_midnight(0)
        while midnight is not None and len(midnights) < DAYS_SAMPLED:
            midnights.append(midnight)
            midnight = self.first_midnight(midnight + DAY)
        spread = self.times[len(self.times) - 1] - self.times[0]
        overnight = (later - earlier - spread for earlier, later in pairwise(midnights))
        return min([*self.times.gaps(), *overnight], default=None)

    def first_midnight(self, wall_time: int) -> int | None:
        """The start of the first matching day that is not over by `wall_time`."""
        ordinal = max(wall_time // DAY + EPOCH_ORDINAL, ORDINALS.start)
        day = self.dates.first_from(date.fromordinal(ordinal)) if ordinal in ORDINALS else None
        return (day.toordinal() - EPOCH_ORDINAL) * DAY if day else None
