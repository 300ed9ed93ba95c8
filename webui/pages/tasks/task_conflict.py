"""What the task form shows when someone else has saved the task since it was opened."""

from collections.abc import Mapping

from tickwork.core.models import Definition, Task
from webui.pages.forms import conflicts
from webui.pages.forms.conflicts import SAVES_NAMED, Conflict, Save
from webui.pages.tasks import task_form
from webui.pages.tasks.task_controls import FIELDS, ROUTINE, SCHEDULE

_CONTROLS = (ROUTINE, SCHEDULE, *FIELDS)


def of(task: Task, opened: int, typed: Mapping[str, str]) -> tuple[Conflict, dict[str, str]]:
    """Also the texts as typed, with their changes in the fields that were not touched.

    `opened` is the version that the form started from.
    """
    versions = Definition.objects.filter(project=task.project_id, task_name=task.name)
    first = task_form.texts_of((versions.filter(number=opened).first() or task.definition).spec)
    every = (first, task_form.texts_of(task.spec), {**first, **typed})
    base, theirs, mine = (conflicts.as_sent(_CONTROLS, texts) for texts in every)
    touched, changed = (conflicts.differing(_CONTROLS, base, texts) for texts in (mine, theirs))
    changes, taken = conflicts.merge(_CONTROLS, base, theirs, mine, _to_keep(touched, changed))
    newer = versions.filter(number__gt=opened).defer("json").order_by("-number")[:SAVES_NAMED]
    saves = [Save(each.author, each.created_at, each.number) for each in newer]
    return Conflict("task", saves, changes), {**typed, **taken}


def _to_keep(touched: set[str], changed: set[str]) -> set[str]:
    """A switch that has moved goes with its controls, or it would hide what was typed."""
    kept = set(touched)
    for switch, positions in task_form.SWITCHED.items():
        group = {switch}.union(*positions.values())
        if group & touched and (switch in changed or switch in touched):
            kept |= group
    return kept
