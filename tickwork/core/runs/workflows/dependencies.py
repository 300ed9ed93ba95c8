"""Runs that wait for other runs. One goes on, or is skipped, once all of those have ended.

An edge is added, and an ending passed on, only under the lock of the upstream run's row. So each
ending is counted exactly once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from tickwork.common.words import name_of_run
from tickwork.core.models import Cause, Edge, Run, RunState, Upstream, Wanted
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.outcomes import Outcome
from tickwork.core.runs.workflows import turns
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import bulk, locking
from tickwork.core.sql import tasks as task_sql
from tickwork.core.sql.attempts import Owners
from tickwork.core.sql.limits import LockedLimits

Link = tuple[Run, Run]  # A run, and one that it comes after.
_News = tuple[Owners, Run | None]  # A run, and one before it that has ended, if it has any.

_DEEP = 5
_WORSE = list(Upstream).index


def wait_for(run: Run, count: int, *, among_branches: bool = False) -> None:
    """Prepare an unsaved run that `link` will give so many edges.

    `among_branches` says that a step of its workflow has an `if`.
    """
    if count:
        run.waiting_for = count
        run.upstream = Upstream.NOT_TAKEN if among_branches else Upstream.SUCCEEDED
    if count or turns.needs_judging(run):
        run.state = RunState.WAITING


def link(links: Sequence[Link], now: datetime, first: Iterable[Run] = ()) -> Changes:
    """Add edges from new runs to locked ones, and count those that have ended already.

    `first` are new steps with no edge, whose turn has come.
    """
    bulk.insert([Edge(run_id=run.pk, upstream_id=upstream.pk) for run, upstream in links])
    awaited = {upstream.pk: upstream for _, upstream in links if not upstream.is_finished}
    for upstream in awaited.values():
        upstream.has_dependants = True
    bulk.update(list(awaited.values()), ["has_dependants"])
    ended: list[_News] = [(_owners(run), up) for run, up in links if up.is_finished]
    return _Wave(now).spread(ended + [(_owners(run), None) for run in first])


def pass_on(ended: Iterable[Run], now: datetime, locked_parents: Collection[int]) -> Changes:
    """What the end of these runs means for their dependants, and for theirs in turn."""
    wave = _Wave(now, locked_parents)
    return wave.spread(wave.edges_from([run for run in ended if run.has_dependants]))


def recount(run: Run, now: datetime) -> Changes:
    """Count a locked run's edges anew."""
    upstreams = [edge.upstream for edge in Edge.objects.filter(run=run).select_related("upstream")]
    Run.objects.filter(pk=run.pk).update(waiting_for=len(upstreams))
    ended: list[_News] = [(_owners(run), up) for up in upstreams if up.is_finished]
    is_first = not upstreams and turns.needs_judging(run)
    return _Wave(now).spread([(_owners(run), None)] if is_first else ended)


def _owners(run: Run) -> Owners:
    return Owners(run.pk, run.parent_id, run.limit_id)


def _outcome(run: Run, state: str, dependant: Run) -> Upstream:
    if state == RunState.SUCCEEDED:
        return Upstream.SUCCEEDED
    if turns.is_not_taken(run):  # A run that was asked for `after` a step joins no branches.
        return Upstream.NOT_TAKEN if dependant.parent_id else Upstream.SKIPPED
    if run.cause == Cause.UPSTREAM and run.upstream != Upstream.FAILED:
        return Upstream.SKIPPED
    return Upstream.FAILED


def _may_go(run: Run) -> bool:
    needed = {"success": Upstream.SUCCEEDED, "failure": Upstream.FAILED}
    return run.when == "always" or run.upstream == needed[run.when]


class _Wave:
    """Endings on their way down the graph. A skipped run is an ending too."""

    def __init__(self, now: datetime, locked_parents: Collection[int] = ()) -> None:
        self._now = now
        self._locked_parents = locked_parents
        self._runs: dict[int, Run] = {}
        self._ending: dict[int, RunState] = {}  # The final states that it has decided on.
        self._limits: LockedLimits = {}
        self._dependants: dict[int, list[Owners]] = {}
        self._parents_read: set[int] = set()
        self._turns = turns.Turns(now)
        self._followers: set[int] = set()  # Skipped for what came before them.

    def edges_from(self, ended: Collection[Run]) -> list[_News]:
        self._read_edges([run.pk for run in ended])
        return [(owners, up) for up in ended for owners in self._dependants[up.pk]]

    def spread(self, edges: list[_News]) -> Changes:
        told: dict[int, Run] = {}
        depth = 0
        while edges:
            self._lock(owners for owners, _ in edges)
            skipped: list[Run] = []
            for owners, upstream in edges:
                run = self._runs[owners.run_id]
                if not (run.is_finished or run.pk in self._ending):
                    told[run.pk] = self._tell(run, upstream)
                    skipped += [run] if run.pk in self._ending and run.has_dependants else []
            if (depth := depth + 1) >= _DEEP:
                self._read_workflows_of(skipped)
            edges = self.edges_from(skipped)
        return self._changes(list(told.values()))

    def _tell(self, run: Run, upstream: Run | None) -> Run:
        if upstream:
            run.waiting_for -= 1
            outcome = _outcome(upstream, self._ending.get(upstream.pk, upstream.state), run)
            run.upstream = max(Upstream(run.upstream), outcome, key=_WORSE)
        if not run.waiting_for:
            self._take_turn(run)
        return run

    def _take_turn(self, run: Run) -> None:
        if run.wanted == Wanted.STOPPED:  # See `cleanup`.
            self._ending[run.pk] = RunState.STOPPED
        elif run.upstream and not _may_go(run):
            is_not_taken = run.when == "success" and run.upstream == Upstream.NOT_TAKEN
            run.cause = Cause.CONDITION if is_not_taken else Cause.UPSTREAM
            self._ending[run.pk] = RunState.SKIPPED
            self._followers.add(run.pk)
        elif turns.needs_judging(run) and (outcome := self._turns.take(run)):
            self._ending[run.pk], run.cause, run.reason = outcome
        elif run.wanted != Wanted.PAUSED:
            run.state = run.state_in_its_turn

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
            locked, runs = locking.lock_and_load(new, self._locked_parents)
            self._limits.update(locked)
            self._runs.update(runs)

    def _read_edges(self, upstream_ids: Iterable[int]) -> None:
        if new := {pk for pk in upstream_ids if pk not in self._dependants}:
            self._dependants.update((upstream, []) for upstream in new)
            for upstream, dependant in attempt_sql.dependants_of(new):
                self._dependants[upstream].append(dependant)

    def _changes(self, told: list[Run]) -> Changes:
        if skipped := [run for run in told if run.pk in self._followers]:
            self._give_reasons(skipped)
        changes = Changes(dependants_are_told=True)
        for run in told:
            if state := self._ending.get(run.pk):
                changes.ends.append(End(run, Outcome(state, run.cause, run.reason), self._now))
            else:
                changes.continuing.append(run)
        if queued := [run for run in changes.continuing if run.state == RunState.QUEUED]:
            task_sql.add_definitions(queued)
            changes.limits = self._limits
        return changes

    def _give_reasons(self, skipped: Sequence[Run]) -> None:
        troubles = defaultdict(list)
        edges = Edge.objects.filter(run__in=[run.pk for run in skipped])
        edges = edges.exclude(upstream__state=RunState.SUCCEEDED).order_by("upstream")
        for run_id, pk, step, state, cause in edges.values_list(
            "run", "upstream", "upstream__step", "upstream__state", "upstream__cause"
        ):
            if pk in self._ending:
                state, cause = self._ending[pk], self._runs[pk].cause
            troubles[run_id].append(
                (cause == Cause.CONDITION, state == RunState.SKIPPED, pk, step, state)
            )
        for run in skipped:
            run.reason = "nothing before it failed"
            if run.when == "success":
                is_not_taken, _, pk, step, state = min(troubles[run.pk])
                verb = state if state in (RunState.FAILED, RunState.CRASHED) else f"was {state}"
                verb = "was not taken" if is_not_taken else verb
                run.reason = f"{name_of_run(pk, step if run.parent_id else '')} {verb}"
