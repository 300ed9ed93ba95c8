"""A project's named locks: their capacities, who holds them and who waits."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

from django.db.models import Count, QuerySet
from pydantic import BaseModel, ConfigDict, Field

from tickwork.common import names
from tickwork.common.errors import NotFound
from tickwork.core.audit import audit
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db import bounded
from tickwork.core.db.database import transactional
from tickwork.core.db.indexes import along
from tickwork.core.models import Attempt, Lock, LockUse, Project, QueueEntry
from tickwork.core.sql import backlog, lanes, limits
from tickwork.core.sql import projects as project_sql
from tickwork.spec.values import Whole, validate

CAPACITY = 1  # Of a lock that was named and never set.
WAITERS_SHOWN = 10
WAITERS_READ = 2000


class LockSetting(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    capacity: Annotated[Whole, Field(ge=0, le=10**6)] = Field(
        description="How many runs may hold it at once. With 0, all of them wait."
    )


@dataclass
class LockReport:
    name: str
    capacity: int = CAPACITY
    declared: bool = False
    tasks: list[str] = field(default_factory=list)
    holders: list[int] = field(default_factory=list)  # Runs.
    waiting: int = 0  # See `bounded.count`.
    first_waiting: list[int] = field(default_factory=list)


def capacities(project_ids: Collection[int]) -> defaultdict[int, dict[str, int]]:
    """Of the locks that were set, by project and name."""
    found: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for (project_id, name), capacity in project_sql.lock_capacities(project_ids).fetch():
        found[project_id][name] = capacity
    return found


@transactional
def save(project: Project, name: str, data: Mapping[str, Any]) -> bool:
    """Set a capacity; return whether it had none. Runs that hold the lock keep it."""
    names.require_name(name, "name")
    capacity = validate(LockSetting, data).capacity
    limits.lock([limits.project_lock_of(project.pk)])
    wake_triggers(Notification.WORK)
    old, new = _setting(project, name), {"capacity": capacity}
    Lock.objects.update_or_create(new, project=project, name=name)
    if old != new:
        action = "lock.update" if old else "lock.create"
        audit.record(action, name, project=project, before=old, after=new)
    return not old


def _setting(project: Project, name: str) -> Mapping[str, object]:
    return Lock.objects.filter(project=project, name=name).values("capacity").first() or {}


@transactional
def delete(project: Project, name: str) -> None:
    """Forget the capacity. For whoever still names the lock, it is 1 again."""
    limits.lock([limits.project_lock_of(project.pk)])
    if not (names.is_name(name) and (old := _setting(project, name))):
        raise NotFound(f"No capacity is set for a lock named {name[: names.MAX_LENGTH]!r}.")
    Lock.objects.filter(project=project, name=name).delete()
    audit.record("lock.delete", name, project=project, before=old)
    wake_triggers(Notification.WORK)


def find(project: Project, name: str) -> LockReport:
    if not (found := [report for report in survey(project) if report.name == name]):
        raise NotFound(f"There is no lock named {name[: names.MAX_LENGTH]!r}.")
    add_waiters(project, found)
    return found[0]


def survey(project: Project) -> list[LockReport]:
    """Every lock that is set, named by a task, held or waited for, by name."""
    declared = capacities([project.pk])[project.pk]
    found = {name: LockReport(name, capacity, True) for name, capacity in declared.items()}

    def report(name: str) -> LockReport:
        return found.setdefault(name, LockReport(name))

    uses = LockUse.objects.filter(task__project=project, task__deleted_at=None)
    for name, task in sorted(set(uses.values_list("name", "task__name"))):
        report(name).tasks.append(task)
    holding = Attempt.objects.open_in(project.pk).exclude(locks="")
    for held, run_id in holding.order_by("pk").values_list("locks", "run"):
        for name in held.split():
            report(name).holders.append(run_id)
    for wanted, count in _lengths_of_lanes(project):
        for name in wanted.split():
            report(name).waiting = min(report(name).waiting + count, bounded.MOST_COUNTED + 1)
    return [found[name] for name in sorted(found)]


def add_waiters(project: Project, reports: Sequence[LockReport]) -> None:
    """Name the first runs that wait for each, as far as they are near the front of the line."""
    by_name = {report.name: report for report in reports}
    for *_, run_id, wanted in _front(project, reports[0].name if len(reports) == 1 else ""):
        for name in by_name.keys() & wanted.split():
            if len(waiters := by_name[name].first_waiting) < WAITERS_SHOWN:
                waiters.append(run_id)


def _lengths_of_lanes(project: Project) -> list[tuple[str, int]]:
    if heads := _heads_if_long(project):
        return [(head.locks, bounded.count(backlog.lane_of(head))) for head in heads]
    lanes_with_locks = _in_line(project).values_list("lane", "locks").annotate(Count("pk"))
    return [(wanted, count) for _, wanted, count in lanes_with_locks]


def _front(project: Project, name: str) -> list[tuple[int, datetime, int, str]]:
    """The place and the locks of each run near the front, if its locks hold this text."""
    columns = ("rank", "due_at", "pk", "locks")
    if heads := _heads_if_long(project):
        lines = (backlog.lane_of(head) for head in heads if name in head.locks)
        return sorted(row for line in lines for row in line.values_list(*columns)[:WAITERS_SHOWN])
    line = _in_line(project).filter(locks__contains=name).order_by(*columns[:3])
    return list(line.values_list(*columns)[:WAITERS_READ])


def _heads_if_long(project: Project) -> list[QueueEntry]:
    """Too many to read at once are read lane by lane."""
    is_long = bounded.count(_in_line(project)) > bounded.MOST_COUNTED
    return backlog.heads([project.pk], first_lane=lanes.WITH_LOCKS) if is_long else []


def _in_line(project: Project) -> QuerySet[QueueEntry]:
    entries = QueueEntry.objects.filter(project=project, stage__in=backlog.IN_LINE)
    return along("lane_order", entries.filter(lane__gte=lanes.WITH_LOCKS))
