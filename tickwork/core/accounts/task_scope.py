"""What a token reaches that is limited to some tasks: those, their runs, and the runs' steps."""

from collections.abc import Collection

from tickwork.core.db.database import batches
from tickwork.core.models import Run, Task


def task_ids(project_id: int, names: Collection[str]) -> list[int]:
    """With deleted tasks, whose history stays."""
    tasks = Task.objects.filter(project=project_id, name__in=names)
    return list(tasks.values_list("pk", flat=True))


def runs_within(project_id: int, names: Collection[str], run_ids: Collection[int]) -> set[int]:
    """Those that are runs of these tasks, or part of one at any depth."""
    return _within(set(task_ids(project_id, names)), run_ids) if run_ids else set()


def _within(tasks: set[int], run_ids: Collection[int]) -> set[int]:
    rows = [
        row
        for batch in batches(list(run_ids))
        for row in Run.objects.filter(pk__in=batch).values_list("pk", "task", "parent")
    ]
    above = {parent for _, task, parent in rows if parent and task not in tasks}
    parents = _within(tasks, above) if above else set()
    return {pk for pk, task, parent in rows if task in tasks or parent in parents}
