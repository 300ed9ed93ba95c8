"""Counting each ending once. Any monitor may, at any time.

A row is marked as counted in the transaction that adds it to the roll-ups. So it does not matter
how late it ends, nor in which order endings are committed.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from tickwork.common import activity
from tickwork.core.db.database import BATCH_SIZE, batches, id_list, retrying, transactional
from tickwork.core.models import Attempt, Counted, Project, Rollup, RollupTurn, Run, Scope
from tickwork.core.reports import failures
from tickwork.core.reports.statistics import tally
from tickwork.core.reports.statistics.endings import EndedRun, Execution, Origin, Subject, origins
from tickwork.core.reports.statistics.ledger import Ledger
from tickwork.core.reports.statistics.periods import HOUR, MINUTE, oldest_kept

ENDINGS_A_PASS = 1000


def roll_up(now: datetime) -> bool:
    """Count a batch of endings; return whether more may be waiting."""
    return _is_anything_uncounted() and _count_batch(now)


@retrying
def _is_anything_uncounted() -> bool:
    """Check without a transaction, which on SQLite would lock the whole database."""
    return any(rows.exists() for rows in uncounted())


def uncounted() -> list[QuerySet[Any]]:
    """The runs, and then the two kinds of attempts."""
    return [_ended_runs(), _ended_attempts(), _late_results()]


def _ended_runs() -> QuerySet[Run]:
    return Run.objects.filter(counted=Counted.NO, finished_at__isnull=False)


def _ended_attempts() -> QuerySet[Attempt]:
    return Attempt.objects.filter(counted=Counted.NO, finished_at__isnull=False)


def _late_results() -> QuerySet[Attempt]:
    return Attempt.objects.filter(counted=Counted.BUT_FOR_LATE_RESULT, late_result__gt="")


@transactional
def _count_batch(now: datetime) -> bool:
    if not _try_lock():
        return False
    runs = [EndedRun(*row) for row in _first(_ended_runs(), EndedRun.columns())]
    late = [Execution(*row) for row in _first(_late_results(), Execution.columns())]
    ended = [Execution(*row) for row in _first(_ended_attempts(), Execution.columns())]
    origin_of = origins(each.definition_id for rows in (runs, late, ended) for each in rows)

    ledger = Ledger(now)
    marks: dict[Counted, list[int]] = defaultdict(list)
    for execution in ended:
        origin = origin_of[execution.definition_id]
        subjects = list(execution.subjects(origin))
        ledger.add(subjects, execution.finished_at, execution.counts(origin))
        ledger.spread(subjects, execution.started_at, execution.finished_at, tally.BUSY_MS, 1)
        _add_memory(ledger, execution, origin, execution.memory + execution.measured_memory)
        mark = Counted.BUT_FOR_LATE_RESULT if execution.awaits_late_result else Counted.YES
        marks[mark].append(execution.pk)
        if ledger.is_full:
            break
    for execution in late:
        origin = origin_of[execution.definition_id]
        ledger.add(execution.subjects(origin), execution.finished_at, execution.reported_counts())
        _add_memory(ledger, execution, origin, execution.measured_memory)
        marks[Counted.YES].append(execution.pk)
        if ledger.is_full:
            break
    lines: list[dict[str, object]] = []
    for run in runs:
        ledger.add(run.subjects(origin_of[run.definition_id]), run.finished_at, run.counts())
        task = origin_of[run.definition_id].task_name
        lines.append({"run": run.pk, "task": task, "state": run.state})
    transaction.on_commit(lambda: activity.note_each("Run ended", lines))
    ledger.save()
    failures.mark([(run.task_id, run.state) for run in runs])

    # Last, so that these rows are locked only for a moment; runs first, as everywhere.
    _mark(Run.objects.all(), [run.pk for run in runs], Counted.YES)
    for mark, ids in marks.items():
        _mark(Attempt.objects.all(), ids, mark)
    return ledger.is_full or max(len(runs), len(late), len(ended)) == ENDINGS_A_PASS


def _add_memory(ledger: Ledger, execution: Execution, origin: Origin, size: int) -> None:
    project = [Subject(origin.project_id, Scope.PROJECT, "")]
    ledger.spread(project, execution.started_at, execution.finished_at, tally.MEMORY_BYTE_MS, size)


def _try_lock() -> bool:
    """False if another monitor is counting, and so will count what waits."""
    row = RollupTurn.objects.filter(pk=1)
    if not row.exists():
        RollupTurn.objects.bulk_create([RollupTurn(pk=1)], ignore_conflicts=True)
    return bool(row.select_for_update(skip_locked=True))


def _first(rows: QuerySet[Run] | QuerySet[Attempt], columns: list[str]) -> list[Any]:
    # In no order: to sort by id could make the database walk all of history.
    return list(rows.values_list(*columns)[:ENDINGS_A_PASS])


def _mark(rows: QuerySet[Run] | QuerySet[Attempt], ids: Sequence[int], mark: Counted) -> None:
    for batch in batches(sorted(ids)):
        rows.filter(pk__in=id_list(batch)).update(counted=mark)


@retrying
def expire(now: datetime) -> None:
    """Remove old minutes and hours. Their days hold the same sums."""
    projects = list(Project.objects.values_list("pk", flat=True))
    # A little late, so that nothing goes that a page or another monitor has just counted on.
    a_while_ago = now - timedelta(hours=1)
    for span in (MINUTE, HOUR):
        old = Rollup.objects.filter(
            project__in=projects,
            scope__in=Scope.values,
            span=span,
            start__lt=oldest_kept(span, a_while_ago),
        )
        while batch := list(old.values_list("pk", flat=True)[:BATCH_SIZE]):
            Rollup.objects.filter(pk__in=batch).delete()
