"""What a definition names in its project: scripts, secrets, calendars and other tasks.

Whoever checks or removes one of these holds the lock of the project's row.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tickwork.core.db import bulk
from tickwork.core.errors import Conflict, Invalid
from tickwork.core.models import Calendar, Need, Needed, Project, Script, Secret, Task
from tickwork.core.specs import params
from tickwork.core.specs import steps as graph
from tickwork.core.specs.run_options import Problems
from tickwork.core.specs.spec import TaskSpec, refuse
from tickwork.core.tenancy import allowances, grants

NAMES_SHOWN = 5

_KINDS: dict[Needed, tuple[Any, str, str]] = {
    Needed.SCRIPT: (Script.objects, "script", " Upload it first."),
    Needed.SECRET: (Secret.objects, "secrets", " Set it first."),
    Needed.CALENDAR: (Calendar.objects, "calendars", ""),
    Needed.TASK: (Task.objects.existing(), "steps", ""),
}


def of(spec: TaskSpec) -> dict[Needed, set[str]]:
    jobs = [spec, *spec.step_jobs().values()]
    return {
        Needed.SCRIPT: {job.script for job in jobs if job.script},
        Needed.SECRET: {name for job in jobs for name in job.secret_names},
        Needed.CALENDAR: set(spec.calendars),
        Needed.TASK: {step.task for step in spec.steps or [] if step.task},
    }


def require(project: Project, spec: TaskSpec, *, is_task: bool) -> None:
    """Raise `Invalid` unless all that the definition names is there, is granted, and fits."""
    refuse(grants.problems(project, spec))
    allowances.require_priorities(project, spec, is_task=is_task)
    needed = of(spec)
    if is_task and needed[Needed.TASK]:
        _refuse_cycle(project, spec.name, needed[Needed.TASK])
    refuse(_missing(project, spec, needed))
    if needed[Needed.TASK]:
        refuse(("steps", problem) for problem in _unfit_params(project, spec, needed[Needed.TASK]))
    if is_task:
        allowances.require_room_for_task(project, spec.name)


def _missing(project: Project, spec: TaskSpec, needed: dict[Needed, set[str]]) -> Problems:
    for kind, names in needed.items():
        if not names:
            continue
        rows, field, advice = _KINDS[kind]
        found = rows.filter(project=project, name__in=names).values_list("name", flat=True)
        if missing := names.difference(found):
            field = "steps" if spec.steps and kind == Needed.SCRIPT else field
            yield field, f"There is no {kind} named {min(missing)!r}.{advice}"


def _refuse_cycle(project: Project, name: str, called: set[str]) -> None:
    calls = Need.objects.filter(kind=Needed.TASK, task__project=project).exclude(task__name=name)
    callers: dict[str, list[str]] = defaultdict(list, {name: []})
    for caller, callee in [*calls.values_list("task__name", "name"), *((name, c) for c in called)]:
        callers[callee].append(caller)
    if cycle := graph.find_cycle(callers):
        raise Invalid({"steps": f"The workflow would run itself: {graph.show_path(cycle)}"})


def _unfit_params(project: Project, spec: TaskSpec, called: set[str]) -> Iterator[str]:
    rows = Task.objects.filter(project=project, name__in=called).select_related("definition")
    declared_by = {task.name: task.spec.params for task in rows}
    for step in spec.steps or []:
        if step.task:
            # A value that the workflow passes on is known, and checked, only in a run.
            declared = {
                name: param
                for name, param in declared_by[step.task].items()
                if name in step.params or name not in spec.params
            }
            try:
                params.check(declared, step.params)
            except Invalid as error:
                yield f"Step {step.name!r}: {error}"


def record(task: Task) -> None:
    forget(task)
    bulk.insert(rows_of(task))


def rows_of(task: Task) -> list[Need]:
    needed = of(task.spec).items()
    return [Need(task=task, kind=kind, name=n) for kind, names in needed for n in sorted(names)]


def forget(task: Task) -> None:
    Need.objects.filter(task=task).delete()


def refuse_removal(project: Project, kind: Needed, name: str) -> None:
    needs = Need.objects.filter(kind=kind, name=name, task__project=project).order_by("task__name")
    if users := list(needs.values_list("task__name", flat=True)[:NAMES_SHOWN]):
        raise Conflict(f"The {kind} {name} is still used by these tasks: {', '.join(users)}.")
