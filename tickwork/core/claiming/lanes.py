"""A project's ready runs in order, without a walk along those that must wait.

Runs that ask for the same nodes, resources and locks share a lane. If the first of a lane cannot
start then none can, so the reader closes it, and its length costs nothing.
"""

import hashlib
from collections.abc import Iterator
from itertools import count, islice

from tickwork.core.queueing.demands import Demand
from tickwork.core.sql import queue as queue_sql
from tickwork.core.sql.queue import Ready

# A lane's name starts with its kind, so that a range of the index holds each kind and the later.
PLAIN, WITH_RESOURCES, WITH_LOCKS, STEP_WITH_LOCKS = "abcd"
SPARE_ROWS = 32


def name(target: str, user: str, demand: Demand, *, is_step: bool) -> str:
    if demand.locks:
        kind = STEP_WITH_LOCKS if is_step else WITH_LOCKS
    else:
        kind = WITH_RESOURCES if demand.amount else PLAIN
    traits = " ".join([target, user, *map(str, demand.columns.values())])
    return kind + hashlib.blake2b(traits.encode(), digest_size=12).hexdigest()


class Reader:
    def __init__(self, project_id: int, depth: int) -> None:
        """No more than `depth` runs are wanted of any lane."""
        self._project_id = project_id
        self._depth = depth
        self._page = depth + SPARE_ROWS
        self._closed: set[str] = set()

    def close(self, lane: str) -> None:
        self._closed.add(lane)

    def __iter__(self) -> Iterator[Ready]:
        return (entry for entry in self._in_order() if entry.lane not in self._closed)

    def _in_order(self) -> Iterator[Ready]:
        """Two searches take turns, with the same effort, until one of them has found enough.

        Reading from the front is slow behind a long lane, and lane by lane is slow among many.
        """
        by_lane, heads = self._pages_by_lane(), dict[int, Ready]()
        last: tuple[object, ...] = ()
        for pages in (4**step for step in count()):
            front = queue_sql.first_ready_of_project(self._project_id, pages * self._page)
            yield from (entry for entry in front if entry.place > last)
            if len(front) < pages * self._page:
                return
            last = max(last, front[-1].place)
            read = list(islice(by_lane, 4 * pages))
            heads.update((entry.run_id, entry) for page in read for entry in page)
            if len(read) < 4 * pages:
                yield from sorted(entry for entry in heads.values() if entry.place > last)
                return

    def _pages_by_lane(self) -> Iterator[list[Ready]]:
        """One page for many short lanes, and one for each long one."""
        start = ""
        while page := queue_sql.ready_by_lane(self._project_id, start, self._page):
            yield page
            if len(page) < self._page:
                return
            last = page[-1].lane
            is_read = last in self._closed or sum(e.lane == last for e in page) > self._depth
            start = f"{last}+" if is_read else last
