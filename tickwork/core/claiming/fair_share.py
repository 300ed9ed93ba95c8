"""Weighted fair share of one node's slots.

Each project has a clock that advances by the slot time it uses, divided by its weight. A free slot
goes to the project whose clock is furthest behind. The clocks live in the trigger's memory, so
claims share no row for them; a restart only forgets who was ahead.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from itertools import count
from typing import NamedTuple

ASSUMED_LENGTH = 0.1  # Of a run, in seconds, until one has been measured.
SMOOTHING = 0.2  # The newest length's weight in the moving average.


class SlotUsage(NamedTuple):
    """An attempt's time in a slot."""

    attempt_id: int
    project_id: int
    started_at: datetime
    finished_at: datetime | None


class Shares:
    def __init__(self) -> None:
        self._clocks: defaultdict[int, float] = defaultdict(float)
        self._weights: dict[int, int] = {}
        self._lengths: dict[int, float] = {}
        self._charged: dict[int, float] = {}  # Seconds, by attempt.
        self._running: Counter[int] = Counter()
        self._owed: set[int] = set()
        self._served: dict[int, int] = {}
        self._serial = count(1)
        self._horizon = ASSUMED_LENGTH

    @property
    def watched(self) -> Collection[int]:
        """The attempts that were open when last seen."""
        return self._charged.keys()

    def watch(self, attempt_ids: Iterable[int]) -> None:
        self._charged.update(dict.fromkeys(attempt_ids, 0.0))

    def begin(self, weights: Mapping[int, int], usages: Iterable[SlotUsage], now: datetime) -> None:
        """Start a claim, among these projects. `usages` are the open and the watched attempts."""
        self._weights.update(weights)
        self._charge(usages, now)
        owed = [self._clocks[project] for project in self._owed if project in weights]
        if not owed:
            self._clocks.clear()  # No project had to wait, so past use is not held against any.
        # Time that a project did not ask for cannot be saved up.
        floor = min(owed, default=0.0)
        for project in weights.keys() - self._owed:
            self._clocks[project] = max(self._clocks[project], floor)
        self._horizon = max((self._lengths.get(p, ASSUMED_LENGTH) for p in weights), default=0.0)

    def _charge(self, usages: Iterable[SlotUsage], now: datetime) -> None:
        before, self._charged, self._running = self._charged, {}, Counter()
        for attempt, project, started_at, finished_at in usages:
            length = max(0.0, ((finished_at or now) - started_at).total_seconds())
            used = length - before.get(attempt, 0.0)
            self._clocks[project] += used / self._weights.get(project, 1)
            if finished_at:
                mean = self._lengths.get(project, length)
                self._lengths[project] = mean + (length - mean) * SMOOTHING
            else:
                self._charged[attempt] = length
                self._running[project] += 1

    def first_of(self, projects: Iterable[int]) -> int:
        return min(projects, key=self._standing)

    def in_order(self, projects: Iterable[int]) -> list[int]:
        return sorted(projects, key=self._standing)

    def _standing(self, project: int) -> tuple[float, int, int]:
        # What its open attempts are likely to use counts already. By the past alone, the project
        # that is behind would take every slot, and the shares would swing to and fro.
        coming = self._running[project] * self._horizon / self._weights[project]
        return self._clocks[project] + coming, self._served.get(project, 0), project

    def give(self, project: int) -> None:
        self._running[project] += 1
        self._served[project] = next(self._serial)

    def end(self, wanting: Collection[int]) -> None:
        """Keep the clocks of projects that still wait, and of one that has all the slots."""
        self._owed = {*wanting, *(self._running if len(self._running) == 1 else ())}
