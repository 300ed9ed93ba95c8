"""Why a run waits.

The answer is worked out when someone asks, from the limits and the nodes as they are then. A
stored one would go stale, or cost a write to every waiting run whenever a node came or went.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import Min, Q

from tickwork.common.words import count_of, moment, name_of_run, roughly
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.models import (
    UNFINISHED,
    Approval,
    Attempt,
    Cause,
    Edge,
    Limit,
    QueueEntry,
    Run,
    RunState,
    Stage,
    Wanted,
)
from tickwork.core.planning import hold
from tickwork.core.projects import trust
from tickwork.core.reports.contention import Contention, beyond_quota
from tickwork.core.sql import limits, targets
from tickwork.core.sql import nodes as node_sql
from tickwork.core.sql import queue as queue_sql
from tickwork.core.sql import rows as row_sql
from tickwork.core.sql.batch import Batch

ABOUT_TO_START = "about to start"


def explain(runs: Sequence[Run], now: datetime) -> dict[int, str]:
    """Each run's reason, by its id, in a fixed number of queries. Empty for one that just runs."""
    unfinished = [run for run in runs if not run.is_finished]
    reasons = {run.pk: run.reason for run in runs}
    if unfinished:
        scene = _Scene(unfinished, now)
        for run in unfinished:
            # One that has moved on since the caller read it as waiting is still shown as waiting.
            waits = run.state in (RunState.WAITING, RunState.QUEUED)
            reasons[run.pk] = scene.reason_of(run) or (ABOUT_TO_START if waits else "")
    return reasons


def _last_attempts(run_ids: list[int]) -> dict[int, Attempt]:
    if not run_ids:
        return {}
    attempts = Attempt.objects.filter(run__in=run_ids).select_related("node").order_by("number")
    return {attempt.run_id: attempt for attempt in attempts}


def _first_awaited(run_ids: list[int]) -> dict[int, Run]:
    if not run_ids:
        return {}
    edges = Edge.objects.filter(run__in=run_ids, upstream__state__in=UNFINISHED)
    first_of = dict(edges.values_list("run").annotate(Min("upstream")))
    runs = Run.objects.only("step").in_bulk(first_of.values())
    return {run_id: runs[first] for run_id, first in first_of.items()}


def _pending_approvals(runs: Sequence[Run], attempts: Iterable[Attempt]) -> dict[int, Approval]:
    """For an approval its own, and for a workflow the first within it."""
    own = [run.pk for run in runs if run.is_approval]
    begun = [attempt.run_id for attempt in attempts if attempt.is_of_parent]
    if not (own or begun):
        return {}
    of_runs = Q(pk__in=own) | Q(outermost__in=begun) | Q(run__parent__in=begun)
    rows = Approval.pending().filter(of_runs, paused_at=None).select_related("run").order_by("-pk")
    return {pk: row for row in rows for pk in (row.pk, row.run.parent_id or 0, row.outermost_id)}


def _terms_of(approval: Approval) -> str:
    until = f" until {moment(approval.times_out_at)}" if approval.times_out_at else ""
    return f"approval by an {approval.role}{until}"


class _Scene:
    def __init__(self, runs: Sequence[Run], now: datetime) -> None:
        self.now = now
        self.definitions = {run.pk: run.definition_id for run in runs}
        self.debounced = {run.pk for run in runs if run.event and not run.attempt_count}
        # In one round trip, as the answer to a request for a run competes with its start.
        batch = Batch()
        holds, nodes = batch.add(hold.query()), batch.add(node_sql.live_nodes())
        entries = batch.add(queue_sql.entries_of([run.pk for run in runs]))
        batch.send()
        self.hold = next(iter(holds), None)
        self.capacity = Capacity(now, live_nodes=nodes)
        self.entries = {entry.pk: entry for entry in entries}
        self.contention = Contention(self.entries.values(), self.capacity)
        parked = {
            e.limit_id for e in self.entries.values() if e.limit_id and e.stage == Stage.PARKED
        }
        self.limits, self.in_use = row_sql.load(Limit, parked), limits.in_use(parked)
        self.last_attempts = _last_attempts([run.pk for run in runs if run.attempt_count])
        self.approvals = _pending_approvals(runs, self.last_attempts.values())
        self.awaited = _first_awaited([run.pk for run in runs if run.state == RunState.WAITING])

    def reason_of(self, run: Run) -> str:
        attempt = self.last_attempts.get(run.pk)
        if attempt and attempt.finished_at is None:
            return self._of_executing(run, attempt)
        if run.wanted == Wanted.PAUSED:
            return run.reason
        if run.awaits_turn:
            return f"waiting for its turn ({'max_parallel' if run.is_item else 'at_once'})"
        if run.is_approval and (approval := self.approvals.get(run.pk)):
            return f"waiting for {_terms_of(approval)}"
        if first := self.awaited.get(run.pk):
            more = f" and {run.waiting_for - 1:,} more" if run.waiting_for > 1 else ""
            return f"waiting for {name_of_run(first.pk, first.step if run.parent_id else '')}{more}"
        if not (entry := self.entries.get(run.pk)):
            return ""
        waiting = self._of_queued(entry)
        return (
            f"attempt {attempt.number} {attempt.state} ({attempt.reason}); {waiting}"
            if attempt
            else waiting
        )

    def _of_executing(self, run: Run, attempt: Attempt) -> str:
        node = attempt.node
        if node and (silence := self.now - node.beat_at) > timedelta(seconds=node.lease):
            return f"node {node.name} has been silent for {roughly(silence)}"
        if attempt.is_cleaning_up and run.wanted != Wanted.PAUSED:
            why = "timed out" if attempt.cause == Cause.TIMEOUT else run.reason
            return f"cleaning up ({why}); stop it again to end that"
        if attempt.cause == Cause.TIMEOUT:
            return "timed out, and its steps are being stopped"
        if run.wanted == Wanted.STOPPED:
            return f"stop requested ({run.reason})"
        if run.wanted == Wanted.PAUSED:
            return run.reason if run.state == RunState.PAUSED else "pause requested"
        if approval := self.approvals.get(run.pk):
            return f"step {approval.run.step} (run {approval.pk}) waits for {_terms_of(approval)}"
        return "resume requested" if run.state == RunState.PAUSED else ""

    def _of_queued(self, entry: QueueEntry) -> str:
        if entry.not_before and entry.not_before > self.now:
            why = " for further events (debounce)" if entry.pk in self.debounced else ""
            return f"waiting until {moment(entry.not_before)}{why}"
        if self.hold:
            note = f": {self.hold.reason}" if self.hold.reason else ""
            return f"every node was put on hold by {self.hold.placed_by}{note}"
        if lack := self.capacity.lack_of_nodes(*entry.wish):
            return lack
        if objection := self._objection_of_nodes(entry):
            return objection
        if excess := beyond_quota(entry):
            return excess
        if entry.limit_id and entry.stage == Stage.PARKED:
            return self._of_parked(self.limits[entry.limit_id])
        return self.contention.reason_of(entry) or ABOUT_TO_START

    def _objection_of_nodes(self, entry: QueueEntry) -> str:
        nodes = self.capacity.takers(*entry.wish)
        if not targets.takes_a_slot(entry.target) or not all(n.is_unprotected for n in nodes):
            return ""
        objection = self._objections[self.definitions[entry.pk]]
        return objection and trust.explain(objection, f"node {nodes[0].name}")

    @cached_property
    def _objections(self) -> dict[int, str]:
        return trust.objections(set(self.definitions.values()))

    def _of_parked(self, limit: Limit) -> str:
        capacity, used = limit.capacity or 0, self.in_use.get(limit.pk, 0)
        ahead = (
            f"{count_of(used, 'run')} of the task to end" if used >= capacity else "earlier runs"
        )
        return f"waiting for {ahead}: its concurrency limit is {capacity}"
