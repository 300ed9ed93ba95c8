"""How the audit log describes tasks and runs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tickwork.core.models import Run, Task
from tickwork.spec.definition_file import task_fields
from tickwork.spec.task import TaskSpec


def of_work(spec: TaskSpec) -> dict[str, Any]:
    fields = task_fields(spec)
    del fields["name"]
    if spec.steps:  # By name, so that a change to one step shows that step alone.
        fields["steps"] = {step.pop("name"): step for step in fields["steps"]}
    return fields


def of_task(task: Task) -> dict[str, Any]:
    version = {"version": task.definition.number}
    try:
        return version | of_work(task.spec)
    except ValueError:  # A definition that has gone bad can still be deleted.
        return version


def of_pause(task: Task) -> dict[str, Any]:
    terms = {"reason": task.pause_reason, "until": task.paused_until}
    return {"paused": task.paused} | {name: value for name, value in terms.items() if value}


def of_batch(runs: Sequence[Run]) -> dict[str, Any]:
    ids = [run.pk for run in runs]
    tasks = Counter(_task_name(run) for run in runs)
    return {"runs": len(runs), "first_run": min(ids), "last_run": max(ids), "tasks": tasks}


def subject_of(run: Run) -> str:
    return f"{_task_name(run)} #{run.pk}"


def _task_name(run: Run) -> str:
    return run.task.name if run.task else "(one-off)"
