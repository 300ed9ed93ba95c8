"""A node takes ready runs, a batch at a time. A claim never waits for another claim."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Exists, F, QuerySet, Value
from django.db.models.functions import Coalesce

from tickwork.core import bulk, children, limits, queue
from tickwork.core.database import retrying, transactional
from tickwork.core.models import (
    Attempt,
    Hold,
    Limit,
    Node,
    QueueEntry,
    Run,
    RunState,
    ScriptVersion,
    Stage,
)
from tickwork.core.nodes import Membership
from tickwork.core.turns import Turns


@dataclass(frozen=True)
class Claimant:
    membership: Membership
    targets: Sequence[str]
    users: Sequence[str]

    @property
    def ready(self) -> QuerySet[QueueEntry]:
        return QueueEntry.objects.filter(stage=Stage.READY, user__in=["", *self.users])

    @property
    def willing_node(self) -> QuerySet[Node]:
        return self.membership.row.filter(~Exists(Hold.objects.all()), drained=False)


class _Candidate(NamedTuple):
    rank: int
    due_at: datetime
    run_id: int
    limit_id: int


@retrying
def has_work(claimant: Claimant) -> bool:
    """A look that takes no lock, which on SQLite would be the whole database's."""
    return claimant.ready.filter(target__in=claimant.targets).exists()


@transactional
def claim(claimant: Claimant, room: int, turns: Turns, now: datetime) -> list[Attempt]:
    """Open up to `room` attempts. The caller starts them, then gives its turns back."""
    # With this row locked, a monitor's verdict either sees these attempts or prevents them.
    if not claimant.willing_node.select_for_update().values_list("pk"):
        return []
    attempts = _take(claimant, room, turns, now)
    scripts = _current_scripts([attempt.run for attempt in attempts])
    for attempt in attempts:
        run = attempt.run
        attempt.node_id = claimant.membership.node_id
        attempt.script_version = scripts.get((run.project_id, run.definition.spec.script))
    bulk.insert(attempts)
    return attempts


@transactional
def open_parents(claimant: Claimant, room: int, turns: Turns, now: datetime) -> list[Attempt]:
    """Open the attempts of up to `room` workflows or broadcasts, and create their children."""
    if not claimant.willing_node.exists():
        return []
    attempts = _take(claimant, room, turns, now)
    for attempt in attempts:
        spec = attempt.run.definition.spec
        if spec.timeout and not spec.broadcast:
            attempt.times_out_at = now + timedelta(seconds=spec.timeout)
        attempt.log_chunks = 0
    bulk.insert(attempts)
    for attempt in attempts:
        children.create(attempt, now)
    return attempts


def _take(claimant: Claimant, room: int, turns: Turns, now: datetime) -> list[Attempt]:
    """Take runs out of the queue; return an unsaved attempt for each."""
    run_ids = _within_limits(_candidates(claimant, room, turns), turns)
    if not run_ids:
        return []
    QueueEntry.objects.filter(pk__in=run_ids).delete()
    Run.objects.filter(pk__in=run_ids).update(
        state=RunState.RUNNING,
        reason="",
        attempt_count=F("attempt_count") + 1,
        started_at=Coalesce("started_at", Value(now)),
    )
    runs = Run.objects.select_related("definition").in_bulk(run_ids)
    return [
        Attempt(run=run, number=run.attempt_count, token=secrets.token_hex(16), started_at=now)
        for run in (runs[run_id] for run_id in run_ids)
    ]


def _candidates(claimant: Claimant, room: int, turns: Turns) -> list[_Candidate]:
    ready = claimant.ready.exclude(limit__in=turns.waits()).order_by(*queue.ORDER)
    rows = ready.select_for_update(skip_locked=True).values_list(*queue.ORDER, "limit")
    # One query a target reads the index in order. One for all would sort the whole backlog.
    found = [_Candidate(*row) for t in claimant.targets for row in rows.filter(target=t)[:room]]
    return sorted(found)[:room]


def _within_limits(candidates: list[_Candidate], turns: Turns) -> list[int]:
    if not candidates:
        return []
    involved = Limit.objects.filter(pk__in={candidate.limit_id for candidate in candidates})
    capped = set(involved.exclude(capacity=None).values_list("pk", flat=True))
    locked = limits.lock(turns.take(capped), skip_locked=True) if capped else {}
    lost = capped - locked.keys()
    turns.settle(won=locked, lost=lost)
    room = limits.room(locked)
    admitted, overfull = [], set()
    for candidate in candidates:
        limit = candidate.limit_id
        if limit in room:
            room[limit] -= 1
        if room.get(limit, 0) < 0:
            overfull.add(candidate.run_id)
        elif limit not in lost:
            admitted.append(candidate.run_id)
    if overfull:
        # Their limit is full, so the ending that frees it will let them in again.
        QueueEntry.objects.filter(pk__in=overfull).update(stage=Stage.PARKED)
    return admitted


def _current_scripts(runs: list[Run]) -> dict[tuple[int, str | None], ScriptVersion]:
    if not (names := {run.definition.spec.script for run in runs} - {None}):
        return {}
    versions = ScriptVersion.objects.current().filter(
        script__project__in={run.project_id for run in runs}, script__name__in=names
    )
    return {(version.script.project_id, version.script.name): version for version in versions}
