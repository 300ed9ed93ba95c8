"""Reading logs by chunk number, so that no break can cause a gap or a repeat."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from tickwork.client.base import BaseClient, route
from tickwork.client.records import Attempt, LogChunk, Run
from tickwork.common.words import shortened

# How long to wait for more of an ended attempt's output. Its node may never return.
LATE_OUTPUT_SECONDS = 30
CRASHED_OUTPUT_SECONDS = 3
ITEMS_FOLLOWED = 1000


def chunks(
    client: BaseClient, run_id: int, attempt: int | None, after: int = 0
) -> Iterator[LogChunk]:
    """What has arrived of one attempt's log: by default, of the last."""
    while True:
        query = {"attempt": attempt, "after": after}
        page = client.request("GET", f"/runs/{run_id:d}/log/chunks", params=query)
        for chunk in map(LogChunk.of, page["items"]):
            attempt, after = chunk.attempt, chunk.number
            yield chunk
        if not page["more"]:
            return


class Tail:
    """A place in the logs of a run's attempts, and in those of its children."""

    def __init__(self, client: BaseClient, attempt: int = 1) -> None:
        self.is_done = False
        self._client = client
        self._attempt, self._after = attempt, 0
        self._waited = 0.0
        self._children: dict[int, Tail] = {}
        self._are_items = False

    def advance(self, run: Run, pause: float) -> Iterator[LogChunk]:
        """The output that is new. `pause` is how long the caller has slept since the last time."""
        if not run.attempts:
            if run.has_succeeded:  # A step that a rerun kept has the log of the original.
                yield from chunks(self._client, run.id, None)
            self.is_done = run.is_finished
        elif _is_parent(run):
            yield from self._advance_children(run, pause)
        else:
            yield from self._advance_attempts(run, pause)

    def _advance_attempts(self, run: Run, pause: float) -> Iterator[LogChunk]:
        for attempt in run.attempts[self._attempt - 1 :]:
            self._waited += pause if attempt.finished_at else 0
            # `attempt` was read first, so if it says that the log is whole, this reads all of it.
            for chunk in chunks(self._client, run.id, attempt.number, self._after):
                self._after, self._waited = chunk.number, 0
                yield chunk
            if not (attempt.log_complete or self._waited >= _wait_for_output(attempt)):
                return
            self._attempt, self._after, self._waited = attempt.number + 1, 0, 0
        self.is_done = run.is_finished

    def _advance_children(self, run: Run, pause: float) -> Iterator[LogChunk]:
        for child in sorted(self._list(run), key=lambda r: (r.started_at or r.due_at, r.id)):
            self._are_items = child.item is not None
            tail = self._children.setdefault(child.id, Tail(self._client))
            if not tail.is_done:
                yield from (_named(chunk, child) for chunk in tail.advance(child, pause))
        self.is_done = run.is_finished and all(tail.is_done for tail in self._children.values())

    def _list(self, parent: Run) -> Iterator[Run]:
        """Newest first. A fan-out gains no items, so later polls ask only for the next in turn."""
        path, query = route("projects", parent.project, "runs"), {"parent": parent.id}
        if not self._are_items:
            return map(Run.of, self._client.paged(path, query))
        left = sorted(pk for pk, tail in self._children.items() if not tail.is_done)
        if not (followed := left[:ITEMS_FOLLOWED]):
            return iter(())
        listed = self._client.paged(path, query, cursor=str(followed[-1] + 1))
        return takewhile(lambda run: run.id >= followed[0], map(Run.of, listed))


def _is_parent(run: Run) -> bool:
    """Its attempts have no node. Nor have a watched job's, but that has a log of its own."""
    return run.attempts[0].node is None and not (run.ran and run.ran.kind == "ping")


def _named(chunk: LogChunk, child: Run) -> LogChunk:
    """An item's own `step` is only its index, which does not tell a reader whose output this is."""
    if not child.item:
        return chunk
    item = shortened(child.item, 40)
    return replace(chunk, step=item if chunk.run == child.id else f"{item}/{chunk.step}")


def _wait_for_output(attempt: Attempt) -> float:
    return CRASHED_OUTPUT_SECONDS if attempt.state == "crashed" else LATE_OUTPUT_SECONDS
