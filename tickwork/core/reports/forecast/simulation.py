"""One task's coming runs, simulated with its usual duration and its `overlap` policy."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from tickwork.core.reports.next_runs import Skipped, skipped_in
from tickwork.core.reports.statistics.periods import instant
from tickwork.schedules import Schedule
from tickwork.schedules.blackouts import Blackouts
from tickwork.spec.task import TaskSpec

MOST_LISTED = 150


class Due(NamedTuple):
    """One due time, or several that are taken to be evenly apart."""

    first: float
    last: float
    number: int


class Block(NamedTuple):
    """A time in which so many of a task's runs execute."""

    start: float
    end: float
    runs: int = 1


class DueTimes(NamedTuple):
    allowed: list[Due]
    skipped: list[Skipped]
    is_whole: bool  # Else there were too many blackouts to follow to the end.


def due_times(
    schedule: Schedule, blackouts: Blackouts, after: float, edges: Iterable[float], end: float
) -> DueTimes:
    """Those in (after, end].

    If there are too many to list, they are counted between one edge and the next.
    """
    since, until = instant(after), instant(end)
    parts = list(islice(blackouts.divide(schedule, since, until), blackouts.most_parts + 1))
    is_dense = schedule.span(since, until).count > MOST_LISTED
    cuts = [instant(edge) for edge in edges] if is_dense else []
    found = []
    for part in parts[: blackouts.most_parts]:
        if part.why_excluded:
            continue
        if not is_dense:
            times = islice(schedule.upcoming(part.after), schedule.span(*part[:2]).count)
            found += [Due(time.timestamp(), time.timestamp(), 1) for time in times]
            continue
        inner = [cut for cut in cuts if part.after < cut < part.until]
        for start, stop in zip([part.after, *inner], [*inner, part.until], strict=True):
            if (span := schedule.span(start, stop)).first and span.last:
                found.append(Due(span.first.timestamp(), span.last.timestamp(), span.count))
    skipped = list(skipped_in(schedule, parts[: blackouts.most_parts]))
    return DueTimes(found, skipped, len(parts) <= blackouts.most_parts)


@dataclass
class Simulation:
    spec: TaskSpec
    duration: float
    delay: float  # Its jitter.
    runs_left: float
    blocks: list[Block] = field(default_factory=list)
    crowds: list[Block] = field(default_factory=list)  # Where runs are counted, and not listed.
    runs: float = 0  # A crowd's share of its due times need not be whole.
    # The first due time at which an earlier run still executes, and the first that finds no room.
    overlaps_at: float | None = None
    is_full_at: float | None = None
    _ends: list[tuple[float, int]] = field(default_factory=list)  # With the index of the block.

    def carry_on(self, started: float, now: float) -> None:
        """Take in a run that executes now. One that is overdue is taken to end any moment."""
        self._begin(started, max(started + self.duration, now + 1))

    def play(self, times: Iterable[Due]) -> None:
        for due in times:
            if self.runs >= self.runs_left:
                return
            start = due.first + self.delay
            # The planner judges an overlap at the due time, before any jitter.
            while self._ends and self._ends[0][0] <= due.first:
                heapq.heappop(self._ends)
            if due.number == 1:
                self._play_one(due.first)
            else:
                self._play_many(start, due)

    @property
    def _limit(self) -> float:
        return self.spec.concurrency or math.inf

    def _play_one(self, due: float) -> None:
        start = due + self.delay
        self._note_overlap(due, len(self._ends))
        if len(self._ends) >= self._limit:
            if self.spec.overlap == "skip":
                return
            end, index = heapq.heappop(self._ends)
            if self.spec.overlap == "replace":
                self.blocks[index] = self.blocks[index]._replace(end=due)
            else:
                start = max(start, end)
        self.runs += 1
        self._begin(start, start + self.duration)

    def _play_many(self, start: float, due: Due) -> None:
        gap = (due.last - due.first) / (due.number - 1)
        wanted = math.ceil(self.duration / gap)
        self._note_overlap(start + gap, wanted - 1)
        share = min(1, self._limit / wanted) if self.spec.overlap == "skip" else 1
        runs = min(due.number * share, self.runs_left - self.runs)
        self.runs += runs
        whole = runs / share * gap
        self.crowds.append(Block(start, start + whole))
        # Of runs that leave gaps, the first stands for all: it meets what they would meet.
        length = whole if 2 * self.duration > gap else self.duration
        self._cut_off(start)
        self.blocks.append(Block(start, start + length, int(min(wanted, self._limit))))

    def _cut_off(self, at: float) -> None:
        """A block of many runs stands for the earlier ones that reach into it, too."""
        self._ends.clear()
        self.blocks = [block._replace(end=at) if block.end > at else block for block in self.blocks]

    def _note_overlap(self, at: float, executing: int) -> None:
        if executing:
            self.overlaps_at = self.overlaps_at or at
        if executing >= self._limit:
            self.is_full_at = self.is_full_at or at

    def _begin(self, start: float, end: float) -> None:
        heapq.heappush(self._ends, (end, len(self.blocks)))
        self.blocks.append(Block(start, end))
