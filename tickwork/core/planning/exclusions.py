"""The blackouts that tasks have from their calendars."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from pydantic import ValidationError

from tickwork.core.models import Calendar, Project, Task
from tickwork.schedules.blackouts import Blackouts, Source
from tickwork.spec.calendar_spec import load_sources
from tickwork.spec.task import TaskSpec


class Exclusions:
    """Reads the calendars of these tasks in one query, or in none if they name none."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        names = {name for task in tasks for name in task.spec.calendars}
        self._stored = _read({task.project_id for task in tasks}, names)

    def of(self, task: Task) -> Blackouts:
        """Raises ValueError if one of the task's calendars cannot be read."""
        return Blackouts(list(_sources(self._stored, task.project_id, task.spec)))


def of_spec(project: Project, spec: TaskSpec) -> Blackouts:
    """The same, for a definition that is not saved."""
    return Blackouts(list(_sources(_read([project.pk], spec.calendars), project.pk, spec)))


def _read(project_ids: Collection[int], names: Collection[str]) -> dict[tuple[int, str], str]:
    rows = Calendar.objects.values_list("project", "name", "json")
    found = rows.filter(project__in=project_ids, name__in=names) if names else []
    return {(project, name): stored for project, name, stored in found}


def _sources(
    calendars: Mapping[tuple[int, str], str], project_id: int, spec: TaskSpec
) -> Iterator[Source]:
    for name in spec.calendars:
        if (stored := calendars.get((project_id, name))) is None:
            raise ValueError(f"there is no calendar named {name}")
        try:
            yield from load_sources(stored, spec.timezone)
        except ValidationError as error:
            detail = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise ValueError(f"the calendar {name} cannot be read: {detail}") from None
