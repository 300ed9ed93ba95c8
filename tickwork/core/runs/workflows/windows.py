"""A parent that lets only some of its children go at once: a fan-out, or a rolling broadcast.

The others wait for their turn, with no edge and no place in the queue. A child goes from its turn
until its run ends, retries included. The window counts those, so that an ending reads no sibling.
It is kept on the parent's attempt, and the lock of the parent's run guards it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Count

from tickwork.common.words import count_of
from tickwork.core.db.database import IDS_AT_ONCE, batches
from tickwork.core.db.indexes import along
from tickwork.core.models import Attempt, Cause, Run, RunState, Wanted
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.outcomes import Outcome
from tickwork.core.runs.workflows import totals
from tickwork.core.sql import locking
from tickwork.core.sql import tasks as task_sql
from tickwork.core.sql import windows as window_sql
from tickwork.core.sql.windows import Parent


@dataclass
class Window:
    size: int
    max_failures: int | None = None
    least_room: int = 1  # With less, none is let go, so that the statements serve many at once.
    going: int = 0
    failures: int = 0
    last_id: int | None = 0  # Those that wait come after this child. None once none is left.
    totals: dict[str, Any] | None = None  # Of a fan-out whose last item has ended.

    def take(self, children: Sequence[Run]) -> None:
        """Let the first of these unsaved runs go, and have the others wait."""
        self.going = min(self.size, len(children))
        for child in children[self.size :]:
            child.state, child.waiting_for = RunState.WAITING, 1

    def save(self, attempt_id: int) -> None:
        window_sql.save(attempt_id, vars(self))


@dataclass
class Turn:
    changes: Changes = field(default_factory=Changes)
    busy_parents: set[int] = field(default_factory=set)  # They can neither end nor pause yet.


def advance(ended: Sequence[Run], now: datetime, locked_parents: Collection[int]) -> Turn:
    """Give the places of the children that have ended to the next in turn."""
    turn, by_parent = Turn(), defaultdict(list)
    for run in ended:
        if run.parent_id and (run.is_item or run.is_node_run) and not run.awaits_turn:
            by_parent[run.parent_id].append(run)
    if not by_parent:
        return turn
    locking.lock_rows(by_parent.keys() - locked_parents)
    for parent in window_sql.parents(by_parent):
        window, children = Window(**parent.window), by_parent[parent.run_id]
        window.going -= len(children)
        window.failures += sum(child.state != RunState.SUCCEEDED for child in children)
        _move(parent, window, turn.changes, now)
        if not window.going and children[0].is_item:
            window.totals = vars(totals.add_up(parent.run_id))
        window.save(parent.attempt_id)
        if window.going and parent.wanted != Wanted.PAUSED:
            turn.busy_parents.add(parent.run_id)
    return turn


def _move(parent: Parent, window: Window, changes: Changes, now: datetime) -> None:
    if window.max_failures is not None and window.failures > window.max_failures:
        _halt(parent, window, changes, now)
    elif (room := window.size - window.going) >= window.least_room and window.last_id is not None:
        owners = window_sql.next_in_turn(parent.run_id, window.last_id, room)
        window.going += len(owners)
        window.last_id = owners[-1].run_id if len(owners) == room else None
        for batch in batches(owners):
            limits, runs = locking.lock_and_load(batch, [parent.run_id])
            task_sql.add_definitions(list(runs.values()))
            changes.limits |= limits
            changes.continuing += [_let_go(run, parent) for run in runs.values()]


def _let_go(run: Run, parent: Parent) -> Run:
    if parent.wanted == Wanted.PAUSED:
        run.wanted, run.reason = parent.wanted, parent.reason
    run.waiting_for = 0
    run.state = RunState.PAUSED if run.wanted == Wanted.PAUSED else RunState.QUEUED
    return run


def _halt(parent: Parent, window: Window, changes: Changes, now: datetime) -> None:
    """Also skip a node whose turn has come, but which has not started yet."""
    failed = f"{count_of(window.failures, 'node')} did not succeed"
    reason = f"left untouched, as {failed} and max_failures is {window.max_failures:,}"
    unstarted = Run.objects.unfinished().filter(attempt_count=0)
    children = along("runs_of_parent", unstarted.filter(parent=parent.run_id))
    for ids in batches(sorted(children.values_list("pk", flat=True))):
        locking.lock_runs(ids, with_entries=True)
        for run in unstarted.filter(pk__in=ids):
            window.going -= not run.awaits_turn
            changes.ends.append(
                End(run, Outcome(RunState.SKIPPED, Cause.MAX_FAILURES, reason), now)
            )
    window.max_failures = window.last_id = None


def miscounted() -> list[int]:
    """The parents whose windows seem wrong. It is a guess, as no lock is held."""
    attempts = Attempt.objects.open().of_parents().filter(window__isnull=False)
    rows = attempts.values_list("run", "window")
    counted = {pk: Window(**each).going for pk, each in rows if each}
    going: dict[int, int] = {}
    for ids in batches(list(counted), IDS_AT_ONCE):
        children = Run.objects.unfinished().filter(parent__in=ids, waiting_for=0)
        going.update(along("runs_of_parent", children).values_list("parent").annotate(Count("pk")))
    return [pk for pk in counted if counted[pk] != going.get(pk)]


def recount(run_id: int, now: datetime) -> Changes | None:
    """Count a locked parent's children anew. None if its window was right."""
    for parent in window_sql.parents([run_id]):
        had_turn = Run.objects.filter(parent=run_id, waiting_for=0)
        window, going = Window(**parent.window), had_turn.unfinished().count()
        if going != window.going or not going:
            window.going, window.last_id = going, 0
            window.failures = had_turn.exclude(state=RunState.SUCCEEDED).count() - going
            _move(parent, window, changes := Changes(), now)
            window.save(parent.attempt_id)
            return changes
    return None
