"""What every schedule can answer.

Inside the package an instant is a count of microseconds since 1970. Integers cannot overflow
near year 9999, and unlike datetimes in one zone they tell the copies of a repeated hour apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
MICROS_PER_SECOND = 1_000_000


def to_micros(instant: datetime) -> int:
    if instant.utcoffset() is None:
        raise ValueError(f"{instant.isoformat()} has no time zone")
    return (instant - EPOCH) // MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + micros * MICROSECOND


EARLIEST = to_micros(datetime.min.replace(tzinfo=UTC))
LATEST = to_micros(datetime.max.replace(tzinfo=UTC))


@dataclass(frozen=True)
class Span:
    """The due times of a period. `first` and `last` are None when there are none."""

    count: int
    first: datetime | None
    last: datetime | None


class Batch(NamedTuple):
    """One or more consecutive due times, counted without being listed."""

    size: int
    first: int
    last: int


class Schedule(ABC):
    """A rising series of instants. It takes aware datetimes, and answers in UTC."""

    def next_after(self, instant: datetime) -> datetime | None:
        """The first due time strictly after `instant`, or None if there are no more."""
        return self._first_after(to_micros(instant))

    def upcoming(self, after: datetime) -> Iterator[datetime]:
        """Every due time strictly after `after`, in order."""
        instant = self.next_after(after)
        while instant is not None:
            yield instant
            instant = self.next_after(instant)

    def span(self, after: datetime, until: datetime) -> Span:
        """The due times in (after, until]. The cost does not depend on how many a day has."""
        batches = list(self._batches_in(to_micros(after), to_micros(until)))
        if not batches:
            return Span(0, None, None)
        count = sum(batch.size for batch in batches)
        return Span(count, from_micros(batches[0].first), from_micros(batches[-1].last))

    @abstractmethod
    def describe(self, zone: tzinfo = UTC) -> str:
        """The schedule in plain English, with the instants that it names in this zone."""

    @abstractmethod
    def batches(self, start: int, end: int) -> Iterator[Batch]:
        """The due times from `start` to `end` inclusive, lazily and in order."""

    def _first_after(self, micros: int) -> datetime | None:
        batch = next(self._batches_in(micros, LATEST), None)
        return from_micros(batch.first) if batch else None

    def _batches_in(self, after: int, until: int) -> Iterator[Batch]:
        return self.batches(max(after + 1, EARLIEST), min(until, LATEST))
