"""A project's ready runs in order, without reading through all that must wait.

A claim reads the queue once. The front of it is mostly enough. If all of that must wait, the claim
stops short, and the next ones also read the first runs of each lane, until the front will do again.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise

from tickwork.core.models import Stage
from tickwork.core.sql import lanes
from tickwork.core.sql import queue as queue_sql
from tickwork.core.sql.batch import Batch
from tickwork.core.sql.queue import Ready

SPARE_ROWS = 16
LONG_LANE = 1 / 4  # Of the front.


class NotReadYet(Exception):
    """What was read does not say which run is next. The next claim will read more."""


class LaneScan:
    """The first entries of every lane, read as one page of each of several ranges of lanes.

    A long lane gets a range of its own, so its length costs nothing. Short lanes share one.
    """

    def __init__(
        self, project_id: int, stage: Stage, first_kind: str, long_lanes: Collection[str] = ()
    ) -> None:
        self._project_id, self._stage = project_id, stage
        ends = map(lanes.to_number, (first_kind, lanes.AFTER_ALL))
        cuts = (lanes.to_number(lane) + step for lane in long_lanes for step in (0, 1))
        self._bounds = sorted({*ends, *cuts})
        self._pages: dict[tuple[int, int], list[Ready]] = {}
        self._page_size = 0

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def add_to(self, batch: Batch, depth: int, only: Collection[int] | None = None) -> None:
        """No more than `depth` entries are wanted of any lane."""
        self._page_size, self._pages = depth + SPARE_ROWS, {}
        for start, end in pairwise(self._bounds):
            names = lanes.from_number(start), lanes.from_number(end)
            count = self._page_size if end - start > 1 else depth
            query = queue_sql.by_lane(self._project_id, self._stage, names, count, only)
            self._pages[start, end] = batch.add(query)

    def entries(self) -> list[Ready] | None:
        """None if a page may have left out a lane. Its range is then split for the next read."""
        bounds, rows_since_bound, is_complete = {self._bounds[0], self._bounds[-1]}, 0, True
        for (start, end), page in self._pages.items():
            # Ranges that have drained are joined again.
            rows = self._page_size if page and end - start == 1 else len(page)
            rows_since_bound += rows
            if rows_since_bound > SPARE_ROWS:
                bounds.add(start)
                rows_since_bound = rows
            if len(page) == self._page_size:
                last = lanes.to_number(max(entry.lane for entry in page))
                # Halving the rest finds many long lanes in few reads, as their names are hashes.
                bounds |= {last, last + 1, (last + 1 + end) // 2}
                is_complete = False
        self._bounds = sorted(bounds)
        return [entry for page in self._pages.values() for entry in page] if is_complete else None


class QueueReader:
    """It lasts from claim to claim, and so remembers where the project's long lanes are."""

    def __init__(self, project_id: int) -> None:
        self._project_id = project_id
        self._scan: LaneScan | None = None
        self._front_pages = 1
        self._step_scans = [
            LaneScan(project_id, stage, lanes.STEP_WITH_LOCKS)
            for stage in (Stage.PARKED, Stage.READY)
        ]
        self._front: list[Ready] = []
        self._closed: set[str] = set()
        self._depth = self._front_size = self._rows_used = 0

    def add_to(
        self, batch: Batch, room: int, only: Collection[int] | None, *, with_steps: bool
    ) -> None:
        """Begin a claim, which takes `only` runs of these definitions."""
        self._depth = room + 1  # The extra one shows whether the project has more runs.
        self._rows_used, self._closed = 0, set()
        pages = self._front_pages * (self._depth + SPARE_ROWS)
        self._front_size = pages if self._scan else self._depth
        self._front = batch.add(queue_sql.front(self._project_id, self._front_size, only))
        if self._scan:
            self._scan.add_to(batch, self._depth, only)
        for scan in self._step_scans if with_steps else ():
            scan.add_to(batch, 1)

    def close(self, lane: str) -> None:
        self._closed.add(lane)

    def __iter__(self) -> Iterator[Ready]:
        """May raise `NotReadYet`."""
        return (entry for entry in self._in_order() if entry.lane not in self._closed)

    def _in_order(self) -> Iterator[Ready]:
        front = sorted(self._front)
        for entry in front:
            self._rows_used += 1
            yield entry
        if len(front) < self._front_size:
            return
        if self._scan and (heads := self._scan.entries()) is not None:
            self._front_pages = 1
            yield from self._beyond(front[-1], heads)
            return
        if not self._scan:
            lengths = Counter(entry.lane for entry in front)
            long_lanes = [lane for lane in lengths if lengths[lane] >= len(front) * LONG_LANE]
            self._scan = LaneScan(self._project_id, Stage.READY, lanes.PLAIN, long_lanes)
        # Reading from the front is slow behind a long lane, and lane by lane is slow among many.
        # So both get the same effort, until one of them has found enough.
        self._front_pages = max(2, len(self._scan) - 1)
        raise NotReadYet

    def _beyond(self, last: Ready, heads: list[Ready]) -> Iterator[Ready]:
        seen = Counter[str]()
        for entry in sorted(heads):
            if entry.place > last.place:
                yield entry
            seen[entry.lane] += 1
            # Runs were passed over for a back-off, whose end brings another claim. Until then,
            # nothing may overtake the unread rest of their lane.
            if seen[entry.lane] == self._depth and entry.lane not in self._closed:
                return

    def locks_of_steps(self) -> set[str]:
        """Those that the project's queued steps need. May raise `NotReadYet`."""
        found = [scan.entries() for scan in self._step_scans]
        if None in found:
            raise NotReadYet
        return {name for steps in found for step in steps or () for name in step.demand.locks}

    def drop_needless_scan(self) -> None:
        if 0 < self._rows_used < self._depth:
            self._scan = None
