"""Reading the roll-ups. The cost follows the period and the number of tasks, not of runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from django.db.models import FloatField, Q, QuerySet, Sum
from django.db.models.functions import Cast, Least, NullIf

from tickwork.common.errors import Invalid
from tickwork.common.names import require_name
from tickwork.core.models import Attempt, Project, Rollup, Scope
from tickwork.core.reports.statistics.endings import Execution, Subject, milliseconds, origins
from tickwork.core.reports.statistics.periods import Period, instant, round_down, shares
from tickwork.core.reports.statistics.tally import BUSY_MS, Tally

Order = Literal["busiest", "slowest", "flakiest"]


@dataclass(frozen=True)
class Point:
    since: datetime
    seconds: float  # How much of it has passed.
    tally: Tally

    @property
    def concurrency(self) -> float | None:
        """The mean number of executions at once."""
        return self.tally.busy_seconds / self.seconds if self.seconds > 0 else None


@dataclass(frozen=True)
class Report:
    total: Tally
    points: list[Point]


def subject_of(project: Project, **names: str | None) -> Subject:
    """The one `task`, `node` or `group` that is named, or else the whole project."""
    given = [(scope, name) for scope, name in names.items() if name]
    if len(given) > 1:
        raise Invalid({given[1][0]: "Give only one of task, node and group."})
    if not given:
        return Subject(project.pk, Scope.PROJECT, "")
    scope, name = given[0]
    return Subject(project.pk, scope, require_name(name, scope))


def report(subject: Subject, period: Period, now: datetime) -> Report:
    steps = {start: Tally() for start in period.steps()}
    rows = Rollup.objects.filter(
        **subject._asdict(), span=period.span, start__gte=period.start, start__lt=period.end
    )
    for start, counts in rows.values_list("start", "counts"):
        steps[round_down(start, period.step)].add(counts)
    for start, length in _busy_now(subject, period, now):
        steps[start].add({BUSY_MS: length})
    total, points = Tally(), []
    for start, tally in steps.items():
        total.add(tally.counts)
        since, until = max(start, period.start), min(start + period.step, period.end)
        points.append(Point(instant(since), min(until, now.timestamp()) - since, tally))
    return Report(total, points)


def _busy_now(subject: Subject, period: Period, now: datetime) -> Iterator[tuple[int, int]]:
    """Open attempts are in no roll-up yet. There are no more of them than slots and workflows."""
    executions = [
        Execution(*row) for row in Attempt.objects.open().values_list(*Execution.columns())
    ]
    origin_of = origins(execution.definition_id for execution in executions)
    end = min(milliseconds(now), period.end * 1000)
    for execution in executions:
        if subject in execution.subjects(origin_of[execution.definition_id]):
            start = max(milliseconds(execution.started_at), period.start * 1000)
            yield from shares(start, end, period.step)


def rankings(
    project: Project, scope: str, period: Period, most: dict[Order, int]
) -> dict[Order, list[tuple[str, Tally]]]:
    """So many of the first tasks, nodes or groups, in each of these orders."""
    sums = _covering(project, scope, period).values("name")
    first = {}
    for order, count in most.items():
        scored = sums.annotate(score=_score(order))
        scored = scored if order == "busiest" else scored.filter(score__gt=0)
        first[order] = [row["name"] for row in scored.order_by("-score", "name")[:count]]
    found = tallies(project, scope, period, {name for names in first.values() for name in names})
    return {order: [(name, found[name]) for name in names] for order, names in first.items()}


def _score(order: Order) -> Any:
    def total(field: str) -> Any:
        return Cast(Sum(field), FloatField())

    succeeded, failures = total("succeeded"), total("failed") + total("crashed")
    if order == "slowest":
        return total("duration_ms") / NullIf(succeeded + total("failed"), 0.0)
    if order == "flakiest":  # What always fails is broken, not flaky.
        return Least(succeeded, failures) / NullIf(succeeded + failures, 0.0)
    return total("executions")


def tallies(
    project: Project, scope: str, period: Period, names: Collection[str]
) -> dict[str, Tally]:
    """The sums of each of these tasks, nodes or groups: empty ones, if nothing of it has ended."""
    found: dict[str, Tally] = defaultdict(Tally)
    rows = _covering(project, scope, period).filter(name__in=names)
    for name, counts in rows.values_list("name", "counts"):
        found[name].add(counts)
    return found


def _covering(project: Project, scope: str, period: Period) -> QuerySet[Rollup]:
    # Each alternative names the whole index, or SQLite reads all of the scope's roll-ups.
    alternatives = [
        Q(project=project, scope=scope, span=span, start__gte=start, start__lt=end)
        for span, start, end in period.cover()
    ]
    return Rollup.objects.filter(Q(*alternatives, _connector=Q.OR))
