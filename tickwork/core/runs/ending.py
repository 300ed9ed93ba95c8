"""The one place where a run ends, whatever the cause.

A cause takes its locks, decides on `Changes`, and calls `end_runs`. What must follow every ending
goes in `_store`. The statistics need no call: they later count each run that has a `finished_at`.
"""

import logging
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial

from django.db import transaction

from tickwork.core import queue
from tickwork.core.alerts import endings as alerts
from tickwork.core.audit import events
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db.database import OUTAGES, batches
from tickwork.core.models import Attempt, EventKind, QueueEntry, Run, RunState, Wanted
from tickwork.core.models.runs import AWAITS_TURN
from tickwork.core.runs import closing, open_failures
from tickwork.core.runs.changes import Changes
from tickwork.core.runs.events import task_events
from tickwork.core.runs.workflows import approvals, cleanup, dependencies, parents, windows
from tickwork.core.sql import bulk
from tickwork.core.sql import events as event_sql

logger = logging.getLogger(__name__)

_RUN_FIELDS = (
    "state",
    "cause",
    "reason",
    "wanted",
    "not_before",
    "started_at",
    "finished_at",
    "outputs",
    "waiting_for",
    "upstream",
)


def end_runs(
    changes: Changes, now: datetime, *, locked_parents: Collection[int] = (), cascade: bool = True
) -> None:
    """Store the changes, end the dependants and parents that end with these, and start listeners.

    Call it in the transaction that holds their locks. `locked_parents` are not locked again.
    Without `cascade`, dependants and parents are left for a monitor to repair.
    """
    if not cascade:
        _announce_if_possible(_store(changes, now), now)
        return
    all_ended: list[Run] = []
    while ended := _store(changes, now):
        busy: Collection[int] = ()
        if not changes.dependants_are_told:
            turn = windows.advance(ended, now, locked_parents)
            busy = turn.busy_parents
            ended += _store(turn.changes, now)
            ended += _store(dependencies.pass_on(ended, now, locked_parents), now)
        all_ended += ended
        changes = parents.close_finished(
            parents.ids_of(ended).difference(busy), now, locked_parents
        )
    # Once and last, as no other lock may be waited for after those of the listeners.
    task_events.announce(all_ended, partial(_store, now=now), now)


def stop_waiting(parent: Run, now: datetime) -> None:
    """Stop the children of a locked parent that await their turn, thousands in one statement.

    Those whose ending a run or a listening task waits for are left, for `end_runs`.
    """
    waiting = Run.objects.filter(AWAITS_TURN, parent=parent, finished_at=None)
    waiting.filter(~event_sql.has_listeners(), has_dependants=False).update(
        state=RunState.STOPPED,
        wanted=Wanted.STOPPED,
        cause=parent.cause,
        reason=parent.reason,
        finished_at=now,
    )


def _announce_if_possible(ended: Sequence[Run], now: datetime) -> None:
    """This may be the very thing that has kept these runs from ending. A monitor tries again."""
    try:
        with transaction.atomic():
            task_events.announce(ended, partial(_store, now=now), now)
    except OUTAGES:
        raise
    except Exception:
        logger.exception("Could not start the tasks that listen to run %s", ended[0].pk)
        for run in ended:
            message = f"The tasks that listen to run {run.pk} could not be started at its end"
            events.begin(EventKind.UNANNOUNCED, f"run:{run.pk}", message, now)


def _store(changes: Changes, now: datetime) -> list[Run]:
    """Return the runs that have ended."""
    if not (changes.ends or changes.continuing or changes.new or changes.attempts):
        return []
    ended = [end.run for end in changes.ends]
    stored = [run for run in ended if run.pk]
    in_line = [run.pk for run in stored if run.state == RunState.QUEUED]
    for run, outcome, at in changes.ends:
        run.state, run.cause, run.reason = outcome
        run.finished_at = at
    bulk.update(changes.attempts, closing.ATTEMPT_FIELDS)
    bulk.update([*stored, *changes.continuing], _RUN_FIELDS)
    bulk.insert(changes.new)
    _update_queue(changes, in_line, now)
    _report(ended, changes.attempts, now)
    return ended


def _update_queue(changes: Changes, leaving: Sequence[int], now: datetime) -> None:
    """The places that the ended runs leave in their limits go to the next in line."""
    for run_ids in batches(leaving):
        QueueEntry.objects.filter(pk__in=run_ids).delete()
    joining = [run for run in (*changes.continuing, *changes.new) if run.state == RunState.QUEUED]
    queue.enqueue(joining, changes.limits, now)
    if any(attempt.locks for attempt in changes.attempts):
        wake_triggers(Notification.WORK)  # The next in line may be for another node.


def _report(ended: Sequence[Run], attempts: Sequence[Attempt], now: datetime) -> None:
    open_failures.record([run for run in ended if alerts.can_alert(run)])
    alerts.report(ended, now, attempts)
    approvals.close(ended, now)
    for run in (attempt.run for attempt in attempts if attempt.is_of_parent):
        if run.state == RunState.STOPPED and (step := cleanup.failed_step(run)):
            alerts.report_failed_cleanup(step, now)
