"""A node takes ready runs, a batch at a time. A claim never waits for another claim."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from tickwork.core import activity
from tickwork.core.claiming.selection import Recollection, Seeker, Selection
from tickwork.core.claiming.turns import Turns
from tickwork.core.cluster.nodes import Membership
from tickwork.core.db import bulk
from tickwork.core.db.database import retrying, transactional
from tickwork.core.db.row_shapes import shape_of
from tickwork.core.models import Attempt, Run, Stage
from tickwork.core.queueing import limits
from tickwork.core.queueing.demands import Demand
from tickwork.core.running import pins
from tickwork.core.specs import later_fields
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import nodes as node_sql
from tickwork.core.sql import queue as queue_sql
from tickwork.core.sql import rows as row_sql
from tickwork.core.sql import tasks as task_sql
from tickwork.core.sql.nodes import Offer
from tickwork.core.sql.queue import Candidate
from tickwork.core.tenancy import trust
from tickwork.core.workflows import children


@dataclass(frozen=True)
class Claimant:
    membership: Membership
    targets: Sequence[str]
    users: Sequence[str]
    past: Recollection = field(default_factory=Recollection)

    @property
    def entry_users(self) -> list[str]:
        return ["", *self.users]

    def offer(self, *, lock: bool) -> Offer | None:
        """The node's CPUs and memory; None unless it is alive and not drained, with no hold."""
        node = self.membership
        return node_sql.offer_of_node(node.node_id, node.incarnation, lock=lock)

    def seeker(self, node_id: int | None, offer: Offer) -> Seeker:
        return Seeker(node_id, self.targets, self.entry_users, offer.amount, offer.is_uncontested)


@retrying
def has_work(claimant: Claimant) -> bool:
    """A look that takes no lock, which on SQLite would be the whole database's."""
    return queue_sql.any_ready(claimant.targets, claimant.entry_users)


@transactional
def claim(claimant: Claimant, room: int, turns: Turns, now: datetime) -> list[Attempt]:
    """Open up to `room` attempts. The caller starts them, then gives its turns back."""
    # With this row locked, a monitor's verdict either sees these attempts or prevents them.
    if (offer := claimant.offer(lock=True)) is None:
        return []
    seeker = claimant.seeker(claimant.membership.node_id, offer)
    allowed = trust.claimable_definitions(claimant.targets) if offer.is_unprotected else None
    with queue_sql.only_definitions(allowed):
        attempts = _take(seeker, claimant.past, room, turns, now)
    _add_ancestors([attempt.run for attempt in attempts])
    pins.choose_scripts(attempts)
    for attempt in attempts:
        attempt.node_id = claimant.membership.node_id
    bulk.insert(attempts)
    if not claimant.past.expects_plain:
        claimant.past.shares.watch(attempt.pk for attempt in attempts)
    return attempts


@transactional
def open_parents(claimant: Claimant, room: int, turns: Turns, now: datetime) -> list[Attempt]:
    """Open the attempts of up to `room` workflows or broadcasts, and create their children."""
    if (offer := claimant.offer(lock=False)) is None:
        return []
    attempts = _take(claimant.seeker(None, offer), claimant.past, room, turns, now)
    for attempt in attempts:
        spec = attempt.run.definition.spec
        if spec.timeout and not spec.broadcast:
            attempt.times_out_at = now + timedelta(seconds=spec.timeout)
        attempt.log_chunks = 0
    bulk.insert(attempts)
    for attempt in attempts:
        task = attempt.run.definition.task_name
        activity.note_once_committed(
            "Attempt started", run=attempt.run_id, attempt=attempt.number, task=task
        )
        children.create(attempt, now)
    return attempts


def _take(
    seeker: Seeker, past: Recollection, room: int, turns: Turns, now: datetime
) -> list[Attempt]:
    """Take runs out of the queue; return an unsaved attempt for each."""
    candidates = _candidates(seeker, past, room, turns, now)
    if not (run_ids := _within_limits(candidates, turns)):
        return []
    attempt_sql.mark_running(run_ids, now)
    runs = row_sql.load(Run, run_ids)
    task_sql.add_definitions(runs.values())
    queue_sql.remove_entries(run_ids)  # Last, so that the attempts are made meanwhile.
    # This undoes the claim, and the next one passes such runs by.
    later_fields.require_known(*(run.definition for run in runs.values()))
    attempts = [_new_attempt(runs[run_id], now) for run_id in run_ids]
    # Among projects, or with locks or resources, any ending may change whose turn it is. And a
    # candidate that was left out may just have been parked.
    if past.expects_plain and len(run_ids) == len(candidates):
        lines = {candidate.limit_id for candidate in candidates if candidate.has_line}
        for attempt in attempts:
            attempt.is_unfollowed = attempt.run.limit_id not in lines and _stands_alone(attempt.run)
    return attempts


def _stands_alone(run: Run) -> bool:
    return not (run.parent_id or run.has_dependants or run.definition.spec.retries)


def _new_attempt(run: Run, now: datetime) -> Attempt:
    demand = Demand.of(run.definition.spec, is_shard=run.shard is not None)
    attempt = shape_of(Attempt).new(
        number=run.attempt_count, token=_new_token(now), started_at=now, **demand.columns
    )
    attempt.run = run
    return attempt


def _new_token(now: datetime) -> str:
    """It starts with the time, so that new tokens share a page of their index, however large."""
    return f"{int(now.timestamp()) % 2**32:08x}{secrets.token_hex(12)}"


def _candidates(
    seeker: Seeker, past: Recollection, room: int, turns: Turns, now: datetime
) -> list[Candidate]:
    """A lone project's plain runs are simply taken from the front."""
    if past.expects_plain and seeker.is_uncontested:
        first = _first_in_line(seeker, past, room, turns)
        if all(candidate.is_plain for candidate in first):
            return first
    return Selection(seeker, past, room, turns, now).lock()


def _first_in_line(seeker: Seeker, past: Recollection, room: int, turns: Turns) -> list[Candidate]:
    wanted = seeker.targets, seeker.users, turns.waits()
    if past.expects_few and len(found := queue_sql.lock_any_ready(*wanted, room + 1)) <= room:
        return sorted(found)
    found = queue_sql.lock_first_ready(*wanted, room)
    past.expects_few = len(found) < room
    return sorted(found)[:room]


def _within_limits(candidates: list[Candidate], turns: Turns) -> list[int]:
    if not (capped := {each.limit_id for each in candidates if each.limit_id and each.is_capped}):
        return [candidate.run_id for candidate in candidates]
    locked = limits.lock(turns.take(capped), skip_locked=True)
    lost = capped - locked.keys()
    turns.settle(won=locked, lost=lost)
    room = limits.room(locked)
    admitted, overfull = [], set()
    for candidate in candidates:
        limit = candidate.limit_id
        if limit in room:
            room[limit] -= 1
        if limit in room and room[limit] < 0:
            overfull.add(candidate.run_id)
        elif limit not in lost:
            admitted.append(candidate.run_id)
    if overfull:
        # Their limit is full, so the ending that frees it will let them in again.
        queue_sql.move_entries(overfull, Stage.PARKED)
    return admitted


def _add_ancestors(runs: Collection[Run]) -> None:
    """A step starts with the parameters and inputs of the workflows that it is part of."""
    while parents := row_sql.load(Run, {run.parent_id for run in runs if run.parent_id}):
        for run in runs:
            if run.parent_id:
                run.parent = parents[run.parent_id]
        runs = parents.values()
