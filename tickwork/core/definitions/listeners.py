"""Saving and deleting tasks that events start, or whose runs start others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from django.db.models import Q

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.db.database import batches, id_list
from tickwork.core.definitions.needs import NAMES_SHOWN
from tickwork.core.definitions.task_drafts import Version
from tickwork.core.models import (
    AwaitedSuccess,
    CircleLock,
    EventLock,
    Listener,
    Need,
    Needed,
    Project,
    Task,
)
from tickwork.core.runs.events import consent, task_events
from tickwork.core.sql import bulk, compatibility, targets
from tickwork.core.sql import events as event_sql
from tickwork.spec import steps as graph
from tickwork.spec.on import TaskRef
from tickwork.spec.task import TaskSpec

Saved = Mapping[Task, TaskSpec]


def sources_of(spec: TaskSpec, project: Project) -> list[TaskRef]:
    return list(dict.fromkeys(ref for entry in spec.on for ref in entry.sources(project.name)))


def keep_events_out(task_ids: Sequence[int]) -> None:
    """Call once their limits are locked, and before their unstarted runs are read."""
    for ids in batches(sorted(task_ids)):
        event_sql.lock(ids)


def record(project: Project, versions: Mapping[Task, Version]) -> list[tuple[str, Invalid]]:
    """Index the `on` of tasks that were just saved. Return the refusals, each with its task."""
    if saved := {
        task: version.edit.spec for task, version in versions.items() if version.has_events
    }:
        if problems := _problems_with_old_nodes(project, saved) or _index(project, saved):
            return [(name, Invalid({"on": problem})) for name, problem in problems.items()]
        _relink([task for task, spec in saved.items() if spec.shared_with])
    circle = _find_circle(project) if versions else []
    for spec in (version.edit.spec for task, version in versions.items() if task.name in circle):
        field = "on" if spec.on else "steps" if spec.steps else "shared_with"
        problem = f"These would start each other for ever: {graph.show_path(circle)}"
        return [(spec.name, Invalid({field: problem}))]
    return []


def _problems_with_old_nodes(project: Project, saved: Saved) -> dict[str, str]:
    listening = [task.name for task, spec in saved.items() if sources_of(spec, project)]
    harm = "the runs that it ends would start nothing"
    warning = compatibility.old_node_warning(harm) if listening else ""
    return dict.fromkeys(listening, warning) if warning else {}


def _index(project: Project, saved: Saved) -> dict[str, str]:
    ids = [task.pk for task in saved]
    # A link whose consent was withdrawn may stay, or it would block every edit of its task.
    before = {
        (task, name): source
        for some in batches(ids)
        for task, name, source in Listener.objects.filter(task__in=some).values_list(
            "task", "source_name", "source"
        )
    }
    _forget(ids)
    found = consent.find({ref for spec in saved.values() for ref in sources_of(spec, project)})
    problems, rows = {}, []
    for task, spec in saved.items():
        for problem in _clashing_inputs(spec, project):
            problems[task.name] = problem
        for kind in {entry.kind for entry in spec.on} - {"task"}:
            rows.append(Listener(task=task, kind=kind, target=targets.of_events(spec)))
        for ref, when in {(r, e.when) for e in spec.on for r in e.sources(project.name)}:
            if ref in found and consent.is_given(found[ref], project):
                source = found[ref].pk
            elif ref.project == project.name or (task.pk, str(ref)) not in before:
                problems[task.name] = consent.explain(ref, project)
                continue
            else:
                source = before[task.pk, str(ref)]
            link = {"source_id": source, "source_name": str(ref), "when": when}
            rows.append(Listener(task=task, kind="task", **link))
    bulk.insert(rows)
    locks = [EventLock(task=task) for task, spec in saved.items() if spec.on]
    EventLock.objects.bulk_create(locks, bulk.ROWS_A_STATEMENT, ignore_conflicts=True)
    _forget_successes(project, saved)
    return problems


def _clashing_inputs(spec: TaskSpec, project: Project) -> Iterator[str]:
    for entry in spec.on:
        named: dict[str, TaskRef] = {}
        for ref in entry.sources(project.name):
            name = ref.as_input(project.name)
            if (other := named.setdefault(name, ref)) != ref:
                yield f"The inputs from {other} and {ref} would both be named {name}."


def _forget_successes(project: Project, saved: Saved) -> None:
    """Those that were noted for tasks which are no longer awaited together."""
    kept = {
        (task.pk, task_events.entry_digest(entry.sources(project.name)))
        for task, spec in saved.items()
        for entry in spec.on
    }
    for some in batches(list(saved)):
        noted = AwaitedSuccess.objects.filter(task__in=some).values_list("task", "entry")
        for task_id, entry in set(noted.distinct()) - kept:
            AwaitedSuccess.objects.filter(task=task_id, entry=entry).delete()


def _relink(shared: Sequence[Task]) -> None:
    """A task that has been on another installation is back under a new id."""
    for task in shared:
        named = Listener.objects.filter(source_name=str(TaskRef(task.project.name, task.name)))
        if stale := list(named.exclude(source=task).values_list("pk", flat=True)):
            Listener.objects.filter(pk__in=stale).update(source=task)


def _find_circle(project: Project) -> list[str]:
    """Its tasks in order, as the project may know them."""
    # One that leads through this project comes into it by a listener, under its lock.
    if not Listener.objects.filter(kind="task", task__project=project).exists():
        return []
    CircleLock.objects.select_for_update().get_or_create(pk=1)
    starters: dict[str, list[str]] = defaultdict(list)
    for source, started in _links():
        starters[str(started)].append(str(source))
    circle = [TaskRef.read(name, "") for name in graph.find_cycle(starters) or []]
    hidden = consent.lacking(circle, project)
    return ["(another project's)" if r in hidden else r.seen_from(project.name) for r in circle]


def _links() -> Iterator[tuple[TaskRef, TaskRef]]:
    """Each task of the installation, with one that it starts: by an event, or as a step."""
    columns = "task__project__name", "task__name"
    listeners = Listener.objects.filter(kind="task").values_list("source_name", *columns)
    links = [(TaskRef.read(source, ""), TaskRef(*started)) for source, *started in listeners]
    foreign = consent.find({source for source, to in links if source.project != to.project})
    for source, to in links:
        shared_with = foreign[source].spec.shared_with if source in foreign else []
        if to.project in (source.project, *shared_with):
            yield source, to
    calls = Need.objects.filter(
        kind=Needed.TASK, task__project__name__in={to.project for _, to in links}
    )
    for project, workflow, step in calls.values_list(*columns, "name"):
        yield TaskRef(project, workflow), TaskRef(project, step)


def remove(project: Project, doomed: Sequence[Task]) -> None:
    """Another project's listeners cannot keep a task. They are told that it is not shared."""
    ids = [task.pk for task in doomed]
    keep_events_out(ids)
    _forget(ids)
    for some in batches(ids):
        AwaitedSuccess.objects.filter(task__in=id_list(some)).delete()
        left = Listener.objects.filter(source__in=id_list(some), task__project=project)
        for name in left.order_by("source__name").values_list("source__name", flat=True)[:1]:
            users = left.filter(source__name=name).order_by("task__name").distinct()
            shown = ", ".join(users.values_list("task__name", flat=True)[:NAMES_SHOWN])
            raise Conflict(f"The task {name} still starts these tasks: {shown}.")


def require_no_ties(project: Project) -> None:
    """Events do not cross installations, and in another a project's name may be a stranger's."""
    rows = Task.objects.existing().filter(project=project).select_related("definition")
    has_field = Q(definition__json__contains='"shared_with"') | Q(definition__json__contains='"on"')
    for task in rows.filter(has_field).order_by("name").iterator():
        others = {ref.project for ref in sources_of(task.spec, project)} | {*task.spec.shared_with}
        if others := others - {project.name}:
            raise Conflict(
                f"The task {task.name} has events in common with the project {min(others)}, which "
                "would end with the move. Take that out of its `on` and `shared_with` first, or "
                "use a webhook."
            )


def _forget(task_ids: Sequence[int]) -> None:
    for ids in batches(task_ids):
        Listener.objects.filter(task__in=id_list(ids)).delete()
