"""Refusing workflows that could wait for ever.

A workflow holds its locks while its steps wait for theirs. That is the only way to hold one lock
and wait for another, so there is no deadlock unless such waits form a cycle.
"""

from collections import defaultdict

from tickwork.common.errors import Invalid, Unstartable
from tickwork.core.models import Attempt, LockUse, Need, Needed, Project, Run
from tickwork.spec import steps as graph
from tickwork.spec.kinds import RunKind
from tickwork.spec.task import TaskSpec

By = LockUse.By


def uses(spec: TaskSpec) -> set[tuple[str, str]]:
    own = By.WORKFLOW if RunKind.of(spec) is RunKind.WORKFLOW else By.JOB
    of_steps = {(name, By.STEP) for job in spec.step_jobs().values() for name in job.locks}
    return {*of_steps, *((name, own) for name in spec.locks)}


def require(project: Project, spec: TaskSpec, *, is_task: bool) -> None:
    """Raise `Invalid` if this definition would close a cycle among the project's tasks."""
    is_workflow = RunKind.of(spec) is RunKind.WORKFLOW
    if not is_workflow and not (is_task and spec.locks):
        return
    holders = LockUse.objects.filter(by=By.WORKFLOW, task__project=project)
    if not ((is_workflow and spec.locks) or holders.exists()):
        return
    waits = _Waits(project.pk, but=spec.name if is_task else "")
    waits.add(f"task {spec.name}" if is_task else "this run", spec)
    if cycle := waits.cycle():
        field = "locks" if spec.locks else "steps"
        raise Invalid({field: f"A workflow would hold a lock that a step waits for: {cycle}"})


def require_at_start(run: Run) -> None:
    """The same among the workflows that execute, which may be one-off runs or older versions."""
    executing = Attempt.objects.open_in(run.project_id).of_parents()
    if not (run.parent_id or run.definition.spec.locks) or not executing.exclude(locks="").exists():
        return
    waits = _Waits(run.project_id, with_holders=False)
    for each in (attempt.run for attempt in executing.select_related("run__definition")):
        if each.kind in (RunKind.WORKFLOW, RunKind.FAN_OUT):
            waits.add(f"run {each.pk}", each.definition.spec, part_of=each.parent_id)
    if cycle := waits.cycle(through=f"run {run.pk}"):
        raise Unstartable(f"it would wait for ever for a lock: {cycle}")


class _Waits:
    """Who waits for whom: a lock for the workflows that hold it, a workflow for its steps."""

    def __init__(self, project_id: int, *, but: str = "", with_holders: bool = True) -> None:
        self._edges: defaultdict[str, set[str]] = defaultdict(set)
        self._own_locks: defaultdict[str, set[str]] = defaultdict(set)
        self._calls: list[tuple[str, str]] = []
        of_tasks = {"task__project": project_id, "task__deleted_at": None}
        rows = LockUse.objects.filter(**of_tasks).exclude(task__name=but)
        for task, name, by in rows.values_list("task__name", "name", "by"):
            self._use(f"task {task}", name, by if with_holders or by == By.STEP else By.JOB)
        calls = Need.objects.filter(kind=Needed.TASK, **of_tasks).exclude(task__name=but)
        self._calls += [
            (f"task {a}", f"task {b}") for a, b in calls.values_list("task__name", "name")
        ]

    def add(self, who: str, spec: TaskSpec, *, part_of: int | None = None) -> None:
        for name, by in uses(spec):
            self._use(who, name, by)
        self._calls += [(who, f"task {step.task}") for step in spec.steps or [] if step.task]
        if part_of:
            self._edges[f"run {part_of}"].add(who)

    def _use(self, who: str, name: str, by: str) -> None:
        lock = f"lock {name}"
        (self._edges if by == By.STEP else self._own_locks)[who].add(lock)
        if by == By.WORKFLOW:
            self._edges[lock].add(who)

    def cycle(self, *, through: str = "") -> str:
        for caller, callee in self._calls:
            self._edges[caller] |= {callee, *self._own_locks[callee]}
        found = graph.find_cycle({who: sorted(awaited) for who, awaited in self._edges.items()})
        return graph.show_path(found[::-1]) if found and (not through or through in found) else ""
