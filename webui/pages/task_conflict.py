"""What the task form shows when someone else has saved the task since it was opened."""

from collections.abc import Mapping
from dataclasses import dataclass

from tickwork.core.models import Definition, Task
from webui.pages import diffs, task_form
from webui.pages.task_controls import FIELDS, ROUTINE, SCHEDULE

VERSIONS_NAMED = 10
_CONTROLS = {control.name: control for control in (ROUTINE, SCHEDULE, *FIELDS)}


@dataclass(frozen=True)
class Change:
    label: str
    diff: diffs.Diff
    clashes: bool  # Whether the form holds another value than theirs.


@dataclass(frozen=True)
class Overtaking:
    versions: list[Definition]  # Those saved meanwhile, newest first.
    changes: list[Change]
    texts: dict[str, str]  # As typed, with their changes in the fields that were not touched.


def of(task: Task, opened: int, typed: Mapping[str, str]) -> Overtaking:
    """`opened` is the version that the form started from."""
    versions = Definition.objects.filter(project=task.project_id, task_name=task.name)
    original = versions.filter(number=opened).first() or task.definition
    base, theirs = (_as_sent(task_form.texts_of(each.spec)) for each in (original, task))
    mine = base | _as_sent(typed)
    changed = [name for name in _CONTROLS if theirs[name] != base[name]]
    kept = _to_keep({name for name in _CONTROLS if mine[name] != base[name]}, changed)
    changes = [
        Change(
            _CONTROLS[name].label,
            diffs.compare(base[name], theirs[name]),
            clashes=name in kept and mine[name] != theirs[name],
        )
        for name in changed
    ]
    newer = versions.filter(number__gt=opened).defer("json").order_by("-number")
    taken = {name: theirs[name] for name in changed if name not in kept}
    return Overtaking(list(newer[:VERSIONS_NAMED]), changes, {**typed, **taken})


def _as_sent(texts: Mapping[str, str]) -> dict[str, str]:
    return {name: each.as_sent(texts[name]) for name, each in _CONTROLS.items() if name in texts}


def _to_keep(touched: set[str], changed: list[str]) -> set[str]:
    """A switch that has moved goes with its controls, or it would hide what was typed."""
    kept = set(touched)
    for switch, positions in task_form.SWITCHED.items():
        group = {switch}.union(*positions.values())
        if group & touched and (switch in changed or switch in touched):
            kept |= group
    return kept
