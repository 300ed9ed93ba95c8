"""The quotas on what a project asks for: queued runs, tasks and priority."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from tickwork.common.errors import Invalid, OverQuota
from tickwork.common.words import count_of
from tickwork.core.models import Project, Run, Task
from tickwork.core.projects import queue_length
from tickwork.spec.run_options import RunOptions
from tickwork.spec.task import TaskSpec

# A stored definition cannot tell it from one that was asked for, so it is only ever capped.
DEFAULT_PRIORITY = RunOptions().priority


def lock_queues(projects: Collection[Project]) -> dict[int, int]:
    """How many more runs each may queue, if it has a quota. Negative if it is past that.

    The caller tells `note_queued` of the runs that it then makes.
    """
    rooms = {}
    for project in sorted(set(projects), key=lambda project: project.pk):
        if project.max_queued is not None:
            rooms[project.pk] = project.max_queued - queue_length.lock(project)
    return rooms


def note_queued(runs: Iterable[Run], with_quota: Collection[int]) -> None:
    """These new runs were made outside `queueing`. The projects are named by their ids."""
    counts = Counter(run.project_id for run in runs if not run.is_finished)
    for project_id in with_quota:
        queue_length.add(project_id, counts[project_id])


@contextmanager
def queueing(project: Project, count: int) -> Iterator[None]:
    """Around the creation of so many runs, in one transaction, which a refusal rolls back.

    The count that decides comes last, so that a long backfill does not keep the planner waiting.
    """
    if (most := project.max_queued) is None:
        yield
        return
    if count > 1:  # Much work may be saved.
        _require_room(project, most, count, most - queue_length.read(project))
    yield
    _require_room(project, most, count, most - queue_length.lock(project, added=count) + count)


def _require_room(project: Project, most: int, count: int, room: int) -> None:
    if count > room:
        raise OverQuota(
            "quota",
            f"The project {project.name} may have {count_of(most, 'queued run')} and has "
            f"{most - room:,}, so there is no room for {count:,} more.",
        )


def tasks(project: Project) -> int:
    return Task.objects.existing().filter(project=project).count()


def require_room_for_task(project: Project, name: str) -> None:
    """The caller holds the project's lock. A task that exists may always be saved."""
    if (most := project.max_tasks) is None:
        return
    if not Task.objects.existing().filter(project=project, name=name).exists():
        _require_tasks_within(project, most, tasks(project) + 1)


@contextmanager
def changing_tasks(project: Project) -> Iterator[None]:
    """Judge a block by the number of tasks that it leaves, so that it may add before it deletes."""
    if (most := project.max_tasks) is None:
        yield
        return
    before, project.max_tasks = tasks(project), None
    try:
        yield
    finally:
        project.max_tasks = most
    if (after := tasks(project)) > before:
        _require_tasks_within(project, most, after)


def _require_tasks_within(project: Project, most: int, count: int) -> None:
    if count > most:
        may = f"The project {project.name} may have {count_of(most, 'task')}"
        raise OverQuota("name", f"{may}, and this would make {count:,}.")


def require_priority(project: Project, priority: int | None) -> None:
    if priority is not None and _is_too_high(project, priority):
        raise Invalid({"priority": _highest(project)})


def require_priorities(project: Project, spec: TaskSpec, *, is_task: bool) -> None:
    """A task may keep what it has, or a lowered quota would refuse every edit of it."""
    if project.max_priority is None:
        return
    high = {(step, asked) for step, asked in _priorities(spec) if _is_too_high(project, asked)}
    same = Task.objects.existing().filter(project=project, name=spec.name)
    if high and is_task and (task := same.select_related("definition").first()):
        high -= _priorities(task.spec)
    if not high:
        return
    if step := min(high)[0]:
        raise Invalid({"steps": f"Step {step!r}: priority: {_highest(project)}"})
    raise Invalid({"priority": _highest(project)})


def _priorities(spec: TaskSpec) -> set[tuple[str, int]]:
    """The definition's own, under no name, and those of its steps."""
    return {("", spec.priority), *((name, job.priority) for name, job in spec.step_jobs().items())}


def _is_too_high(project: Project, priority: int) -> bool:
    most = project.max_priority
    return most is not None and priority > most and priority != DEFAULT_PRIORITY


def _highest(project: Project) -> str:
    return f"The project {project.name} may ask for a priority of at most {project.max_priority}."
