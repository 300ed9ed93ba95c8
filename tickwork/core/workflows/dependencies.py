"""Runs that wait for other runs. One goes on, or is skipped, once all of those have ended.

An edge is added, and an ending passed on, only under the lock of the upstream run's row. So each
ending is counted exactly once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from tickwork.core.db import bulk, locking
from tickwork.core.models import Cause, Edge, Run, RunState, Upstream, Wanted
from tickwork.core.queueing import queue
from tickwork.core.queueing.limits import LockedLimits
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import tasks as task_sql
from tickwork.core.sql.attempts import Owners
from tickwork.core.words import name_of_run

Link = tuple[Run, Run]  # A run, and one that it comes after.

_DEEP = 5
_WORSE = list(Upstream).index
_FIELDS = ("state", "cause", "reason", "finished_at", "waiting_for", "upstream")


def wait_for(run: Run, count: int) -> None:
    """Prepare an unsaved run that `link` will give so many edges."""
    if count:
        run.state, run.waiting_for, run.upstream = RunState.WAITING, count, Upstream.SUCCEEDED


def link(links: Sequence[Link], now: datetime) -> list[Run]:
    """Add edges from new runs to locked ones; return the runs that are skipped already."""
    bulk.insert([Edge(run_id=run.pk, upstream_id=upstream.pk) for run, upstream in links])
    awaited = {upstream.pk: upstream for _, upstream in links if not upstream.is_finished}
    for upstream in awaited.values():
        upstream.has_dependants = True
    bulk.update(list(awaited.values()), ["has_dependants"])
    return _Wave(now).spread([(_owners(run), up) for run, up in links if up.is_finished])


def pass_on(ended: Iterable[Run], now: datetime, held_parents: Collection[int]) -> list[Run]:
    """Tell the dependants of runs that have just ended; return those that are skipped for it."""
    wave = _Wave(now, held_parents)
    return wave.spread(wave.edges_from([run for run in ended if run.has_dependants]))


def recount(run: Run, now: datetime) -> list[Run]:
    """Count a locked run's edges anew; return the runs that are skipped for it."""
    upstreams = [edge.upstream for edge in Edge.objects.filter(run=run).select_related("upstream")]
    Run.objects.filter(pk=run.pk).update(waiting_for=len(upstreams))
    return _Wave(now).spread([(_owners(run), up) for up in upstreams if up.is_finished])


def _owners(run: Run) -> Owners:
    return Owners(run.pk, run.parent_id, run.limit_id)


def _outcome(run: Run) -> Upstream:
    if run.state == RunState.SUCCEEDED:
        return Upstream.SUCCEEDED
    if run.cause == Cause.UPSTREAM and run.upstream != Upstream.FAILED:
        return Upstream.SKIPPED
    return Upstream.FAILED


def _may_go(run: Run) -> bool:
    needed = {"success": Upstream.SUCCEEDED, "failure": Upstream.FAILED}
    return run.when == "always" or run.upstream == needed[run.when]


class _Wave:
    """Endings on their way down the graph. A skipped run is an ending too."""

    def __init__(self, now: datetime, held_parents: Collection[int] = ()) -> None:
        self._now = now
        self._held_parents = held_parents
        self._runs: dict[int, Run] = {}
        self._limits: LockedLimits = {}
        self._dependants: dict[int, list[Owners]] = {}
        self._parents_read: set[int] = set()

    def edges_from(self, ended: Collection[Run]) -> list[tuple[Owners, Run]]:
        self._read_edges([run.pk for run in ended])
        return [(owners, up) for up in ended for owners in self._dependants[up.pk]]

    def spread(self, edges: list[tuple[Owners, Run]]) -> list[Run]:
        told: dict[int, Run] = {}
        depth = 0
        while edges:
            self._lock(owners for owners, _ in edges)
            skipped: list[Run] = []
            for owners, upstream in edges:
                if not (run := self._runs[owners.run_id]).is_finished:
                    told[run.pk] = self._tell(run, upstream)
                    skipped += [run] if run.is_finished and run.has_dependants else []
            if (depth := depth + 1) >= _DEEP:
                self._read_workflows_of(skipped)
            edges = self.edges_from(skipped)
        return self._save(list(told.values())) if told else []

    def _tell(self, run: Run, upstream: Run) -> Run:
        run.waiting_for -= 1
        run.upstream = max(Upstream(run.upstream), _outcome(upstream), key=_WORSE)
        if not run.waiting_for and run.wanted == Wanted.STOPPED:  # See `cleanup`.
            run.state, run.finished_at = RunState.STOPPED, self._now
        elif not run.waiting_for and not _may_go(run):
            run.state, run.cause, run.finished_at = RunState.SKIPPED, Cause.UPSTREAM, self._now
        elif not run.waiting_for and run.wanted != Wanted.PAUSED:
            run.state = RunState.QUEUED
        return run

    def _read_workflows_of(self, skipped: Collection[Run]) -> None:
        """All at once, or a failure at the head of a long chain would cost queries at each link."""
        if parents := {run.parent_id for run in skipped if run.parent_id} - self._parents_read:
            self._parents_read |= parents
            steps = Run.objects.unfinished().filter(parent__in=parents, waiting_for__gt=0)
            waiting = [Owners(*row) for row in steps.values_list("pk", "parent", "limit")]
            self._lock(waiting)
            self._read_edges(owners.run_id for owners in waiting)

    def _lock(self, wanted: Iterable[Owners]) -> None:
        if new := {owners for owners in wanted if owners.run_id not in self._runs}:
            locked, runs = locking.lock_and_load(new, self._held_parents)
            self._limits.update(locked)
            self._runs.update(runs)

    def _read_edges(self, upstream_ids: Iterable[int]) -> None:
        if new := {pk for pk in upstream_ids if pk not in self._dependants}:
            self._dependants.update((upstream, []) for upstream in new)
            for upstream, dependant in attempt_sql.dependants_of(new):
                self._dependants[upstream].append(dependant)

    def _save(self, told: list[Run]) -> list[Run]:
        if skipped := [run for run in told if run.state == RunState.SKIPPED]:
            self._give_reasons(skipped)
        bulk.update(told, _FIELDS)
        if queued := [run for run in told if run.state == RunState.QUEUED]:
            task_sql.add_definitions(queued)
            queue.enqueue(queued, self._limits, self._now)
        return [run for run in told if run.is_finished]

    def _give_reasons(self, skipped: Sequence[Run]) -> None:
        troubles = defaultdict(list)
        edges = Edge.objects.filter(run__in=[run.pk for run in skipped])
        edges = edges.exclude(upstream__state=RunState.SUCCEEDED).order_by("upstream")
        for run_id, pk, step, state in edges.values_list(
            "run", "upstream", "upstream__step", "upstream__state"
        ):
            troubles[run_id].append((pk, step, self._runs[pk].state if pk in self._runs else state))
        for run in skipped:
            run.reason = "nothing before it failed"
            if run.when == "success":
                pk, step, state = min(troubles[run.pk], key=lambda up: up[2] == RunState.SKIPPED)
                verb = state if state in (RunState.FAILED, RunState.CRASHED) else f"was {state}"
                run.reason = f"{name_of_run(pk, step if run.parent_id else '')} {verb}"
