"""The lengths of time that roll-ups span, and how a period is made up of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Self

from tickwork.common.errors import Invalid
from tickwork.spec.values import plausible_year

MINUTE, HOUR, DAY = 60, 3600, 86_400
KEPT_FOR = {MINUTE: 2 * DAY, HOUR: 90 * DAY, DAY: math.inf}
SPANS = (DAY, HOUR, MINUTE)
STEPS = (
    *(count * MINUTE for count in (1, 2, 5, 10, 15)),
    *(count * HOUR for count in (1, 2, 3, 6, 12)),
    *(count * DAY for count in (1, 2, 7, 14, 28, 56)),
)
MOST_STEPS = 72
MOST_DAYS = 3660


def oldest_kept(span: int, now: datetime) -> int:
    """The start of the oldest roll-up of this span that may be read or added to."""
    return round_down(max(0, now.timestamp() - KEPT_FOR[span]), span)


def require_plausible(edge: date, field: str) -> None:
    try:
        plausible_year(edge)
    except ValueError as error:
        raise Invalid({field: str(error)}) from None


def round_down(seconds: float, unit: int) -> int:
    return int(seconds // unit) * unit


def round_up(seconds: float, unit: int) -> int:
    return -round_down(-seconds, unit)


def instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def shares(start_ms: int, end_ms: int, unit: int) -> Iterator[tuple[int, int]]:
    """The start of each unit that an interval touches, and its milliseconds in it."""
    for start in range(start_ms // 1000 // unit * unit, -(-end_ms // 1000), unit):
        if (inside := min(end_ms, (start + unit) * 1000) - max(start_ms, start * 1000)) > 0:
            yield start, inside


@dataclass(frozen=True)
class Period:
    """From `start` up to `end`, in seconds since 1970, both multiples of `span`."""

    start: int
    end: int
    span: int
    step: int  # Of a chart.

    @classmethod
    def covering(cls, since: datetime, until: datetime, now: datetime) -> Self:
        """Widened to whole minutes, or to hours or days if it is long or long ago."""
        require_plausible(since, "since")
        require_plausible(until, "until")
        start, end = since.timestamp(), until.timestamp()
        if end <= start:
            raise Invalid({"until": "The end must come after the start."})
        if end - start > MOST_DAYS * DAY:
            raise Invalid({"since": f"A period may be at most {MOST_DAYS:,} days long."})
        span, step = next(
            (span, step)
            for step in STEPS
            for span in [next(each for each in SPANS if each <= step)]
            if end - start <= step * MOST_STEPS and start >= oldest_kept(span, now)
        )
        return cls(round_down(start, span), round_up(end, span), span, step)

    @property
    def since(self) -> datetime:
        return instant(self.start)

    @property
    def until(self) -> datetime:
        return instant(self.end)

    def steps(self) -> range:
        """The start of each step. The first and the last may stick out of the period."""
        return range(round_down(self.start, self.step), self.end, self.step)

    def cover(self) -> list[tuple[int, int, int]]:
        """The fewest roll-ups that make it up: intervals of one span each, with start and end."""
        return list(_cover(self.start, self.end, SPANS))


def _cover(start: int, end: int, spans: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    if start == end:
        return
    first, last = round_up(start, spans[0]), round_down(end, spans[0])
    if first >= last:
        yield from _cover(start, end, spans[1:])
        return
    yield from _cover(start, first, spans[1:])
    yield spans[0], first, last
    yield from _cover(last, end, spans[1:])
