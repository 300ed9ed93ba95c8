"""Failures that no scheduled run makes up for: those of backfills and of one-off runs.

Each stays open until the same work succeeds, someone dismisses it, or its run expires.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.db.models import QuerySet

from tickwork.core.audit import audit, audit_states
from tickwork.core.db.database import batches, transactional
from tickwork.core.models import OpenFailure, Project, Run, RunState
from tickwork.core.models.runs import BAD_STATES
from tickwork.core.sql import bulk
from tickwork.spec import params


def of_backfills(project: Project) -> QuerySet[OpenFailure]:
    return OpenFailure.objects.filter(project=project, task__isnull=False)


def of_one_offs(project: Project) -> QuerySet[OpenFailure]:
    return OpenFailure.objects.filter(project=project, task=None)


def record(ended: Sequence[Run]) -> None:
    """Call it in the transaction that ends these runs, which have no parent.

    It costs no query for a task's ordinary run, nor for a one-off run that succeeds at once.
    """
    failed = [r for r in ended if r.state in BAD_STATES and (r.is_backfill or not r.task_id)]
    succeeded = [run for run in ended if run.state == RunState.SUCCEEDED]
    # A repeat that fails takes the place of the failure before it.
    _close_repeated([run for run in (*succeeded, *failed) if run.is_backfill or run.rerun_of_id])
    bulk.insert(
        [
            OpenFailure(run_id=r.pk, project_id=r.project_id, task_id=r.task_id, due_at=r.due_at)
            for r in failed
        ]
    )


def _close_repeated(repeats: Sequence[Run]) -> None:
    for batch in batches(repeats):
        by_due_time = defaultdict(list)
        for run in batch:
            by_due_time[run.due_at].append(run)
        projects = {run.project_id for run in batch}
        rows = OpenFailure.objects.filter(project__in=projects, due_at__in=by_due_time)
        closed = [
            row.pk
            for row in rows.prefetch_related("run__definition")
            if any(_is_same_work(row.run, run) for run in by_due_time[row.due_at])
        ]
        for ids in batches(closed):
            OpenFailure.objects.filter(pk__in=ids).delete()


def _is_same_work(failed: Run, repeat: Run) -> bool:
    """For runs of one due time."""
    if failed.task_id != repeat.task_id:
        return False
    if not failed.task_id and failed.definition_id != repeat.definition_id:
        return False
    old, new = (params.defaults(r.definition.spec.params) | r.params for r in (failed, repeat))
    # A default that was changed in between, perhaps to mend the task, makes no other work.
    given = (failed.params.keys() | repeat.params.keys()) & old.keys() & new.keys()
    return all(old[name] == new[name] for name in given)


@transactional
def dismiss(project: Project, run_id: int, *, with_earlier: bool, by: str, now: datetime) -> int:
    """Close this run's failure, if it is open; return how many were closed.

    The earlier ones are those of the same task, or all one-off runs, that failed before it.
    """
    rows = OpenFailure.objects.filter(project=project)
    if not (row := rows.filter(run=run_id).first()):
        return 0
    rows = rows.filter(task=row.task_id, pk__lte=row.pk) if with_earlier else rows.filter(pk=row.pk)
    if count := rows.delete()[0]:
        subject, what = audit_states.subject_of(row.run), {"runs": count}
        audit.record("run.dismiss", subject, project=project, by=by, now=now, after=what)
    return count
