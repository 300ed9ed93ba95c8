"""Storing a definition, with a row for each step too, so that no claim loads a whole workflow."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from tickwork.core.audit import audit
from tickwork.core.models import Definition, NodeGroup, Project
from tickwork.core.sql import bulk
from tickwork.spec import stored
from tickwork.spec.run_options import Job
from tickwork.spec.steps import Step
from tickwork.spec.task import TaskSpec


class Rows(NamedTuple):
    definition: Definition
    steps: list[Definition]
    groups: set[str]


def store(
    project: Project, spec: TaskSpec, *, number: int | None, by: str, now: datetime
) -> Definition:
    """`number` is the task's version; None for a one-off run."""
    save([rows := rows_of(project, spec, number=number, by=by, now=now)])
    return rows.definition


def rows_of(
    project: Project, spec: TaskSpec, *, number: int | None, by: str, now: datetime
) -> Rows:
    common = {
        "project": project,
        "task_name": spec.name if number else "",
        "author": by,
        "by_superuser": audit.origin().is_superuser(),
        "created_at": now,
    }
    jobs = spec.step_jobs()
    fanned = {step.name: step for step in spec.steps or [] if step.for_each is not None}
    texts = [
        (name, _as_task(name, dict(job), is_item=name in fanned)) for name, job in jobs.items()
    ]
    # No node executes an approval. With its `timeout`, a clean-up leaves it that long.
    fields = [(s.name, {"timeout": s.approval.timeout}) for s in spec.steps or [] if s.approval]
    fields += [(name, _as_fan_out(step, jobs.get(name))) for name, step in fanned.items()]
    texts += [(name, _as_task(name, each)) for name, each in fields]
    return Rows(
        Definition(number=number, json=stored.write(spec), **common),
        [Definition(step=n, json=text, **common) for n, text in texts],
        {spec.group, *(job.group for job in jobs.values())},
    )


def save(unsaved: Sequence[Rows]) -> None:
    bulk.insert([rows.definition for rows in unsaved])
    for rows in unsaved:
        for step in rows.steps:
            step.workflow = rows.definition
    bulk.insert([step for rows in unsaved for step in rows.steps])
    groups = sorted({group for rows in unsaved for group in rows.groups})
    NodeGroup.objects.bulk_create([NodeGroup(name=name) for name in groups], ignore_conflicts=True)


def _as_fan_out(step: Step, job: Job | None) -> dict[str, Any]:
    """Its items run the step's own row, or a task. `timeout` is here only to bound a clean-up."""
    own = {name: getattr(step, name) for name in ("task", "params", "for_each", "max_parallel")}
    return {"steps": [Step.model_construct(name=step.name, **own)], "timeout": job and job.timeout}


def _as_task(name: str, fields: dict[str, Any], *, is_item: bool = False) -> str:
    spec = TaskSpec.model_construct(None, name=name, **fields)
    return stored.write(spec, exclude_defaults=True, is_item=is_item)
