"""A run, with all its steps and retries, uses the versions that stood when it started.

The outermost workflow or broadcast has a `Pin` for each script and task that it can reach. A run
that stands alone needs none, as its first attempt names the version.
"""

from collections.abc import Collection, Sequence

from django.db.models import QuerySet

from tickwork.core.db import bulk
from tickwork.core.db.database import batches
from tickwork.core.models import Attempt, Definition, Needed, Pin, Run, ScriptVersion, Task
from tickwork.core.specs.spec import TaskSpec


def record(run: Run) -> None:
    """Pin the present versions for a locked parent run, unless it or its workflow has done so."""
    scripts, called = named_by(run.definition.spec)
    if run.parent_id or not (scripts or called) or Pin.objects.filter(run=run).exists():
        return
    pins, seen = [], set(called)
    while called:
        tasks = Task.objects.filter(project=run.project_id, name__in=called)
        called = set()
        for task in tasks.prefetch_related("definition"):
            pins.append(Pin(run=run, kind=Needed.TASK, name=task.name, definition=task.definition))
            its_scripts, its_tasks = named_by(task.spec)
            scripts |= its_scripts
            called |= its_tasks - seen
            seen |= its_tasks
    pins += [
        Pin(run=run, kind=Needed.SCRIPT, name=version.script.name, script_version=version)
        for version in _latest({run.project_id}, scripts)
    ]
    bulk.insert(pins)


def named_by(spec: TaskSpec) -> tuple[set[str], set[str]]:
    """The scripts, and the tasks."""
    steps = spec.steps or []
    scripts = {job.script for job in (spec, *steps) if job.script}
    return scripts, {step.task for step in steps if step.task}


def _latest(project_ids: Collection[int], names: Collection[str]) -> QuerySet[ScriptVersion]:
    versions = ScriptVersion.objects.current()
    return versions.filter(script__project__in=project_ids, script__name__in=names)


def definitions(parent: Run, tasks: Collection[Task]) -> dict[str, Definition]:
    """By name, the definition of each task that a workflow's steps name."""
    found = {task.name: task.definition for task in tasks}
    pins = Pin.objects.filter(run=_outermost(parent), kind=Needed.TASK, name__in=found)
    changed = pins.exclude(definition__in=found.values()).select_related("definition")
    return found | {pin.name: pin.definition for pin in changed if pin.definition}


def choose_scripts(attempts: Sequence[Attempt]) -> None:
    """Give each new attempt the version of its script, if it has one."""
    for batch in batches([each for each in attempts if each.run.definition.spec.script]):
        pinned = _of_steps(batch) | _of_retries(batch)
        unpinned = [attempt.run for attempt in batch if attempt.run_id not in pinned]
        latest = {
            (version.script.project_id, version.script.name): version
            for version in _latest(
                {run.project_id for run in unpinned}, set(map(_script, unpinned))
            )
        }
        for attempt in batch:
            run = attempt.run
            attempt.script_version = pinned.get(run.pk) or latest.get(
                (run.project_id, _script(run))
            )


def _of_steps(attempts: Sequence[Attempt]) -> dict[int, ScriptVersion]:
    runs = [attempt.run for attempt in attempts if attempt.run.parent_id]
    if not (keys := {run.pk: (_outermost(run).pk, _script(run)) for run in runs}):
        return {}
    roots, names = map(set, zip(*keys.values(), strict=True))
    pins = Pin.objects.filter(run__in=roots, kind=Needed.SCRIPT, name__in=names)
    versions = {
        (pin.run_id, pin.name): pin.script_version
        for pin in pins.select_related("script_version__script", "script_version__blob")
    }
    return {pk: version for pk, key in keys.items() if (version := versions.get(key))}


def _of_retries(attempts: Sequence[Attempt]) -> dict[int, ScriptVersion]:
    if not (retried := [attempt.run_id for attempt in attempts if attempt.number > 1]):
        return {}
    firsts = Attempt.objects.filter(run__in=retried, number=1)
    firsts = firsts.select_related("script_version__script", "script_version__blob")
    return {first.run_id: first.script_version for first in firsts if first.script_version}


def _script(run: Run) -> str:
    return run.definition.spec.script or ""


def _outermost(run: Run) -> Run:
    while run.parent:
        run = run.parent
    return run


def of_unfinished_runs(project_id: int) -> QuerySet[Pin]:
    """The pins of scripts that a step may yet need."""
    started = Run.objects.unfinished().filter(project=project_id, parent=None, attempt_count__gt=0)
    return Pin.objects.filter(run__in=started, kind=Needed.SCRIPT, script_version__isnull=False)
