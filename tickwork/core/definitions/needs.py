"""What a definition names in its project: scripts, bundles, secrets, calendars and tasks.

Whoever checks or removes one of these holds the lock of the project's row.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.db.database import batches, id_list
from tickwork.core.models import (
    Bundle,
    Calendar,
    Definition,
    Need,
    Needed,
    Project,
    Run,
    Script,
    Secret,
    Task,
)
from tickwork.core.projects import allowances, grants
from tickwork.spec import items, on, params
from tickwork.spec import steps as graph
from tickwork.spec.params import Declarations
from tickwork.spec.ping import why_not_run
from tickwork.spec.run_options import Problems
from tickwork.spec.task import TaskSpec, refuse

NAMES_SHOWN = 5

Names = dict[Needed, set[str]]

_KINDS: dict[Needed, tuple[Any, str, str]] = {
    Needed.SCRIPT: (Script.objects, "script", " Upload it first."),
    Needed.BUNDLE: (Bundle.objects, "bundle", " Upload it first."),
    Needed.SECRET: (Secret.objects, "secrets", " Set it first."),
    Needed.CALENDAR: (Calendar.objects, "calendars", ""),
    Needed.TASK: (Task.objects.existing(), "steps", ""),
}


def of(spec: TaskSpec) -> Names:
    jobs = [spec, *spec.step_jobs().values()]
    return {
        Needed.SCRIPT: {job.script for job in jobs if job.script},
        Needed.BUNDLE: spec.bundle_names,
        Needed.SECRET: {name for job in jobs for name in job.secret_names}
        | on.secret_names(spec.on),
        Needed.CALENDAR: set(spec.calendars),
        Needed.TASK: {step.task for step in spec.steps or [] if step.task},
    }


def require(project: Project, spec: TaskSpec, *, is_task: bool) -> None:
    """Raise `Invalid` unless all that the definition names is there, is granted, and fits."""
    require_granted(project, spec, is_task=is_task)
    needed = of(spec)
    if is_task:
        refuse_cycle(project, spec.name, needed[Needed.TASK])
    Catalog(project, [needed]).require(spec, needed)
    if is_task:
        allowances.require_room_for_task(project, spec.name)


def require_granted(project: Project, spec: TaskSpec, *, is_task: bool) -> None:
    """The part that needs no lock: grants are checked again when a run starts."""
    refuse(grants.problems(project, spec))
    refuse(spec.problems_in_project(project.variable_values))
    allowances.require_priorities(project, spec, is_task=is_task)


class Catalog:
    """What the project has, of all that some definitions name."""

    def __init__(self, project: Project, wanted: Collection[Names]) -> None:
        self._present: Names = {kind: set() for kind in Needed}
        self._params: dict[str, Declarations] = {}
        self._is_watched: dict[str, bool] = {}
        for kind, (manager, _, _) in _KINDS.items():
            for names in batches(sorted({name for each in wanted for name in each[kind]})):
                rows = manager.filter(project=project, name__in=names)
                if kind == Needed.TASK:
                    for task in rows.select_related("definition"):
                        self.add(task.spec)
                else:
                    self._present[kind].update(rows.values_list("name", flat=True))

    def add(self, task: TaskSpec) -> None:
        self._present[Needed.TASK].add(task.name)
        self._params[task.name] = task.params
        self._is_watched[task.name] = bool(task.ping)

    def require(self, spec: TaskSpec, needed: Names) -> None:
        refuse(self._missing(spec, needed))
        refuse(("steps", why_not_run(n)) for n in needed[Needed.TASK] if self._is_watched[n])
        refuse(("steps", problem) for problem in _unfit_params(spec, self._params))

    def _missing(self, spec: TaskSpec, needed: Names) -> Problems:
        for kind, names in needed.items():
            if missing := names - self._present[kind]:
                _, field, advice = _KINDS[kind]
                if kind in (Needed.SCRIPT, Needed.BUNDLE) and getattr(spec, field) != min(missing):
                    is_default = getattr(spec.defaults, field, None) == min(missing)
                    field = "defaults" if is_default else "steps"
                if kind == Needed.SECRET and min(missing) in on.secret_names(spec.on):
                    field = "on"
                yield field, f"There is no {kind} named {min(missing)!r}.{advice}"


def refuse_cycle(project: Project, name: str, called: set[str]) -> None:
    if not called:
        return
    calls = Need.objects.filter(kind=Needed.TASK, task__project=project).exclude(task__name=name)
    callers: dict[str, list[str]] = defaultdict(list, {name: []})
    for caller, callee in [*calls.values_list("task__name", "name"), *((name, c) for c in called)]:
        callers[callee].append(caller)
    if cycle := graph.find_cycle(callers):
        raise Invalid({"steps": f"The workflow would run itself: {graph.show_path(cycle)}"})


def _unfit_params(spec: TaskSpec, declared_by: Mapping[str, Declarations]) -> Iterator[str]:
    for step in spec.steps or []:
        if step.task:
            # Both spellings are one variable, so the task's default would hide the value.
            passed_on = {name.upper(): name for name in spec.params}
            for name in sorted(declared_by[step.task].keys() - step.params.keys()):
                if (other := passed_on.get(name.upper(), name)) != name:
                    spelling = f"its task spells the parameter {other} as {name}"
                    yield f"Step {step.name!r}: {spelling}. Use one spelling."
            # A value that the workflow passes on is known, and checked, only in a run.
            declared = {
                name: param
                for name, param in declared_by[step.task].items()
                if name in step.params or name not in spec.params
            }
            given = dict(step.params)
            if step.for_each is not None:  # And so is one that holds the item.
                filled = items.fill(given, "", "")
                for name in [name for name in declared if given.get(name) != filled.get(name)]:
                    del declared[name], given[name]
            try:
                params.check(declared, given)
            except Invalid as error:
                yield f"Step {step.name!r}: {error}"


def rows_of(by_task: Mapping[int, Names]) -> list[Need]:
    return [
        Need(task_id=task_id, kind=kind, name=name)
        for task_id, needed in by_task.items()
        for kind, names in needed.items()
        for name in sorted(names)
    ]


def forget(task_ids: Sequence[int]) -> None:
    for ids in batches(task_ids):
        Need.objects.filter(task__in=id_list(ids)).delete()


def unfinished_runs(project: Project, names_it: Callable[[TaskSpec], bool]) -> set[int]:
    """The first few: such as one-off runs, and those that began before their task was changed."""
    unfinished = Run.objects.unfinished().filter(project=project, parent=None)
    definitions = Definition.objects.filter(pk__in=unfinished.values("definition"))
    naming = [each.pk for each in definitions.iterator() if names_it(each.spec)]
    runs = unfinished.filter(definition__in=naming).order_by("pk").values_list("pk", flat=True)
    return set(runs[:NAMES_SHOWN])


def refuse_removals(project: Project, kind: Needed, names: Sequence[str]) -> None:
    needs = Need.objects.filter(kind=kind, task__project=project).values_list("name", flat=True)
    for some in batches(names):
        for name in needs.filter(name__in=some).order_by("name")[:1]:
            refuse_removal(project, kind, name)


def refuse_removal(project: Project, kind: Needed, name: str) -> None:
    needs = Need.objects.filter(kind=kind, name=name, task__project=project).order_by("task__name")
    if users := list(needs.values_list("task__name", flat=True)[:NAMES_SHOWN]):
        raise Conflict(f"The {kind} {name} is still used by these tasks: {', '.join(users)}.")


def refuse_removal_of_latest(kind: Needed, name: str, number: int | None, latest: int) -> None:
    if number == latest:
        raise Conflict(
            f"Version {number} is the latest of {name}. Upload a corrected version first, "
            f"or delete the whole {kind}."
        )


def refuse_removal_for_runs(kind: Needed, name: str, number: int | None, runs: set[int]) -> None:
    """Without a number, of the whole script or bundle."""
    if runs:
        what = f"The {kind} {name}" if number is None else f"Version {number} of {name}"
        shown = ", ".join(map(str, sorted(runs)[:NAMES_SHOWN]))
        raise Conflict(f"{what} is still needed by these unfinished runs: {shown}.")
