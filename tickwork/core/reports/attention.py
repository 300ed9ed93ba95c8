"""What needs an operator's attention, in a fixed number of queries."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain
from typing import Generic, TypeVar

from django.db.models import Count, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Greatest

from tickwork.core.cluster import services
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.models import (
    Approval,
    Attempt,
    Hold,
    Node,
    NodeState,
    Project,
    QueueEntry,
    Role,
    Run,
    RunState,
    Signal,
    SignalKind,
    Stage,
    Task,
)
from tickwork.core.planning import hold
from tickwork.core.projects.visibility import Visibility
from tickwork.core.reports import failures, reasons
from tickwork.core.reports.failures import FailingTask, Failure
from tickwork.core.sql import backlog
from tickwork.spec.resources import NOTHING

MOST_OF_A_KIND = 8
RUNS_READ = 1000  # Of each stage of the queue.
LONG_WAIT = timedelta(minutes=5)
# A paused run keeps its slot and its place in its task's limit, so it is missed sooner.
LONG_RUN_PAUSE = timedelta(hours=1)
LONG_PAUSE = timedelta(days=1)

T = TypeVar("T")


@dataclass(frozen=True)
class Some(Generic[T]):
    """The first few of a kind. It is false if there are none."""

    first: Sequence[T]
    total: int

    def __len__(self) -> int:
        return self.total

    @property
    def more(self) -> int:
        return self.total - len(self.first)


@dataclass(frozen=True)
class Line:
    """Queued runs that wait for the same thing."""

    first: Run
    length: int
    due_at: datetime  # The earliest.
    reason: str
    blocker_id: int | None  # The oldest of the runs that fill their limit, if they wait for that.


@dataclass(frozen=True)
class Attention:
    holds: list[Hold]
    lacking_roles: list[str]
    lost_nodes: Some[Node]  # Crashed, or silent.
    approvals: Some[Approval]
    failing_tasks: Some[FailingTask]
    failed_one_offs: Some[Failure]
    broken_schedules: Some[Task]
    lines: Some[Line]
    paused_runs: Some[Signal]
    paused_tasks: Some[Task]
    drained_nodes: Some[Node]
    queue_is_long: bool  # If so, there may be more lines, and each may be longer.

    @property
    def count(self) -> int:
        return sum(len(kind) for kind in vars(self).values() if isinstance(kind, Sized))


def survey(project: Project, visibility: Visibility, now: datetime) -> Attention:
    nodes = list(visibility.nodes().exclude(state=NodeState.STOPPED).order_by("-beat_at"))
    alive = [node for node in nodes if node.state == NodeState.ALIVE]
    drained = [node for node in alive if node.drained_at and now - node.drained_at > LONG_PAUSE]
    tasks = Task.objects.existing().filter(project=project)
    endless_pauses = tasks.paused().filter(paused_until=None, paused_at__lt=now - LONG_PAUSE)
    has_role = {"trigger": bool(alive), "monitor": services.live(Role.MONITOR, now).exists()}
    asked = Approval.pending().filter(project=project, paused_at=None)
    queued, queue_is_long = _front_of_queue(project)
    return Attention(
        holds=[placed] if (placed := hold.current()) else [],
        lacking_roles=[role for role, is_live in has_role.items() if not is_live],
        lost_nodes=_some([n for n in nodes if n.state == NodeState.CRASHED or n.is_silent(now)]),
        approvals=_some(asked.select_related("run", "project").order_by("pk")),
        failing_tasks=Some(*failures.find_tasks(project, MOST_OF_A_KIND)),
        failed_one_offs=Some(*failures.find_one_offs(project, MOST_OF_A_KIND)),
        broken_schedules=_some(tasks.unplannable().order_by("name")),
        lines=_stuck_lines(queued, now),
        paused_runs=_some(_old_run_pauses(project, now)),
        paused_tasks=_some(endless_pauses.order_by("paused_at")),
        drained_nodes=_some(drained),
        queue_is_long=queue_is_long,
    )


def _some(rows: "list[T] | QuerySet[T]") -> Some[T]:  # type: ignore[type-var]
    total = len(rows) if isinstance(rows, list) else rows.count()
    return Some(list(rows[:MOST_OF_A_KIND]), total)


def _old_run_pauses(project: Project, now: datetime) -> QuerySet[Signal]:
    paused = Run.objects.filter(project=project, state=RunState.PAUSED)
    latest = Signal.objects.filter(run=OuterRef("run")).order_by("-pk").values("pk")
    pauses = Signal.objects.filter(run__in=paused, kind=SignalKind.PAUSED, pk=Subquery(latest[:1]))
    return pauses.filter(sent_at__lt=now - LONG_RUN_PAUSE).order_by("sent_at")


def _front_of_queue(project: Project) -> tuple[set[int], bool]:
    """The runs to judge the lines by, and whether some are left out."""
    fronts = [
        list(backlog.of_project(project.pk, stage).values_list("pk", flat=True)[:RUNS_READ])
        for stage in backlog.IN_LINE
    ]
    run_ids = set(chain(*fronts))
    if is_long := RUNS_READ in map(len, fronts):
        # One long line must not hide another that has no node, or is behind a run that hangs.
        run_ids.update(head.pk for head in backlog.heads([project.pk]))
        run_ids.update(backlog.first_parked_behind(Attempt.objects.open_in(project.pk)).values())
    return run_ids, is_long


def _stuck_lines(run_ids: set[int], now: datetime) -> Some[Line]:
    """The lines that no node serves, and those that have waited long for a slot or a limit."""
    queued = QueueEntry.objects.filter(pk__in=run_ids)
    lines = queued.values_list("target", "user", "capability", "limit").annotate(
        first=Min("run"),
        length=Count("pk"),
        # A rerun or a backfill is due in the past, and has waited only since it was asked for.
        due=Min(Greatest("due_at", Coalesce("run__requested_at", "due_at"))),
        parked=Count("pk", filter=Q(stage=Stage.PARKED)),
    )
    capacity, is_held, moving = Capacity(now), hold.current(), _limits_with_moving_backfills(now)
    stuck = {}
    for target, user, capability, limit, first, length, due_at, parked in lines.order_by(
        "due", "first"
    ):
        wish = target, user, NOTHING, capability
        is_late = now - due_at > LONG_WAIT and limit not in moving
        is_blocked = is_late and (is_held or parked or capacity.lack_of_slots(*wish))
        if is_blocked or capacity.lack_of_nodes(*wish):
            stuck[first] = (length, due_at, limit if parked == length else None)
    runs = Run.objects.in_bulk(list(stuck)[:MOST_OF_A_KIND])
    reason = reasons.explain(list(runs.values()), now)
    blockers = dict(Attempt.objects.open().values_list("run__limit").annotate(Min("run")))
    shown = [
        Line(runs[pk], length, due_at, reason[pk], blockers.get(limit) if limit else None)
        for pk, (length, due_at, limit) in stuck.items()
        if pk in runs
    ]
    return Some(shown, len(stuck))


def _limits_with_moving_backfills(now: datetime) -> set[int]:
    """The end of a long backfill has waited long, and nothing is wrong with it."""
    lately = Attempt.objects.open().filter(started_at__gt=now - LONG_WAIT, run__planned_at=None)
    return set(backlog.first_parked_behind(lately))
