"""The blackouts that tasks have from their calendars."""

from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from tickwork.core.models import Calendar, Task
from tickwork.core.specs.calendar_spec import load_sources
from tickwork.schedules.blackouts import Blackouts, Source


class Exclusions:
    """Reads the calendars of these tasks in one query, or in none if they name none."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        rows = Calendar.objects.values_list("project", "name", "json")
        names = {name for task in tasks for name in task.spec.calendars}
        projects = {task.project_id for task in tasks}
        found = rows.filter(project__in=projects, name__in=names) if names else []
        self._stored = {(project, name): stored for project, name, stored in found}

    def of(self, task: Task) -> Blackouts:
        """Raises ValueError if one of the task's calendars cannot be read."""
        return Blackouts(list(self._sources(task)))

    def _sources(self, task: Task) -> Iterator[Source]:
        for name in task.spec.calendars:
            if (stored := self._stored.get((task.project_id, name))) is None:
                raise ValueError(f"there is no calendar named {name}")
            try:
                yield from load_sources(stored, task.spec.timezone)
            except ValidationError as error:
                detail = error.errors()[0]["msg"].removeprefix("Value error, ")
                raise ValueError(f"the calendar {name} cannot be read: {detail}") from None
