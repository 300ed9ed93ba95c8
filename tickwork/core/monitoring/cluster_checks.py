"""Alerts about the installation. They go to the project `default`, which is the operator's."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from django.conf import settings

from tickwork.common import names
from tickwork.core.alerts import cases, raising
from tickwork.core.alerts.raising import Trouble
from tickwork.core.db.database import retrying
from tickwork.core.models import (
    AlertEvent,
    Event,
    EventKind,
    Node,
    NodeState,
    Project,
    QueueEntry,
    Run,
)
from tickwork.core.planning import planning
from tickwork.core.sql import backlog
from tickwork.spec.values import format_size

RUNS_AT_AN_END = 500
LOW_SHARE = 0.1
LOW_BYTES = 5 * 1024**3
# A value that hovers around its limit keeps one alert.
LINGER = timedelta(minutes=10)


def _lease() -> timedelta:
    return timedelta(seconds=settings.TICKWORK_TIMING.lease)


def _for_the_operator(summaries: Mapping[str, str]) -> list[Trouble]:
    if not summaries:
        return []
    project = Project.named(names.DEFAULT)
    return [Trouble(project.pk, subject, summary) for subject, summary in summaries.items()]


def name_of_place(entry: QueueEntry) -> str:
    parts = {"user": entry.user, "needs": entry.capability}
    return " ".join([entry.target, *(f"{word}:{text}" for word, text in parts.items() if text)])


def note_lack_of_nodes(lacks: Mapping[QueueEntry, str], now: datetime) -> None:
    """`lacks` says why, by the head of each lane. Each project hears of its own runs, too."""
    places: defaultdict[str, list[QueueEntry]] = defaultdict(list)
    for head in lacks:
        places[name_of_place(head)].append(head)
    troubles = []
    for subject, heads in places.items():
        lack = lacks[heads[-1]]
        ids = _first_of_each_task(heads, due_before=now - _lease())  # Not while a node restarts.
        waiting = defaultdict(list)
        for run in Run.objects.filter(pk__in=ids).select_related("definition").order_by("pk"):
            waiting[run.project_id].append(cases.of_run(run, lack))
        if waiting:
            waiting.setdefault(Project.named(names.DEFAULT).pk, [])
        summary = f"Runs are waiting: {lack}"
        troubles += [Trouble(pk, subject, summary, listed) for pk, listed in waiting.items()]
    raising.track(AlertEvent.NO_NODE, troubles, now, linger=_lease())


def _first_of_each_task(heads: list[QueueEntry], *, due_before: datetime) -> list[int]:
    """A long lane is read at both ends, so that a task that joins it is still named."""
    firsts: dict[tuple[int, int | None], int] = {}
    for head in heads:
        lane = backlog.lane_of(head).values_list("pk", "limit", "due_at")
        if len(rows := list(lane[:RUNS_AT_AN_END])) == RUNS_AT_AN_END:
            rows += lane.reverse()[:RUNS_AT_AN_END]
        for run_id, limit, due_at in sorted(rows):
            if due_at < due_before:
                firsts.setdefault((head.project_id, limit), run_id)
    return list(firsts.values())[: raising.MOST_CASES]


@retrying
def note_redis(now: datetime, *, is_down: bool) -> None:
    """The alert closes only after a delay, so that monitors that disagree do not make it flap."""
    troubles = _for_the_operator({"redis": "Redis is unreachable"} if is_down else {})
    raising.track(AlertEvent.REDIS_DOWN, troubles, now, linger=_lease())


@retrying
def note_disks(now: datetime) -> None:
    # A crash frees no space.
    disks = Node.objects.exclude(state=NodeState.STOPPED).values_list(
        "name", "disk_free", "disk_size"
    )
    low = {
        f"disk:{name}": f"The journal disk of node {name} is filling: "
        f"{format_size(free)} of {format_size(size)} free"
        for name, free, size in disks
        if size and free is not None and free < min(LOW_SHARE * size, LOW_BYTES)
    }
    raising.track(AlertEvent.DISK_FILLING, _for_the_operator(low), now, linger=LINGER)


@retrying
def is_planning_healthy(now: datetime) -> bool:
    """A trigger is beating, no due time is overdue, and no monitor has had to step in."""
    first = planning.next_moment()
    return (
        (first is None or first > now - _lease())
        and Node.objects.filter(state=NodeState.ALIVE, beat_at__gt=now - _lease()).exists()
        and not Event.objects.filter(ongoing__in=[True], kind=EventKind.UNPLANNED).exists()
    )
