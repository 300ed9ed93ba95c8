"""The runs and the executions behind each count of the statistics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

from django.db.models import Exists, Manager, OuterRef, Q

from tickwork.core.db.indexes import along
from tickwork.core.db.pagination import Page
from tickwork.core.db.scanning import Scan
from tickwork.core.models import Attempt, Cause, Counted, Node, Run, RunState, Scope, Task
from tickwork.core.reports.statistics import tally
from tickwork.core.reports.statistics.endings import EndedRun, Execution, Subject, origins
from tickwork.core.reports.statistics.periods import Period
from tickwork.core.reports.statistics.tally import Tally

Row = TypeVar("Row", Run, Attempt)

# Only a definition tells a row's group, so a page of candidates may hold few of its rows.
MOST_SCANS = 10


@dataclass(frozen=True)
class Figure:
    """A count, with the condition that its rows meet."""

    of: Callable[[Tally], int]
    condition: Q
    state: RunState | None = None  # Set if it counts runs, and not executions.


def _under(key: str) -> Callable[[Tally], int]:
    return lambda sums: sums.counts[key]


_FAILED = Q(state__in=(RunState.FAILED, RunState.CRASHED))
_REPORTED_LATE = Q(counted=Counted.YES, late_result__gt="")
FIGURES: Mapping[str, Figure] = {
    "executions": Figure(attrgetter("execution_count"), Q()),
    "failures": Figure(attrgetter("failure_count"), _FAILED),
    **{
        tally.CAUSES + cause: Figure(_under(tally.CAUSES + cause), _FAILED & Q(cause=cause))
        for cause in Cause
    },
    tally.LATE_RESULTS: Figure(_under(tally.LATE_RESULTS), _REPORTED_LATE),
    tally.LATE_SUCCESSES: Figure(
        _under(tally.LATE_SUCCESSES), _REPORTED_LATE & Q(late_result__startswith=RunState.SUCCEEDED)
    ),
    **{
        tally.RUNS + state: Figure(_under(tally.RUNS + state), Q(), state)
        for state in tally.RUN_STATES
    },
    tally.SUCCEEDED_ON_RETRY: Figure(
        _under(tally.SUCCEEDED_ON_RETRY), Q(attempt_count__gt=1), RunState.SUCCEEDED
    ),
}


def runs(
    subject: Subject, period: Period, figure: Figure, *, before: int | None, limit: int
) -> Page[Run]:
    """The newest first. As with any `Scan`, a page may end early."""
    ended = Run.objects.filter(_ended_in(period), project=subject.project_id)
    scan = Scan(
        Run.objects.for_display(),
        _key_of(subject) | {"state": figure.state},
        _counted_in(period) & figure.condition & (Q(task__isnull=False) | Q(parent=None)),
        along("runs_to_expire", ended).order_by("project_id", "finished_at"),
    )
    return _fill(scan, lambda rows: _of(subject, EndedRun, Run.objects, rows), before, limit)


def executions(
    subject: Subject, period: Period, figure: Figure, *, before: int | None, limit: int
) -> Page[Attempt]:
    """The same for attempts, each with its run and its node."""
    attempts = Attempt.objects.prefetch_related("run__task", "node")
    wanted = _counted_in(period) & figure.condition
    if subject.scope == Scope.TASK:
        # Runs have an index by task, so the page is full however rarely the task runs.
        has_one = Q(Exists(Attempt.objects.filter(wanted, run=OuterRef("pk"))))
        found = Scan(Run.objects.only("pk"), _key_of(subject), has_one).page(
            before=before, limit=limit
        )
        theirs = attempts.filter(wanted, run__in=found.items)
        return Page(sorted(theirs, key=lambda attempt: -attempt.pk), found.next)
    in_project = Run.objects.filter(pk=OuterRef("run"), project=subject.project_id)
    wanted &= Q(Exists(in_project))
    if subject.scope == Scope.NODE:
        wanted &= Q(node__in=list(Node.objects.filter(name=subject.name)))
    ended = along("attempts_by_end", Attempt.objects.filter(_ended_in(period)))
    scan = Scan(attempts, {}, wanted, ended.order_by("finished_at"))
    return _fill(scan, lambda rows: _of(subject, Execution, Attempt.objects, rows), before, limit)


def _ended_in(period: Period) -> Q:
    return Q(finished_at__gte=period.since, finished_at__lt=period.until)


def _counted_in(period: Period) -> Q:
    return _ended_in(period) & ~Q(counted=Counted.NO)


def _key_of(subject: Subject) -> dict[str, object]:
    if subject.scope != Scope.TASK:
        return {"project": subject.project_id}
    tasks = Task.objects.filter(project=subject.project_id, name=subject.name)
    return {"task": tasks.values_list("pk", flat=True).first() or 0}


def _of(
    subject: Subject, kind: type[EndedRun | Execution], table: Manager[Row], rows: Sequence[Row]
) -> list[Row]:
    """Those that count for the subject, by the very rule that the roll-ups follow."""
    stored = table.filter(pk__in=[row.pk for row in rows]).values_list(*kind.columns())
    endings = [kind(*values) for values in stored]
    origin_of = origins(ending.definition_id for ending in endings)
    ids = {each.pk for each in endings if subject in each.subjects(origin_of[each.definition_id])}
    return [row for row in rows if row.pk in ids]


def _fill(
    scan: Scan[Row], keep: Callable[[list[Row]], list[Row]], before: int | None, limit: int
) -> Page[Row]:
    rows: list[Row] = []
    for _ in range(MOST_SCANS):
        found = scan.page(before=before, limit=limit)
        rows += keep(found.items)
        before = found.next
        if before is None or len(rows) >= limit or len(found.items) < limit:
            break
    return Page(rows, before)
