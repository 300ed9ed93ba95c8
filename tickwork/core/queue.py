"""Which queued runs are ready to be claimed.

Of the runs behind a limit, only the first few, as many as it has room for, are ready. The rest
are parked out of the claims' way. Callers hold the locks of the limits they pass in.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from tickwork.core.cluster import wakeups
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db.database import BATCH_SIZE, batches, transactional
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import QueueEntry, Run, Stage
from tickwork.core.sql import bulk, lanes, limits, targets
from tickwork.core.sql import queue as queue_sql
from tickwork.core.sql.batch import Batch
from tickwork.core.sql.limits import LockedLimits
from tickwork.core.sql.needs import Needs
from tickwork.core.sql.queue import Place
from tickwork.spec.kinds import RunKind
from tickwork.spec.resources import ResourceRequest
from tickwork.spec.task import TaskSpec


def placement(spec: TaskSpec, capability: str) -> dict[str, Any]:
    """The fields of a queue entry that say where it may start, and what it needs there."""
    resources = ResourceRequest.of(spec)
    return _placement(spec, targets.of_spec(spec), resources, capability, is_step=False)


def placement_of(run: Run, needs: Needs) -> dict[str, Any]:
    """The same, for a run that may be a step, a node run or a retry."""
    spec, is_step = run.definition.spec, run.parent_id is not None
    resources = ResourceRequest.of(spec, is_node_run=run.is_node_run)
    capability = needs.of(spec, run.project_id)
    return _placement(spec, targets.of_run(run), resources, capability, is_step=is_step)


def _placement(
    spec: TaskSpec, target: str, resources: ResourceRequest, capability: str, *, is_step: bool
) -> dict[str, Any]:
    is_workflow = RunKind.of(spec) is RunKind.WORKFLOW
    user = "" if is_workflow else spec.user or ""  # A workflow's is its steps'.
    lane = lanes.name(target, user, resources, capability, is_step=is_step)
    place = {"target": target, "user": user, "capability": capability}
    return {**place, "lane": lane, **resources.columns}


def enqueue(runs: Sequence[Run], locked: LockedLimits, now: datetime) -> None:
    """Put queued runs in line, and let in whatever these limits have room for.

    A run whose limit is not among them is left to `release_delayed`, which can wait for its lock.
    """
    needs = Needs()
    entries = [_entry(run, locked, needs, now) for run in runs]
    admit(locked, [entry for entry in entries if entry.stage == Stage.PARKED])
    bulk.insert(entries)
    if any(entry.stage == Stage.DELAYED for entry in entries):
        wake_triggers(Notification.DUE)
    wakeups.announce((entry.target, entry.user) for entry in entries if entry.stage == Stage.READY)


def _entry(run: Run, locked: LockedLimits, needs: Needs, now: datetime) -> QueueEntry:
    not_before = max(run.not_before or now, now)
    delayed = not_before > now or (run.limit_id is not None and run.limit_id not in locked)
    return shape_of(QueueEntry).new(
        run_id=run.pk,
        project_id=run.project_id,
        stage=Stage.DELAYED if delayed else _first_stage(_capacity(run.limit_id, locked)),
        limit_id=run.limit_id,
        rank=-run.queue_priority,
        due_at=run.due_at,
        not_before=not_before if delayed else None,
        **placement_of(run, needs),
    )


def _capacity(limit_id: int | None, locked: LockedLimits) -> int | None:
    return None if limit_id is None else locked[limit_id]


def _first_stage(capacity: int | None) -> Stage:
    return Stage.READY if capacity is None else Stage.PARKED


def sort_line(limit_id: int, capacity: int | None) -> None:
    """Sort a locked limit's line anew, as its capacity or its runs' ranks may have changed."""
    stage = _first_stage(capacity)
    other = Stage.PARKED if stage == Stage.READY else Stage.READY
    QueueEntry.objects.filter(limit=limit_id, stage=other).update(stage=stage)
    admit({limit_id: capacity})


@transactional
def release_delayed(now: datetime) -> int:
    """Put a batch of the runs whose time has come in line; return how many."""
    due = QueueEntry.objects.filter(not_before__lte=now)
    limit_of = dict(due.order_by("not_before").values_list("pk", "limit")[:BATCH_SIZE])
    if not limit_of:
        return 0
    locked = limits.lock(limit_of.values())
    for stage in (Stage.READY, Stage.PARKED):
        ids = [
            run
            for run, limit in limit_of.items()
            if _first_stage(_capacity(limit, locked)) == stage
        ]
        due.filter(pk__in=ids).update(stage=stage, not_before=None)
    ready = QueueEntry.objects.filter(pk__in=limit_of).values_list("stage", "target", "user")
    wakeups.announce((target, user) for stage, target, user in ready if stage == Stage.READY)
    admit(locked)
    return len(limit_of)


def admit(locked: LockedLimits, unsaved: Sequence[QueueEntry] = ()) -> int:
    """Make the first runs of each limit's line ready and park the rest; return how many got in.

    Entries that are yet to be saved take their places too, and so are written only once.
    """
    if not (capped := limits.capped(locked)):
        return 0
    room, lines = _room_and_heads(capped)
    newcomers = {entry.run_id: entry for entry in unsaved}
    for entry in unsaved:
        place = Place._make(getattr(entry, field) for field in Place._fields)
        lines[place.limit_id].add(place)
    moves: dict[Stage, list[Place]] = {Stage.READY: [], Stage.PARKED: []}
    for limit, line in lines.items():
        for position, place in enumerate(sorted(line)):
            stage = Stage.READY if position < room[limit] else Stage.PARKED
            if place.run_id in newcomers:
                newcomers[place.run_id].stage = stage
            elif stage != place.stage:
                moves[stage].append(place)
    for stage, places in moves.items():
        for batch in batches([place.run_id for place in places]):
            queue_sql.move_entries(batch, stage)
    wakeups.announce((place.target, place.user) for place in moves[Stage.READY])
    return len(moves[Stage.READY])


def _room_and_heads(capped: dict[int, int]) -> tuple[dict[int, int], defaultdict[int, set[Place]]]:
    """Of each limit: its room, and the entries that are ready or might become so."""
    batch = Batch()
    used = batch.add(limits.count_in_use(capped))
    places = batch.add(*queue_sql.ready_and_next(capped))
    batch.send()
    room = limits.room_left(dict(capped), used)
    waiting = {place.limit_id for place in places if place.stage == Stage.PARKED}
    places += queue_sql.first_parked({limit: room[limit] for limit in waiting if room[limit] > 1})
    lines: defaultdict[int, set[Place]] = defaultdict(set)
    for place in places:
        lines[place.limit_id].add(place)
    return room, lines
