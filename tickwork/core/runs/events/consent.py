"""Whether a project may hear of a task's runs, and have their outputs and artifacts."""

from collections.abc import Collection

from tickwork.core.db.database import batches
from tickwork.core.models import Project, Task
from tickwork.spec.on import TaskRef


def is_given(source: Task, to: Project) -> bool:
    if source.project_id == to.pk:
        return True
    return not source.deleted_at and to.name in source.spec.shared_with


def find(refs: Collection[TaskRef]) -> dict[TaskRef, Task]:
    """Those that exist. Ask `is_given` before anything is said of one."""
    rows = Task.objects.existing().select_related("project", "definition")
    return {
        TaskRef(project, task.name): task
        for project in {ref.project for ref in refs}
        for names in batches([ref.name for ref in refs if ref.project == project])
        for task in rows.filter(project__name=project, name__in=names)
    }


def lacking(refs: Collection[TaskRef], to: Project) -> list[TaskRef]:
    """Those that do not exist, and those that the project may not know of."""
    found = find(refs)
    return [ref for ref in refs if not (ref in found and is_given(found[ref], to))]


def explain(ref: TaskRef, to: Project) -> str:
    """The same words, whether another project lacks the task or keeps it to itself."""
    if ref.project == to.name:
        return f"There is no task named {ref.name!r}."
    return (
        f"No task {ref} is shared with the project {to.name}. "
        f"Its own project can add {to.name} to its `shared_with`."
    )
