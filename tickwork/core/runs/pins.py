"""A run, with all its steps and retries, uses the versions that stood when it started.

The outermost workflow or broadcast has a `Pin` for each script, bundle and task that it can reach.
A run that stands alone has one only for its bundle, as its first attempt names its script.
"""

from collections.abc import Collection, Sequence

from django.db.models import QuerySet

from tickwork.core.models import Attempt, Definition, Needed, Pin, Run, Task
from tickwork.core.sql import bulk
from tickwork.core.sql import bundles as bundle_sql
from tickwork.core.sql import scripts as script_sql
from tickwork.core.sql.batch import Batch
from tickwork.spec.task import TaskSpec


def record(run: Run) -> None:
    """Pin the present versions for a locked parent run, unless it or its workflow has done so."""
    scripts, called = named_by(run.definition.spec)
    bundles = run.definition.spec.bundle_names
    if run.parent_id or not (scripts or bundles or called) or Pin.objects.filter(run=run).exists():
        return
    pins, seen = [], set(called)
    while called:
        tasks = Task.objects.filter(project=run.project_id, name__in=called)
        called = set()
        for task in tasks.prefetch_related("definition"):
            pins.append(Pin(run=run, kind=Needed.TASK, name=task.name, definition=task.definition))
            its_scripts, its_tasks = named_by(task.spec)
            scripts |= its_scripts
            bundles |= task.spec.bundle_names
            called |= its_tasks - seen
            seen |= its_tasks
    pins += [
        Pin(run=run, kind=Needed.SCRIPT, name=version.script.name, script_version=version)
        for _, version in script_sql.latest([run.project_id], scripts).fetch()
    ]
    bulk.insert(pins + _of_bundles([(run, name) for name in sorted(bundles)]))


def record_bundles(attempts: Sequence[Attempt]) -> None:
    """Pin the bundle of each run that stands alone, at its first attempt."""
    runs = [each.run for each in attempts if each.number == 1 and not each.run.parent_id]
    wanted = [(run, name) for run in runs if (name := run.definition.spec.bundle_name)]
    bulk.insert(_of_bundles(wanted))


def _of_bundles(wanted: Sequence[tuple[Run, str]]) -> list[Pin]:
    if not wanted:
        return []
    projects, names = {run.project_id for run, _ in wanted}, {name for _, name in wanted}
    latest = dict(bundle_sql.latest(projects, names).fetch())
    return [
        Pin(run=run, kind=Needed.BUNDLE, name=name, bundle_version_id=version_id)
        for run, name in wanted
        if (version_id := latest.get((run.project_id, name)))
    ]


def named_by(spec: TaskSpec) -> tuple[set[str], set[str]]:
    """The scripts, and the tasks."""
    steps = spec.steps or []
    scripts = {job.script for job in (spec, *steps) if job.script}
    return scripts, {step.task for step in steps if step.task}


def definitions(parent: Run, tasks: Collection[Task]) -> dict[str, Definition]:
    """By name, the definition of each task that a workflow's steps name."""
    found = {task.name: task.definition for task in tasks}
    pins = Pin.objects.filter(run=parent.outermost, kind=Needed.TASK, name__in=found)
    changed = pins.exclude(definition__in=found.values()).select_related("definition")
    return found | {pin.name: pin.definition for pin in changed if pin.definition}


def choose_scripts(attempts: Sequence[Attempt]) -> None:
    """Give each new attempt the version of its script, if it has one."""
    if not (attempts := [each for each in attempts if _script(each.run)]):
        return
    runs, batch = [attempt.run for attempt in attempts], Batch()
    names = set(map(_script, runs))
    roots = {run.outermost.pk for run in runs if run.parent_id}
    retried = [attempt.run_id for attempt in attempts if attempt.number > 1]
    answers = (
        batch.add(script_sql.of_first_attempts(retried)) if retried else [],
        batch.add(script_sql.pinned(roots, names)) if roots else [],
        batch.add(script_sql.latest({run.project_id for run in runs}, names)),
    )
    batch.send()
    first, pinned, latest = map(dict, answers)
    for attempt, run in zip(attempts, runs, strict=True):
        name = _script(run)
        attempt.script_version = (
            first.get((run.pk, name))
            or pinned.get((run.outermost.pk, name))
            or latest.get((run.project_id, name))
        )


def _script(run: Run) -> str:
    return run.definition.spec.script or ""


def of_unfinished_runs(project_id: int, kind: Needed = Needed.SCRIPT) -> QuerySet[Pin]:
    """The pins that a step or a retry may yet need."""
    started = Run.objects.unfinished().filter(project=project_id, parent=None, attempt_count__gt=0)
    return Pin.objects.filter(run__in=started, kind=kind)
