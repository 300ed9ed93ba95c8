"""Which queued runs are ready to be claimed.

Of the runs behind a limit, only the first few, as many as it has room for, are ready. The rest
are parked out of the claims' way. Callers hold the locks of the limits they pass in.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet

from tickwork.core import calls, lanes, limits, targets
from tickwork.core.database import BATCH_SIZE, batches, transactional
from tickwork.core.demands import Demand
from tickwork.core.hints import Hint, wake_triggers
from tickwork.core.limits import LockedLimits
from tickwork.core.models import QueueEntry, Run, Stage
from tickwork.core.spec import TaskSpec

ORDER = ("rank", "due_at", "pk")


class _Place(NamedTuple):
    """Tuples of these compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    limit_id: int
    stage: str
    target: str
    user: str


def placement(spec: TaskSpec) -> dict[str, Any]:
    """The fields of a queue entry that say where it may start, and what it needs there."""
    return _placement(spec, targets.of_spec(spec), Demand.of(spec), is_step=False)


def placement_of(run: Run) -> dict[str, Any]:
    """The same, for a run that may be a step, a shard or a retry."""
    spec = run.definition.spec
    demand = Demand.of(spec, is_shard=run.shard is not None)
    return _placement(spec, targets.of_run(run), demand, is_step=run.parent_id is not None)


def _placement(spec: TaskSpec, target: str, demand: Demand, *, is_step: bool) -> dict[str, Any]:
    user = (spec.user if spec.steps is None else None) or ""  # A workflow's is its steps'.
    lane = lanes.name(target, user, demand, is_step=is_step)
    return {"target": target, "user": user, "lane": lane, **demand.columns}


def enqueue(runs: Sequence[Run], locked: LockedLimits, now: datetime) -> None:
    """Put queued runs in line, and let in whatever these limits have room for."""
    entries = [_entry(run, locked, now) for run in runs]
    QueueEntry.objects.bulk_create(entries, batch_size=BATCH_SIZE)
    if any(entry.stage == Stage.DELAYED for entry in entries):
        wake_triggers(Hint.DUE)
    calls.announce((entry.target, entry.user) for entry in entries if entry.stage == Stage.READY)
    admit(locked)


def _entry(run: Run, locked: LockedLimits, now: datetime) -> QueueEntry:
    delayed = run.not_before is not None and run.not_before > now
    return QueueEntry(
        run_id=run.pk,
        project_id=run.project_id,
        stage=Stage.DELAYED if delayed else _first_stage(_capacity(run.limit_id, locked)),
        limit_id=run.limit_id,
        rank=-run.queue_priority,
        due_at=run.due_at,
        not_before=run.not_before if delayed else None,
        **placement_of(run),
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
    calls.announce((target, user) for stage, target, user in ready if stage == Stage.READY)
    admit(locked)
    return len(limit_of)


def admit(locked: LockedLimits) -> int:
    """Make the first runs of each limit's line ready and park the rest; return how many got in."""
    if not (room := limits.room(locked)):
        return 0
    ready = QueueEntry.objects.filter(limit__in=room, stage=Stage.READY)
    lines = _first_parked(room)
    for place in _places(ready):
        lines[place.limit_id].add(place)
    moves: dict[Stage, list[_Place]] = {Stage.READY: [], Stage.PARKED: []}
    for limit, line in lines.items():
        for position, place in enumerate(sorted(line)):
            stage = Stage.READY if position < room[limit] else Stage.PARKED
            if stage != place.stage:
                moves[stage].append(place)
    for stage, places in moves.items():
        for batch in batches([place.run_id for place in places]):
            QueueEntry.objects.filter(pk__in=batch).update(stage=stage)
    calls.announce((place.target, place.user) for place in moves[Stage.READY])
    return len(moves[Stage.READY])


def _first_parked(room: dict[int, int]) -> defaultdict[int, set[_Place]]:
    """The head of each parked line: one query for many short lines, and no walk of a long one."""
    heads: defaultdict[int, set[_Place]] = defaultdict(set)
    pending = [limit for limit in room if room[limit]]
    while pending:
        size = sum(room[limit] for limit in pending)
        parked = QueueEntry.objects.filter(limit__in=pending, stage=Stage.PARKED)
        page = _places(parked.order_by("limit_id", *ORDER)[:size])
        for place in page:
            heads[place.limit_id].add(place)
        if len(page) < size:
            break
        reached = page[-1].limit_id
        pending = [
            limit for limit in pending if limit >= reached and len(heads[limit]) < room[limit]
        ]
    return heads


def _places(entries: QuerySet[QueueEntry]) -> list[_Place]:
    return [_Place(*row) for row in entries.values_list(*ORDER, "limit", "stage", "target", "user")]
